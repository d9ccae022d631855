"""The Textual application of `fbr review`, and its key actions."""

import asyncio
import json
import signal
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.message import Message
from textual.widgets import Static

from reconciler import (
    NEGATIVE,
    POSITIVE,
    Address,
    FbrError,
    ListedTrace,
    MissingFieldError,
    ReviewSession,
    are_values_equal,
)
from reconciler.render.common.lines import BLANK_LINE, Line, Style, escape_control_characters
from reconciler.tui.conversation_nodes import (
    OutlineNode,
    build_dispute_nodes,
    build_feedback_nodes,
    build_trace_nodes,
)
from reconciler.tui.conversation_view import RICH_STYLES, ConversationView
from reconciler.tui.dialogs import EditorDialog, EditorResult, HelpDialog, SpanDialog
from reconciler.tui.form import FormState, ReviewForm
from reconciler.tui.keys import ACTIONS_REQUIRING_TRACE, DISPUTE_KEY_HINT, KEY_GROUPS, KEY_HINT
from reconciler.tui.messages import format_heading, format_save_state, format_summary, list_help_rows
from reconciler.tui.sections import CategorySection, CriterionSection, Section, build_sections
from reconciler.tui.spans import list_span_choices

_EDITOR_TITLES = {
    "comment": "Comment",
    "expected": "The right answer",
    "metadata": "Metadata, as a JSON object",
}
_OVERLAP_NOTICE = "This run has a second reviewer: others' verdicts are hidden until you give yours."


class TraceLoaded(Message):
    """Posted when the fetch of a trace has succeeded or failed."""


