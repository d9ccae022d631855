"""Lays out tables as rows of plain text. A cell's text is never interpreted as markup."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
lazy from markdown_it import MarkdownIt

from reconciler.render.common.lines import escape_control_characters

_MIN_COLUMN_WIDTH = 7  # terminal cells, with the border
_MAX_ROWS = 200  # a longer table stays raw, because its layout would delay the screen
_DELIMITER_ROW = re.compile(r"-:? *\||\| *:?-")
_CELL_SEPARATOR = re.compile(r"(?<!\\)\|")


class MarkdownTable(NamedTuple):
    """The cells of a table, header first, and its range of lines in the text."""

    start: int
    end: int
    rows: list[list[str]]


def find_markdown_tables(lines: Sequence[str], *, width: int) -> Iterator[MarkdownTable]:
    """Yield the tables in `lines` that can be laid out in `width` cells without the loss of any text."""
    text = "\n".join(lines)
    if not _DELIMITER_ROW.search(text):
        return
    table = None
    for token in MarkdownIt().enable("table").disable("inline").parse(text):
        if token.type == "table_open" and token.level == 0 and token.map:
            table = MarkdownTable(token.map[0], token.map[1], [])
        elif table and token.type == "tr_open":
            table.rows.append([])
        elif table and token.type == "inline":
            table.rows[-1].append(token.content)
        elif table and token.type == "table_close":
            column_count = len(table.rows[0])
            # Markdown drops the cells beyond the header's.
            is_complete = all(_count_cells(line) <= column_count for line in lines[table.start : table.end])
            if is_complete and len(table.rows) <= _MAX_ROWS and column_count * _MIN_COLUMN_WIDTH <= width:
                yield table
            table = None


def render_table(rows: Sequence[Sequence[str]], *, width: int, expand: bool = False) -> list[str]:
    """Return the screen rows of a table whose header is `rows[0]`. Long cells wrap."""
    table = Table(box=box.SQUARE, expand=expand)
    for heading in rows[0]:
        table.add_column(_create_cell(heading), overflow="fold", ratio=1 if expand else None)
    for row in rows[1:]:
        table.add_row(*map(_create_cell, row))
    lines = Console(width=width).render_lines(table, pad=False)
    return ["".join(segment.text for segment in line) for line in lines]


def _create_cell(text: str) -> Text:
    return Text("\n".join(map(escape_control_characters, text.split("\n"))))


def _count_cells(line: str) -> int:
    return len(_CELL_SEPARATOR.split(line.strip().removeprefix("|").removesuffix("|")))
