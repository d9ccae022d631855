"""Merges the removed and the added lines of a diff into one line that marks only the changed words."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from reconciler.render.common.lines import Line
from reconciler.render.plan.hunks import compute_hunks

_REMOVED, _ADDED, _MERGED = "-", "+", "~"
_PREFIX_LENGTH = len("+   ")
_MIN_UNCHANGED_LENGTH = 30  # a shorter value is easier to read as two lines
# Kana and Han have no spaces between words, so each of their characters is a token.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\s+|.")


class DiffLine(NamedTuple):
    """A line's sign, and its text as (sign, text) pairs. Only a merged line has pairs with a sign."""

    sign: str
    segments: list[tuple[str, str]]


def merge_changed_lines(lines: Iterable[Line]) -> Iterator[DiffLine]:
    """Merge each block of removed `lines` with the next block of added ones, if most of it is unchanged."""
    blocks = [
        (sign, [line.text[_PREFIX_LENGTH:] for line in block])
        for sign, block in groupby(lines, key=lambda line: line.text[0])
    ]
    while blocks:
        sign, texts = blocks.pop(0)
        has_replacement = sign == _REMOVED and blocks and blocks[0][0] == _ADDED
        if has_replacement and (merged := _diff_words("\n".join(texts), "\n".join(blocks[0][1]))):
            del blocks[0]
            yield merged
        else:
            yield from (DiffLine(sign, [("", text)]) for text in texts)


def _diff_words(old: str, new: str) -> DiffLine | None:
    segments = [
        (sign, "".join(tokens))
        for hunk in compute_hunks(_TOKEN.findall(old), _TOKEN.findall(new))
        for sign, tokens in zip(("", _REMOVED, _ADDED), hunk, strict=True)
        if tokens
    ]
    unchanged_length = sum(len(text) for sign, text in segments if not sign)
    is_similar = unchanged_length >= max(_MIN_UNCHANGED_LENGTH, min(len(old), len(new)) / 2)
    return DiffLine(_MERGED, segments) if is_similar else None
