"""Reduces the texts of `--search` to fragments that a service can look for in a span's stored JSON.

A span may store a text with any JSON escapes, and a database folds only ASCII reliably.
"""

import re
from collections.abc import Sequence

from reconciler.model.runs import fold_text

_MIN_FRAGMENT_LENGTH = 3
_MAX_FRAGMENT_COUNT = 3
# An encoder may escape anything but letters, digits and spaces. `fold_text` also yields some ASCII letters
# for other characters (ß, İ, ŉ, the long s, the Kelvin sign, ligatures), and a text may start or end in one.
_SEPARATOR = re.compile(
    r"st?|k|f+[il]|f{2,}|\A[filnt]|[afi]\Z|(?<=[^\0-\x7f])n|[ai](?=[^\0-\x7f])|[^a-z0-9 ]"
)
_GENERATED_WORDS = "image audio file tool null"  # A conversation can have these where its spans do not.


def list_search_fragments(search_texts: Sequence[str]) -> list[str]:
    """Return lower-case ASCII words, all of which one span of each matching trace has. There may be none.

    They are from only one of `search_texts`, because the texts can be in different spans.
    """
    fragments = max(map(_split_text, search_texts), key=lambda parts: list(map(len, parts)), default=[])
    return fragments[:_MAX_FRAGMENT_COUNT]


def _split_text(text: str) -> list[str]:
    """Return the fragments of `text`, longest first."""
    parts = dict.fromkeys(part.strip() for part in _SEPARATOR.split(fold_text(text)))
    fragments = (part for part in parts if len(part) >= _MIN_FRAGMENT_LENGTH and part not in _GENERATED_WORDS)
    return sorted(fragments, key=len, reverse=True)
