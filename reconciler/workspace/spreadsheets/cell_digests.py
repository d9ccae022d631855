"""The hashes by which a row from `traces` records the text that it was written with.

They distinguish a cell that a reviewer edited or cleared from one that only shows an entry's content.
The same cell has the run's version, which a spreadsheet application would round in its own: 1.10 to 1.1.
"""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from reconciler.model.content import canonicalize_comment, compute_digest
from reconciler.workspace.spreadsheets.columns import (
    DIGEST_HEADING,
    is_informational_heading,
    normalize_heading,
)
from reconciler.workspace.spreadsheets.rows import Row

_TRACES_MARKER = "traces"  # the first word of the digest cell
_VERSION_PATTERN = re.compile(r"version=((?:[0-9a-f]{2})+)")  # UTF-8 in hexadecimal


def format_cell_digests(texts: Mapping[str, str], *, agent_version: str | None) -> str:
    """Return the first words of the digest cell, for a row that is written with `texts` by heading."""
    words = [f"{_hash_heading(heading)}:{_hash_text(text)}" for heading, text in texts.items() if text]
    if agent_version:
        words.append(f"version={agent_version.encode(errors='replace').hex()}")
    return " ".join([_TRACES_MARKER, *words])


def get_agent_version(row: Row) -> str | None:
    """Return the version that a row from `traces` was written with."""
    matches = filter(None, map(_VERSION_PATTERN.fullmatch, get_digest_words(row)))
    return next((bytes.fromhex(match[1]).decode(errors="replace") for match in matches), None)


def is_traces_row(row: Row) -> bool:
    """Return True if `row` has cell digests."""
    return get_digest_words(row)[:1] == [_TRACES_MARKER]


def list_edited_headings(row: Row) -> list[str]:
    """Return the headings of the cells of a row from `traces` that were filled in, changed or cleared."""
    text_hashes = dict(word.split(":", 1) for word in get_digest_words(row) if ":" in word)
    return [
        heading
        for heading, cell in row.cells_by_heading.items()
        if not is_informational_heading(heading)
        and text_hashes.get(_hash_heading(heading), "") != _hash_text(cell)
    ]


def get_digest_words(row: Row) -> list[str]:
    if DIGEST_HEADING not in row.header.headings:
        return []
    index = row.header.headings.index(DIGEST_HEADING)
    return str(row.all_cells[index]).split() if index < len(row.all_cells) else []


@cache
def _hash_heading(heading: str) -> str:
    return compute_digest(normalize_heading(heading))[:6]


def _hash_text(cell: Any) -> str:
    text = "" if cell is None else canonicalize_comment(str(cell))
    return text and compute_digest(text)[:10]