class ReviewApp(App[None]):
    """Shows one trace at a time, next to the rubric."""

    CSS_PATH = "review.tcss"
    ENABLE_COMMAND_PALETTE = False
    # A priority binding runs before the next key is read, so type-ahead reaches the editor that it opens.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, priority=True)
        for key_group in KEY_GROUPS
        for key, action in key_group.actions.items()
    ]

    def __init__(self, review_session: ReviewSession, *, blind: bool) -> None:
        super().__init__()
        self.theme = "ansi-dark"  # uses the terminal's palette
        self.review_session = review_session
        self.trace: ListedTrace | None = None  # None until the current trace has loaded
        self._sections: list[Section] = []
        self._section_index = 0
        self._is_feedback_hidden = blind
        self._trace_future: Future[ListedTrace | None] | None = None
        self._conversation_nodes: list[OutlineNode] = []
        self._pending_digits = ""  # the first digit of a two-digit shortcut
        self._has_warned_unsaved = False
        self._conversation_view = ConversationView()
        self._form = ReviewForm()
        self._heading = Static(id="heading")
        self._status = Static(id="status")

    def compose(self) -> ComposeResult:
        yield self._heading
        yield Horizontal(self._conversation_view, self._form)
        yield self._status
        yield Static(DISPUTE_KEY_HINT if self.review_session.settles_disputes else KEY_HINT, id="keys")

    def on_mount(self) -> None:
        with suppress(NotImplementedError):  # on Windows
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        self._set_status("")
        self._show_current_trace()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Disable all actions while a dialog is open, and `ACTIONS_REQUIRING_TRACE` until the trace loads."""
        if len(self.screen_stack) > 1:
            return False
        return self.trace is not None or action not in ACTIONS_REQUIRING_TRACE

    # Navigation

    def action_move_index(self, step: int) -> None:
        self.review_session.move_index(step)
        self._set_status("")
        self._show_current_trace()

    def action_undo_save(self) -> None:
        try:
            was_undone = self.review_session.undo_save()
        except (FbrError, OSError) as error:
            self._set_status(f"Not undone: {error}", Style.DANGER)
            return
        if was_undone:
            self._show_current_trace()
        self._set_status("The last save was undone." if was_undone else "There is nothing to undo.")

    def action_request_quit(self) -> None:
        unsaved_indexes = self.review_session.unsaved_indexes
        if unsaved_indexes and not self._has_warned_unsaved:
            trace_numbers = ", ".join(str(index + 1) for index in unsaved_indexes)
            self._set_status(
                f"What you entered on trace {trace_numbers} is not saved. Press q again to quit.",
                Style.WARNING,
            )
            self._has_warned_unsaved = True
        else:
            self.exit()

    # Verdict editing

    async def action_set_sentiment(self, sentiment: str) -> None:
        assert sentiment in (POSITIVE, NEGATIVE)
        session = self.review_session
        if session.dispute and session.dispute.is_about_expected:
            self._set_status("An expected answer has no thumb: take one, or type it with e.", Style.WARNING)
            return
        session.review = replace(session.review, sentiment=sentiment, draft=False)
        await self.action_save_review()

    async def action_save_review(self) -> None:
        await self._save_and_advance(self.review_session.save_review)

    async def action_write_draft(self) -> None:
        async def on_dismiss(result: EditorResult | None) -> None:
            if result:
                session.review = replace(session.review, comment=result.value)
                await self._save_and_advance(session.save_draft)

        session = self.review_session
        try:
            session.check_can_save_draft()
        except FbrError as error:
            self._set_status(f"Not saved: {error}.", Style.WARNING)
        else:
            await self.push_screen(
                EditorDialog("Draft: a note with no verdict", session.review.comment or ""), on_dismiss
            )

    async def action_enter_digit(self, digit: str) -> None:
        section = self._sections[self._section_index]
        if isinstance(section, CriterionSection) and not section.choices:
            await self._prompt_for_value(section, initial_text=digit)
            return
        shortcut = self._pending_digits + digit
        if shortcut in section.choices_by_key:
            section.toggle_choice(section.choices_by_key[shortcut].value, self.review_session)
            self._show_edit()
        elif any(key.startswith(shortcut) for key in section.choices_by_key):
            self._show_review(pending_digits=shortcut)
            self._set_status(f"{shortcut}…")
        else:
            self._show_review()
            self._set_status(f"{section.title} has no choice {shortcut}.", Style.WARNING)

    def action_switch_section(self, step: int) -> None:
        self._section_index = (self._section_index + step) % len(self._sections)
        self._show_edit()

    async def action_enter_value(self) -> None:
        section = self._sections[self._section_index]
        if isinstance(section, CriterionSection):
            await self._prompt_for_value(
                section, initial_text=section.format_selection(self.review_session.review)
            )
        else:
            await self.action_create_category()

    def action_cycle_not_applicable(self) -> None:
        """Select the criterion's next `not_applicable` value, or clear the value after the last one."""
        section, session = self._sections[self._section_index], self.review_session
        if not (isinstance(section, CriterionSection) and (values := section.criterion.not_applicable)):
            self._set_status(f"{section.title} has no `not_applicable` value.", Style.WARNING)
            return
        current = session.review.values.get(section.title)
        index = next((index for index, value in enumerate(values) if are_values_equal(value, current)), -1)
        session.set_value(section.title, [*values, None][index + 1])
        self._show_edit()

    async def action_create_category(self) -> None:
        def add_category(text: str) -> None:
            name, _, description = text.partition("\n")
            try:
                self.review_session.add_category(name, " ".join(description.split()) or None)
            except (FbrError, OSError) as error:
                raise ValueError(str(error)) from error  # The editor stays open, and shows it.

        def on_dismiss(_: EditorResult | None) -> None:
            self._sections = build_sections(self.review_session)
            self._show_edit()

        title = "New category: its name, and optionally its definition on a new line"
        await self.push_screen(EditorDialog(title, "", add_category), on_dismiss)

    async def action_edit_field(self, field: str, error: MissingFieldError | None = None) -> None:
        """Open the editor for `field`. If `error` interrupted a save, submitting a value resumes it."""

        async def on_dismiss(result: EditorResult | None) -> None:
            if result:
                self.review_session.review = replace(self.review_session.review, **{field: result.value})
            if error and result and result.value is not None:
                await self.action_save_review()
            else:
                self._show_edit()

        title = f"{_EDITOR_TITLES[field]}: {error}" if error else _EDITOR_TITLES[field]
        parse_text = partial(self.review_session.parse_field, field)
        value = getattr(self.review_session.review, field)
        text = value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
        await self.push_screen(EditorDialog(title, text or "", parse_text), on_dismiss)

    async def action_select_span(self) -> None:
        def on_dismiss(address: Address | None) -> None:
            if address and self.trace:
                child_address = None if address == self.trace.address else address
                self.review_session.review = replace(self.review_session.review, address=child_address)
                self._show_trace(self.trace)

        assert self.trace
        if self.review_session.dispute:
            self._set_status("A final verdict has the address of its item.", Style.WARNING)
        else:
            await self.push_screen(SpanDialog(list_span_choices(self.trace)), on_dismiss)

    # View

    def action_scroll_conversation(self, direction: str) -> None:
        getattr(self._conversation_view, f"scroll_{direction}")(animate=False)

    def action_move_cursor(self, step: int) -> None:
        self._conversation_view.move_cursor(step)

    def action_toggle_node(self) -> None:
        self._conversation_view.toggle_focused_node()

    def action_toggle_tool_calls(self) -> None:
        self._conversation_view.toggle_tool_calls()

    def action_toggle_feedback(self) -> None:
        if self.trace and self.trace.hides_verdicts:
            self._set_status(_OVERLAP_NOTICE, Style.WARNING)
            return
        self._is_feedback_hidden = not self._is_feedback_hidden
        self._show_conversation(preserve_scroll=True)
        self._set_status(f"Others' verdicts are {'hidden' if self._is_feedback_hidden else 'shown'}.")

    def action_open_trace(self) -> None:
        url = self.trace.url if self.trace else None
        if url:
            self.open_url(url)
        self._set_status(url or "The service has no page for this trace.")

    async def action_show_help(self) -> None:
        await self.push_screen(HelpDialog(list_help_rows(self._sections)))

    # Helpers

    async def _save_and_advance(self, save: Callable[[ListedTrace], None]) -> None:
        assert self.trace
        index = self.review_session.index
        try:
            save(self.trace)
        except MissingFieldError as error:
            await self._prompt_for_missing_field(error)
        except (FbrError, OSError) as error:
            self._show_review()
            self._set_status(f"Not saved: {error}", Style.DANGER)
        else:
            names = ", ".join(self.review_session.list_missing_criteria(index))
            message = f"Trace {index + 1:,} is saved with no value for {names}. b goes back to it."
            self._set_status(message if names else "", Style.WARNING)
            self._show_current_trace()

    async def _prompt_for_missing_field(self, error: MissingFieldError) -> None:
        """Open the editor for `error.field`, or select its section. A section waits for Enter."""
        if error.field in _EDITOR_TITLES:
            self._show_edit()
            await self.action_edit_field(error.field, error)
            return
        self._section_index = next(
            index
            for index, section in enumerate(self._sections)
            if (isinstance(section, CriterionSection) and section.title == error.criterion)
            or (isinstance(section, CategorySection) and error.criterion is None)
        )
        self._show_review()
        self._set_status(f"Not saved: {error}. Choose one and press Enter, or skip with s.", Style.WARNING)

    async def _prompt_for_value(self, section: CriterionSection, *, initial_text: str) -> None:
        def on_dismiss(result: EditorResult | None) -> None:
            if result:
                self.review_session.set_value(section.title, result.value)
            self._show_edit()

        parse_value = partial(self.review_session.parse_criterion_value, section.title, section.criterion)
        title = ": ".join(filter(None, [section.title, section.criterion.description]))
        await self.push_screen(EditorDialog(title, initial_text, parse_value), on_dismiss)

    def _show_current_trace(self) -> None:
        self.trace = self._trace_future = None
        if self.review_session.is_at_end:
            summary = "\n".join(format_summary(self.review_session, subject="You"))
            self._show_message(f"That was the last. {summary}\n\nq quits, b goes back, u undoes.")
            return
        self._trace_future = self.review_session.fetch_trace()
        if self._trace_future.done():
            self.on_trace_loaded()
        else:
            self._show_message("Reading the trace…")
            self._trace_future.add_done_callback(self._post_trace_loaded)

    def _post_trace_loaded(self, _: object) -> None:
        with suppress(RuntimeError):  # the application has already exited
            self.post_message(TraceLoaded())

    def on_trace_loaded(self) -> None:
        if self.trace or not (self._trace_future and self._trace_future.done()):
            return
        try:
            trace = self._trace_future.result()
        except FbrError as error:
            self._show_message(
                f"This trace cannot be read: {error}\n\nr tries again, s skips it.", Style.DANGER
            )
            return
        if trace is None:
            self._set_status(f"Trace {self.review_session.index + 1:,} has expired, so it was skipped.")
            self._trace_future = None
            self.review_session.skip_expired_trace()
            self.call_next(self._show_current_trace)
            return
        self._select_first_section()
        self._show_trace(trace)

    def _select_first_section(self) -> None:
        self._sections = build_sections(self.review_session)
        self._section_index = 0 if self._sections[0].choices or len(self._sections) == 1 else 1

    def _show_trace(self, trace: ListedTrace) -> None:
        self.trace = trace
        if dispute := self.review_session.dispute:
            self._conversation_nodes = build_trace_nodes(
                trace, dispute.child_address, header=build_dispute_nodes(dispute)
            )
        else:
            self._conversation_nodes = build_trace_nodes(trace, self.review_session.review.address)
        self._show_conversation(preserve_scroll=False)
        self._show_review()

    def _show_conversation(self, *, preserve_scroll: bool) -> None:
        if not self.trace:
            return
        feedback: list[OutlineNode]
        if self.trace.hides_verdicts:
            feedback = [BLANK_LINE, Line(_OVERLAP_NOTICE, Style.MUTED)]
        elif self._is_feedback_hidden:  # even a count could bias the reviewer
            feedback = [BLANK_LINE, Line("Others' verdicts are hidden.", Style.MUTED)]
        else:
            feedback = build_feedback_nodes(self.trace, omitted=self.review_session.displayed_identities)
        self._conversation_view.show_nodes(
            [*self._conversation_nodes, *feedback], preserve_scroll=preserve_scroll
        )

    def _show_message(self, message: str, style: Style = Style.PLAIN) -> None:
        self._select_first_section()
        self._conversation_view.show_nodes([Line(message, style)])
        self._show_review()

    def _show_edit(self) -> None:
        self._set_status("")
        self._show_review()

    def _show_review(self, *, pending_digits: str = "") -> None:
        session = self.review_session
        self._pending_digits = pending_digits
        self._has_warned_unsaved = False
        self._heading.update(Text(escape_control_characters(format_heading(session, self.trace))))
        self._form.display = not session.is_at_end
        self._form.show_state(
            FormState(
                review=session.review,
                sections=self._sections,
                current_index=self._section_index,
                save_state=format_save_state(session),
                pending_digits=pending_digits,
            )
        )

    def _set_status(self, message: str, style: Style = Style.PLAIN) -> None:
        self._status.display = bool(message)
        self._status.update(Text(escape_control_characters(message), RICH_STYLES[style]))
