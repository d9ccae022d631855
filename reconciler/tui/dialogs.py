"""The modal dialogs: the text editor, the span selector and the help."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, OptionList, Static, TextArea

from reconciler import Address
from reconciler.render.common.lines import escape_control_characters

_MAX_VISIBLE_SPANS = 200


class EditorResult(NamedTuple):
    """The parsed text of an editor. A `value` of None clears the field."""

    value: Any


class _EscapingTextArea(TextArea):
    """A text area that escapes control characters in pasted text."""

    def on_paste(self, event: events.Paste) -> None:
        event.text = "\n".join(map(escape_control_characters, event.text.splitlines()))


async def _wait_for_queued_keys(widget: Widget) -> None:
    """Wait until `widget` has processed its queued keys.

    Over a slow connection keys arrive in bursts, and Enter must be handled after the text that precedes it.
    """
    handled = asyncio.Event()
    if widget.call_later(handled.set):
        await handled.wait()


class EditorDialog(ModalScreen[EditorResult | None]):
    """Prompts for text. `parse_text` returns its value, or raises ValueError with the reason."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit_text", priority=True),
        Binding("ctrl+j,shift+enter", "insert_newline", priority=True),
        Binding("escape", "dismiss(None)", priority=True),
    ]

    def __init__(self, title: str, text: str, parse_text: Callable[[str], Any] = str) -> None:
        super().__init__()
        self._title = title
        self._text = text
        self._parse_text = parse_text

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(Text(escape_control_characters(self._title), "bold"), id="title")
            yield _EscapingTextArea(self._text, compact=True, highlight_cursor_line=False)
            yield Static(Text("Enter done   Ctrl+J new line   Esc cancel", "dim"))

    def on_mount(self) -> None:
        area = self.query_one(TextArea)
        area.move_cursor(area.document.end)
        self.set_focus(area)

    def action_insert_newline(self) -> None:
        area = self.query_one(TextArea)
        area.call_later(area.insert, "\n")

    async def action_submit_text(self) -> None:
        await _wait_for_queued_keys(self.query_one(TextArea))
        text = self.query_one(TextArea).text.strip()
        try:
            self.dismiss(EditorResult(self._parse_text(text) if text else None))
        except ValueError as error:
            self.query_one("#title", Static).update(Text(escape_control_characters(str(error)), "red"))


class SpanDialog(ModalScreen[Address | None]):
    """Prompts for the span or event that the verdict addresses."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move_cursor(-1)", priority=True),
        Binding("down", "move_cursor(1)", priority=True),
        Binding("escape", "dismiss(None)", priority=True),
    ]

    def __init__(self, choices: Sequence[tuple[str, Address]]) -> None:
        super().__init__()
        self._choices = choices
        self._visible_addresses: list[Address] = []

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog tall"):
            yield Input(placeholder="Type a part of a span's name or id", compact=True)
            yield OptionList(compact=True)
            yield Static(id="count")

    def on_mount(self) -> None:
        self._filter_choices("")
        self.set_focus(self.query_one(Input))

    def on_input_changed(self, event: Input.Changed) -> None:
        self._filter_choices(event.value)

    def on_input_submitted(self) -> None:
        self.query_one(OptionList).action_select()

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(self._visible_addresses[event.option_index])

    def action_move_cursor(self, step: int) -> None:
        options = self.query_one(OptionList)
        options.action_cursor_down() if step > 0 else options.action_cursor_up()

    def _filter_choices(self, query: str) -> None:
        matching = [choice for choice in self._choices if query.casefold() in choice[0].casefold()]
        visible_choices = list(islice(matching, _MAX_VISIBLE_SPANS))
        self._visible_addresses = [address for _, address in visible_choices]
        options = self.query_one(OptionList)
        options.set_options(
            Text(escape_control_characters(label), no_wrap=True, overflow="ellipsis")
            for label, _ in visible_choices
        )
        options.highlighted = 0 if visible_choices else None
        hint = f"{len(visible_choices):,} of {len(matching):,}   ↑↓ move   Enter choose   Esc cancel"
        self.query_one("#count", Static).update(Text(hint, "dim"))


class HelpDialog(ModalScreen[None]):
    """Lists the keys and the definitions of the categories and the criteria."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q,enter", "dismiss")]

    def __init__(self, rows: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self._rows = rows

    def compose(self) -> ComposeResult:
        lines = (
            Text.assemble((f"{escape_control_characters(key):<9} ", "cyan"), escape_control_characters(text))
            for key, text in self._rows
        )
        with VerticalScroll(classes="dialog tall") as pane:
            pane.border_subtitle = "↑↓ scroll   Esc close"
            yield Static(Text("\n").join(lines))
