"""The conversation pane. Only the rows in the viewport are rendered."""

import re
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import rich.style
from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from reconciler.render.common.lines import Line, Style, escape_control_characters
from reconciler.render.records.table import truncate_to_width
from reconciler.tui.conversation_nodes import (
    RUN_HEADING,
    Collapsible,
    Columns,
    OutlineNode,
    iterate_collapsibles,
)
from reconciler.tui.tables import find_markdown_tables, render_table

RICH_STYLES = {
    Style.PLAIN: "none",
    Style.HEADING: "bold",
    Style.MUTED: "dim",
    Style.DANGER: "red",
    Style.SUCCESS: "green",
    Style.WARNING: "yellow",
}
_INDENT = "  "
_MIN_WIDTH = 10
_MIN_COLUMN_WIDTH = 16
_LINE_END = re.compile(r"\r\n|\n")


class _Row(NamedTuple):
    """One screen row. `text` is already escaped."""

    text: str
    style: Style
    collapsible: Collapsible | None = None  # set if this row is the node's title
    starts_run: bool = False  # True for the heading below a session's earlier turns


class ConversationView(ScrollView, can_focus=False):
    """Displays lines and collapsible nodes, with a cursor on one of the collapsible nodes."""

    def __init__(self) -> None:
        super().__init__()
        self._outline: Sequence[OutlineNode] = ()
        self._rows: list[_Row] = []
        self._wrap_cache: dict[tuple[str, int], list[str]] = {}
        self._focused_node: Collapsible | None = None

    def show_nodes(self, nodes: Sequence[OutlineNode], *, preserve_scroll: bool = False) -> None:
        self._outline = nodes
        if not preserve_scroll:
            self._wrap_cache.clear()
            run_index = next((index for index, node in enumerate(nodes) if node is RUN_HEADING), 0)
            collapsibles = [node for node in nodes[run_index:] if isinstance(node, Collapsible)]
            self._focused_node = next(
                (collapsible for collapsible in collapsibles if collapsible.is_tool_call),
                next(iter(collapsibles), None),
            )
            self.scroll_home(animate=False, immediate=True)
            self.call_after_refresh(self._scroll_to_run)
        self._rebuild_rows()

    def move_cursor(self, step: int) -> None:
        """Move the cursor by `step` collapsible nodes: 1 for the next, -1 for the previous."""
        row_indexes = {
            row.collapsible: row_index for row_index, row in enumerate(self._rows) if row.collapsible
        }
        if row_indexes:
            collapsibles = list(row_indexes)
            index = collapsibles.index(self._focused_node) + step if self._focused_node in row_indexes else 0
            self._focused_node = collapsibles[index % len(collapsibles)]
            self.scroll_to_region(Region(0, row_indexes[self._focused_node], 1, 1), animate=False)
            self.refresh()

    def toggle_focused_node(self) -> None:
        if self._focused_node:
            self._focused_node.is_expanded = not self._focused_node.is_expanded
            self._rebuild_rows()
            self.call_after_refresh(self.move_cursor, 0)

    def toggle_tool_calls(self) -> None:
        calls = [
            collapsible for collapsible in iterate_collapsibles(self._outline) if collapsible.is_tool_call
        ]
        should_expand = not all(call.is_expanded for call in calls)
        for call in calls:
            call.is_expanded = should_expand
        self._rebuild_rows()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and (row := self._get_row(offset.y)) and row.collapsible:
            self._focused_node = row.collapsible
            self.toggle_focused_node()

    def on_resize(self) -> None:
        self._rebuild_rows()

    def render_line(self, y: int) -> Strip:
        row = self._get_row(y) or _Row("", Style.PLAIN)
        style = self.rich_style + rich.style.Style.parse(RICH_STYLES[row.style])
        if row.collapsible and row.collapsible is self._focused_node:
            style += rich.style.Style(underline=True)
        return Strip([Segment(row.text, style)]).adjust_cell_length(self.size.width, self.rich_style)

    def _scroll_to_run(self) -> None:
        """Scroll past a session's earlier turns. They remain visible as far as the run leaves room."""
        if run_index := next((index for index, row in enumerate(self._rows) if row.starts_run), None):
            self.scroll_to(y=run_index, animate=False, immediate=True)

    def _get_row(self, y: int) -> _Row | None:
        row_index = self.scroll_offset.y + y
        return self._rows[row_index] if row_index < len(self._rows) else None

    def _rebuild_rows(self) -> None:
        width = self.scrollable_content_region.width
        if width:
            self._rows = list(self._build_rows(self._outline, "", width))
            self.virtual_size = Size(width, len(self._rows))
            self.refresh()

    def _build_rows(self, nodes: Sequence[OutlineNode], indent: str, width: int) -> Iterator[_Row]:
        available_width = max(width - len(indent), _MIN_WIDTH)
        for node in nodes:
            if isinstance(node, Line):
                for text in self._wrap_text(node.text, available_width):
                    yield _Row(indent + text, node.style, starts_run=node is RUN_HEADING)
                continue
            if isinstance(node, Columns):
                for columns in batched(node.cells, max(width // _MIN_COLUMN_WIDTH, 1), strict=False):
                    rows = render_table(list(zip(*columns, strict=True)), width=width, expand=True)
                    yield from (_Row(text, Style.PLAIN) for text in rows)
                continue
            title = truncate_to_width(f"{'▾' if node.is_expanded else '▸'} {node.title}", available_width)
            yield _Row(indent + title, node.style, node)
            if node.is_expanded:
                yield from self._build_rows(node.children, indent + _INDENT, width)

    def _wrap_text(self, text: str, width: int) -> list[str]:
        """Return the screen rows of `text`, with its Markdown tables laid out."""
        if (text, width) not in self._wrap_cache:
            rows = self._wrap_cache[text, width] = []
            lines = [escape_control_characters(line).expandtabs(4) for line in _LINE_END.split(text)]
            start = 0
            for table in find_markdown_tables(lines, width=width):
                rows += self._wrap_lines(lines[start : table.start], width)
                rows += render_table(table.rows, width=width)
                start = table.end
            rows += self._wrap_lines(lines[start:], width)
        return self._wrap_cache[text, width]

    def _wrap_lines(self, lines: Sequence[str], width: int) -> Iterator[str]:
        for line in lines:
            if cell_len(line) <= width:
                yield line
            else:
                yield from (row.plain for row in Text(line).wrap(self.app.console, width))
