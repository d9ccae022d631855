"""Searches the bytes of a feedback file for trace, session and job IDs, without parsing it."""

import re
from collections import defaultdict
from collections.abc import Collection

_WORD_PATTERN = re.compile(rb"[a-z0-9]+")
_CHARACTER_ESCAPE = re.compile(rb"\\(x[2-7]|u00[2-7]|U000000[2-7]|[\r\n])")  # of ASCII, or of a line break


class IdSearch:
    """A search for `parent_ids` that may have false positives."""

    def __init__(self, parent_ids: Collection[str]) -> None:
        # YAML may encode other ids with escapes, so those cannot be searched for.
        self._can_search = all(
            parent_id.isascii() and parent_id.isprintable() and parent_id[0].isalnum()
            for parent_id in parent_ids
        )
        self._ids_by_last_word: dict[bytes, list[set[bytes]]] = defaultdict(list)  # each id as its words
        for parent_id in parent_ids if self._can_search else ():
            words = _split_words(parent_id.encode()) or [b""]
            self._ids_by_last_word[words[-1]].append(set(words))

    def may_contain_id(self, data: bytes) -> bool:
        if b"\0" in data or _CHARACTER_ESCAPE.search(data) or not self._can_search:  # a NUL means UTF-16
            return True
        words = {b"", *_split_words(data)}
        ids = (id for last in words & self._ids_by_last_word.keys() for id in self._ids_by_last_word[last])
        return any(id <= words for id in ids)


def _split_words(data: bytes) -> list[bytes]:
    """Split `data` into words, normalized so that all formats of an id are equal."""
    return _WORD_PATTERN.findall(data.lower().replace(b"tr-", b"").replace(b"-", b""))
