"""The columns of a spreadsheet from `traces`, and the rubric's definitions for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reconciler.backends.spec import get_backend_specs
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.config import Config
from reconciler.model.content import NEGATIVE, POSITIVE, Value, is_number
from reconciler.model.rubric import Criterion
from reconciler.query.run_selector import RunSelector
from reconciler.query.runs import TargetRun
from reconciler.render.common.spreadsheets import Column, format_cell
from reconciler.render.traces.runs import build_detail_columns
from reconciler.workspace.spreadsheets.columns import (
    DIGEST_HEADING,
    FULL_TEXT_HEADING,
    MAX_VERDICT_COLUMNS,
    get_criterion_heading,
)

TEXT_WIDTH = 48  # of the columns of the conversation
VERDICT_HEADINGS = [f"verdict_{index + 1}" for index in range(MAX_VERDICT_COLUMNS)]


class SheetLayout:
    """What a spreadsheet for `selector` shows: its `columns`, and the rows of `definitions`."""

    def __init__(
        self, config: Config, selector: RunSelector, runs: Sequence[TargetRun], *, is_workbook: bool
    ) -> None:
        self.rubric = config.rubric
        self.reviewer = selector.reviewer
        self.is_workbook = is_workbook
        self.shows_disputes = selector.disputed
        self.shows_own_entries = bool(selector.reviewer) and not selector.disputed
        self.shows_all_entries = selector.selects_by_entries and not (selector.disputed or selector.reviewer)
        self.definitions = list(self._iterate_definitions())
        self.columns = [
            *self._iterate_address_columns(runs),
            *self._iterate_context_columns(is_session=any(run.address.is_whole_session for _, run in runs)),
            *self._iterate_editable_columns(),
            *self._iterate_detail_columns(with_target=len(config.targets) > 1),
        ]

    def _iterate_address_columns(self, runs: Sequence[TargetRun]) -> Iterator[Column]:
        """Yield a column for each field that the address of a run, or of an entry on it, can have."""
        specs = [get_backend_specs()[backend] for backend in {target.backend for target, _ in runs}]
        names = {name for _, run in runs for name in run.address.to_json()} or {"trace"}
        if any(spec.assigns_root_span for spec in specs):
            names.add("span")
        has_entry_rows = self.shows_disputes or self.shows_own_entries
        if has_entry_rows:
            names |= {"key", *(name for spec in specs for name in ("job", "span") if name in spec.fields)}
        for name in filter(names.__contains__, (*ADDRESS_FIELDS, "key")):
            yield Column(heading=name, width=9 if name == "span" else 18, is_optional=True)

    def _iterate_context_columns(self, *, is_session: bool) -> Iterator[Column]:
        """Yield the columns to read, in chronological order, so that the answer is beside the verdict."""
        yield Column(heading="tags", width=24, is_optional=True)
        if is_session:
            yield Column(heading="conversation", width=2 * TEXT_WIDTH)
        else:
            yield Column(heading="earlier_turns", width=TEXT_WIDTH, is_optional=True)
            yield Column(heading="input", width=36)
            yield Column(heading="tool_calls", width=TEXT_WIDTH, is_optional=True)
        yield Column(heading="documents", width=TEXT_WIDTH, is_optional=True)
        yield Column(heading="spans", width=TEXT_WIDTH, is_optional=True)
        if not is_session:
            yield Column(heading="output", width=TEXT_WIDTH)
        yield Column(heading="error", width=24, is_optional=True)
        if self.is_workbook:
            yield Column(heading=FULL_TEXT_HEADING, width=18, is_optional=True)
        if self.shows_disputes:
            yield Column(heading="disputed", width=14)
        if self.shows_disputes or self.shows_all_entries:
            yield from (Column(heading=heading, width=32, is_optional=True) for heading in VERDICT_HEADINGS)

    def _iterate_editable_columns(self) -> Iterator[Column]:
        yield Column(
            heading="sentiment",
            width=12,
            is_editable=True,
            choices=(POSITIVE, NEGATIVE),
            allows_other_values=True,
            hint=self._format_sentiment_hint(),
        )
        yield Column(heading="comment", width=36, is_editable=True)
        yield Column(
            heading="categories",
            width=22,
            is_editable=True,
            choices=list(self.rubric.offered_categories),
            allows_other_values=True,
            hint="For several, type them with ; between.",
        )
        for name, criterion in self.rubric.offered_criteria.items():
            column = _build_criterion_column(name, criterion)
            yield replace(column, is_required=criterion.required and not self.shows_disputes)
        if self.shows_disputes:  # for an item that has no criterion column
            yield Column(heading="name", is_optional=True)
            yield Column(heading="value", width=10, is_editable=True, is_optional=True, shown_with="name")
        yield Column(heading="expected", width=30, is_editable=True, hint="The right answer.")
        yield Column(heading="reviewer", width=14, is_editable=True)
        if self.shows_own_entries:
            hint = "A new verdict ends a draft. To keep its verdict and end it, clear this cell."
            yield Column(heading="draft", width=9, is_editable=True, is_optional=True, hint=hint)
        if self.shows_disputes:
            yield Column(heading="final", width=9)

    def _iterate_detail_columns(self, *, with_target: bool) -> Iterator[Column]:
        columns = build_detail_columns(with_target=with_target)
        yield from (
            replace(column, is_optional=True) for column in columns if column.heading not in ("error", "tags")
        )
        yield Column(heading="system_prompt", width=24, is_wrapped=False, is_optional=True)
        if self.definitions and not self.is_workbook:
            yield Column(heading="rubric")
        yield Column(heading=DIGEST_HEADING, is_wrapped=False, is_hidden=True)

    def _iterate_definitions(self) -> Iterator[tuple[str, str, str]]:
        """Yield the name, the allowed values and the definition of each part of the rubric."""
        if self.rubric.negative_needs:
            yield "sentiment", f"{POSITIVE}, {NEGATIVE}", self._format_sentiment_hint()
        for name, criterion in self.rubric.offered_criteria.items():
            yield get_criterion_heading(name), _format_scale(criterion), criterion.description or ""
        for name, description in self.rubric.offered_categories.items():
            yield "categories", name, description or ""

    def _format_sentiment_hint(self) -> str:
        needs = " and ".join(self.rubric.negative_needs)
        return "The overall verdict." + (
            f" A negative one, or a failing value, needs {needs}." if needs else ""
        )


def _build_criterion_column(name: str, criterion: Criterion) -> Column:
    heading = get_criterion_heading(name)
    choices = [*(criterion.values or ()), *criterion.not_applicable]
    return Column(
        heading=heading,
        width=min(max(len(heading) + 6, 10), 30),
        is_editable=True,
        is_numeric=criterion.is_numeric or any(map(is_number, choices)),
        choices=choices,
        allows_other_values=bool(choices) and not criterion.values,  # One rule cannot have a list and bounds.
        bounds=(None, None) if choices else (criterion.min, criterion.max),
        hint="\n".join(filter(None, [_format_scale(criterion), criterion.description])),
    )


def _format_scale(criterion: Criterion) -> str:
    """Return the allowed and the passing values of `criterion`, such as `1, 2, 3. Pass: 3. Required.`"""
    bounds = {"from": criterion.min, "up to": criterion.max}
    limits = "".join(f" {word} {bound}" for word, bound in bounds.items() if bound is not None)
    sentences = [
        _join_values(criterion.values or ()) or (f"A number{limits}" if criterion.is_numeric else None),
        criterion.passing_values and f"Pass: {_join_values(criterion.passing_values)}",
        None if criterion.pass_from is None else f"Pass: {criterion.pass_from} or more",
        criterion.not_applicable and f"Not applicable: {_join_values(criterion.not_applicable)}",
        "Required" if criterion.required else None,
    ]
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _join_values(values: Iterable[Value]) -> str:
    return ", ".join(map(format_cell, values))
