"""The rubric pane. It shows as much of each section as its height allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from rich.console import Console
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from reconciler import Criterion, Review, format_value
from reconciler.render.common.lines import escape_control_characters, truncate_line
from reconciler.render.traces.spans import get_sentiment_style
from reconciler.tui.conversation_view import RICH_STYLES
from reconciler.tui.sections import CategorySection, Choice, CriterionSection, Section

_MAX_TEXT_LENGTH = 400
_MIN_DESCRIPTION_WIDTH = 22  # a truncated definition is omitted if it has fewer cells
_MIN_CHOICE_ROWS = 3
_MAX_COMMENT_ROWS = 4


class _Detail(IntEnum):
    """How much of a section is shown."""

    TITLE = 0  # with the selection
    CHOICES = 1  # one row for each category
    DEFINITIONS = 2


# The detail of the current section, of the other criteria, and of the other lists. The first to fit is used.
_LAYOUTS = [
    (current_detail, criterion_detail, list_detail)
    for current_detail in (_Detail.DEFINITIONS, _Detail.CHOICES)
    for criterion_detail in reversed(_Detail)
    for list_detail in reversed(_Detail)
    if list_detail <= criterion_detail <= current_detail
]


@dataclass(frozen=True, kw_only=True)
class FormState:
    """What the form displays."""

    review: Review
    sections: Sequence[Section]
    current_index: int
    save_state: str
    pending_digits: str


class ReviewForm(VerticalScroll, can_focus=False):
    """Displays a review. `ReviewApp` handles the keys that modify it."""

    _state: FormState | None = None

    def compose(self) -> ComposeResult:
        yield Static()

    def show_state(self, state: FormState) -> None:
        self._state = state
        self._update_rows()

    def on_resize(self) -> None:
        self._update_rows()

    def _update_rows(self) -> None:
        width, height = self.scrollable_content_region.size
        if not (self._state and width):
            return
        blocks = _FormLayout(self._state, self.app.console, width).fit_blocks(height)
        self.query_one(Static).update(Text("\n").join(row for block in blocks for row in block))
        # The pane scrolls only if the titles alone exceed its height.
        index = self._state.current_index
        end = sum(map(len, blocks[: index + 2]))
        self.call_after_refresh(self.scroll_to, y=max(end - height, 0), animate=False)


class _FormLayout:
    """Lays out a `FormState` as rows of at most `width` cells."""

    def __init__(self, state: FormState, console: Console, width: int) -> None:
        self._state = state
        self._review = state.review
        self._console = console
        self._width = width

    def fit_blocks(self, height: int) -> list[list[Text]]:
        """Return the rows of the summary and of each section, with the most detail that fits `height`."""
        state = self._state
        for current_detail, criterion_detail, list_detail in _LAYOUTS:
            blocks = [list(self._render_summary(comment_rows=1))]
            for index, section in enumerate(state.sections):
                is_current = index == state.current_index
                other_detail = criterion_detail if isinstance(section, CriterionSection) else list_detail
                detail = current_detail if is_current else other_detail
                blocks.append(list(self._render_section(section, detail, is_current=is_current)))
            spare_rows = height - sum(map(len, blocks))
            if spare_rows >= 0:
                break
        else:
            title, *choice_rows = blocks[state.current_index + 1]
            row_count = max(len(choice_rows) + spare_rows - 1, _MIN_CHOICE_ROWS)
            blocks[state.current_index + 1] = [title, *self._select_rows(choice_rows, row_count)]
            return blocks
        if spare_rows >= len(state.sections):
            spare_rows -= len(state.sections)
            blocks[1:] = [[Text(), *block] for block in blocks[1:]]
        blocks[0] = list(self._render_summary(comment_rows=min(spare_rows + 1, _MAX_COMMENT_ROWS)))
        return blocks

    def _select_rows(self, rows: Sequence[Text], row_count: int) -> list[Text]:
        """Return `row_count` of `rows`, from the first whose shortcut starts with the pending digits."""
        if len(rows) <= row_count + 1:
            return list(rows)
        digits = self._state.pending_digits
        start = next((index for index, row in enumerate(rows) if row.plain.startswith(digits)), 0)
        start = min(start, len(rows) - row_count)
        return [*rows[start : start + row_count], self._truncate_row(Text("… ? lists all", "dim"))]

    def _render_summary(self, *, comment_rows: int) -> Iterator[Text]:
        review = self._review
        label = review.sentiment or ("draft" if review.draft else "no thumb")
        style = RICH_STYLES[get_sentiment_style(review.sentiment)]
        yield self._truncate_row(Text.assemble((label, style), (f"  {self._state.save_state}", "dim")))
        if review.comment:
            rows = self._wrap_row(_create_field("comment", review.comment))
            yield from rows[: comment_rows - 1]
            if remainder := rows[comment_rows - 1 :]:
                yield self._truncate_row(Text(" ").join(remainder))
        metadata = {key: value for key, value in (review.metadata or {}).items() if key != "agent_version"}
        fields = {
            "expected": None if review.expected is None else format_value(review.expected),
            "metadata": format_value(metadata) if metadata else None,
            "on": review.address.child_id if review.address else None,
        }
        yield from (self._truncate_row(_create_field(name, text)) for name, text in fields.items() if text)

    def _render_section(self, section: Section, detail: _Detail, *, is_current: bool) -> Iterator[Text]:
        title = _create_text(
            f"{'> ' if is_current else ''}{section.title}", "bold cyan" if is_current else "bold"
        )
        selection = section.format_selection(self._review)
        if isinstance(section, CriterionSection):
            yield self._render_title(title, selection, is_required=section.criterion.required)
            if detail is _Detail.DEFINITIONS and section.criterion.description:
                yield from self._wrap_row(_create_text(section.criterion.description, "dim"))
            if detail:
                yield from self._render_scale(section, is_current=is_current)
            return
        is_category = isinstance(section, CategorySection)
        yield self._render_title(title, selection if is_category else "")
        if not detail:
            return
        for key, choice in section.choices_by_key.items():
            row = self._render_choice(section, key, choice, is_current=is_current)
            description = _create_text(choice.description or "", "dim")
            if detail is _Detail.DEFINITIONS:
                yield from self._wrap_row(
                    Text("  ").join(filter(None, [row, description])), indent=len(key) + 3
                )
            elif description and self._width - row.cell_len >= _MIN_DESCRIPTION_WIDTH:
                yield self._truncate_row(Text.assemble(row, "  ", description))
            else:
                yield self._truncate_row(row)
        if is_category and (detail is _Detail.DEFINITIONS or not section.choices):
            yield Text("a creates a category", "dim")

    def _render_title(self, title: Text, selection: str, *, is_required: bool = False) -> Text:
        """Return `title` with the `selection`. A long title is truncated so that both are visible."""
        suffix = Text("required", "yellow") if is_required and not selection else _create_text(selection)
        title.truncate(max(self._width - suffix.cell_len - 1, self._width // 2), overflow="ellipsis")
        return self._truncate_row(Text.assemble(title, " ", suffix))

    def _render_scale(self, section: CriterionSection, *, is_current: bool) -> list[Text]:
        """Return the choices of `section`, several to a row, and its pass rule."""
        criterion = section.criterion
        choices = [*section.choices_by_key.items()]
        choices += (("x", Choice(value, format_value(value))) for value in criterion.not_applicable)
        items = [self._render_choice(section, key, choice, is_current=is_current) for key, choice in choices]
        if not section.choices:
            items.insert(0, Text(_format_range(criterion), "dim"))
        if pass_rule := _format_pass_rule(criterion):
            items.append(_create_text(pass_rule, "dim"))
        rows = items[:1]
        for item in items[1:]:
            if rows[-1].cell_len + 2 + item.cell_len <= self._width:
                rows[-1] = Text.assemble(rows[-1], "  ", item)
            else:
                rows.append(item)
        return list(map(self._truncate_row, rows))

    def _render_choice(self, section: Section, key: str, choice: Choice, *, is_current: bool) -> Text:
        is_selected = section.is_selected(choice.value, self._review)
        label = "" if choice.label == key else f" {choice.label}"
        return Text.assemble(
            (key, "cyan" if is_current else "dim"),
            " ",
            _create_text(f"{'●' if is_selected else '○'}{label}", "bold" if is_selected else ""),
        )

    def _truncate_row(self, row: Text) -> Text:
        row.truncate(self._width, overflow="ellipsis")
        return row

    def _wrap_row(self, row: Text, *, indent: int = 0) -> list[Text]:
        """Return `row` wrapped, with the rows after the first indented by `indent` cells."""
        first, *others = row[indent:].wrap(self._console, self._width - indent)
        return [row[:indent] + first, *(Text(" " * indent) + other for other in others)]


def _create_text(text: str, style: str = "") -> Text:
    return Text.assemble((escape_control_characters(truncate_line(text, _MAX_TEXT_LENGTH)), style))


def _create_field(label: str, text: str) -> Text:
    return Text.assemble((f"{label}: ", "dim"), _create_text(text))


def _format_range(criterion: Criterion) -> str:
    bounds = {"from": criterion.min, "to": criterion.max}
    limits = " ".join(f"{word} {bound}" for word, bound in bounds.items() if bound is not None)
    return f"v types a value {limits}".rstrip()


def _format_pass_rule(criterion: Criterion) -> str | None:
    if criterion.passing_values is not None:
        return f"pass: {', '.join(map(format_value, criterion.passing_values))}"
    return None if criterion.pass_from is None else f"pass: from {criterion.pass_from}"
