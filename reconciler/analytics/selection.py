"""Selects the items that `stats` and `agreement` count. The service is asked only for what entries lack."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Self, TypedDict, Unpack

from reconciler.analytics.grouping import Grouping, GroupingField
from reconciler.analytics.run_index import RunIndex
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.outcomes import ItemOutcome, compute_outcomes
from reconciler.model.queues import Queue
from reconciler.query.data_source import AnalyticsDataSource
from reconciler.query.record_filters import Filters
from reconciler.workspace.schema import format_suggestion


class ItemSelectorOptions(TypedDict, total=False):
    """The keyword arguments that select items. Times are those of the traces."""

    name: str | Iterable[str] | None
    overall: bool
    reviewer: str | Iterable[str] | None
    since: timedelta | str | None
    after: datetime | str | None
    before: datetime | str | None
    agent_version: str | None
    tags: Mapping[str, str] | None
    queue: str | None


@dataclass(frozen=True, kw_only=True)
class ItemSelector:
    """The conditions that an item must all meet."""

    names: frozenset[str | None] = frozenset()  # None is the overall verdict
    reviewers: frozenset[str] = frozenset()
    after: datetime | None = None
    before: datetime | None = None
    agent_version: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    queue: Queue | None = None

    @classmethod
    def from_options(cls, read_queue: Callable[[str], Queue], **options: Unpack[ItemSelectorOptions]) -> Self:
        if unknown_options := sorted(options.keys() - ItemSelectorOptions.__optional_keys__):
            raise TypeError(f"there is no filter `{unknown_options[0]}`")
        filters = Filters.from_options(
            name=options.get("name"),
            reviewer=options.get("reviewer"),
            since=options.get("since"),
            after=options.get("after"),
            before=options.get("before"),
        )
        queue_name = options.get("queue")
        return cls(
            names=filters.names | {None} if options.get("overall") else filters.names,
            reviewers=filters.reviewers,
            after=filters.after,
            before=filters.before,
            agent_version=options.get("agent_version") or None,
            tags=options.get("tags") or {},
            queue=None if queue_name is None else read_queue(queue_name),
        )

    @property
    def has_run_filters(self) -> bool:
        return bool(self.after or self.before or self.agent_version or self.tags)

    def matches_entry(self, entry: Entry) -> bool:
        identity = entry.identity
        has_name = not self.names or identity.name in self.names
        return has_name and (not self.reviewers or identity.reviewer in self.reviewers)

    def matches_run(self, outcome: ItemOutcome, run_index: RunIndex) -> bool | None:
        """Return whether the run of `outcome` matches, or None if that depends on a field that is unknown."""
        results = list(self._evaluate_run_filters(outcome, run_index))
        return False if False in results else None if None in results else True

    def _evaluate_run_filters(self, outcome: ItemOutcome, run_index: RunIndex) -> Iterator[bool | None]:
        if self.after or self.before:
            time = run_index.get_time(outcome)
            if time is None:
                yield None
            else:
                yield (self.after is None or time >= self.after) and (
                    self.before is None or time < self.before
                )
        if self.agent_version:
            version = run_index.get_version(outcome)
            yield None if version is None else version == self.agent_version
        for key, expected_value in self.tags.items():
            value = run_index.get_tag(outcome, key)
            yield None if value is None else value == expected_value


class Selection(NamedTuple):
    """The entries of the selected items, and the data of their runs."""

    entries: Sequence[Entry]
    run_index: RunIndex
    unfiltered_count: int = 0  # items omitted because a filter needs their trace, which is unknown

    def list_notices(self, selector: ItemSelector) -> list[str]:
        if not self.unfiltered_count:
            return []
        hint = "; list the tag under `keep_tags` in fbr.yaml, so that new entries keep it"
        return [
            "items omitted because a filter needs their trace, which is archived, expired or unknown: "
            f"{self.unfiltered_count:,}{hint if selector.tags else ''}"
        ]


def select_entries(
    data_source: AnalyticsDataSource, selector: ItemSelector, *, grouping: Grouping | None = None
) -> Selection:
    """Return the entries that match `selector`. Raise UsageError for an unknown criterion or reviewer."""
    all_entries = data_source.list_entries()
    noun = data_source.entry_noun
    _check_names_exist(f"{noun} has the criterion", selector.names, {e.identity.name for e in all_entries})
    _check_names_exist(
        f"{noun} has the reviewer", selector.reviewers, {entry.identity.reviewer for entry in all_entries}
    )
    candidates = data_source.list_queue_entries(selector.queue) if selector.queue else all_entries
    entries = list(filter(selector.matches_entry, candidates))
    run_index = RunIndex(all_entries, context_entries=data_source.context_entries)
    if not (selector.has_run_filters or (grouping and grouping.is_run_field)):
        return Selection(entries, run_index)

    outcomes = compute_outcomes(entries)
    _fetch_missing_runs(data_source, outcomes, run_index, selector=selector, grouping=grouping)
    if not selector.has_run_filters:
        return Selection(entries, run_index)
    selected_items, unfiltered_count = set(), 0
    for outcome in outcomes:
        is_match = selector.matches_run(outcome, run_index)
        if is_match:
            selected_items.add(outcome.item)
        elif is_match is None and not (outcome.is_expectation or outcome.item.address in run_index.runs):
            unfiltered_count += 1
    selected_entries = [entry for entry in entries if entry.identity.item in selected_items]
    return Selection(selected_entries, run_index, unfiltered_count)


def _fetch_missing_runs(
    data_source: AnalyticsDataSource,
    outcomes: Iterable[ItemOutcome],
    run_index: RunIndex,
    *,
    selector: ItemSelector,
    grouping: Grouping | None,
) -> None:
    """Add to `run_index` the runs of the items that cannot be filtered or grouped by their entries alone."""
    run_grouping = grouping if grouping and grouping.is_run_field else None
    addresses = set()
    for outcome in outcomes:
        is_match = selector.matches_run(outcome, run_index)
        if is_match is None or (
            is_match and run_grouping and run_grouping.get_groups(outcome, run_index) == [None]
        ):
            addresses.add(outcome.item.address)
    needs_only_versions = not (selector.after or selector.before or selector.tags) and (
        run_grouping is None or run_grouping.field is GroupingField.AGENT_VERSION
    )
    run_index.runs |= data_source.fetch_runs(
        addresses, is_supported=lambda spec: spec.has_versions or not needs_only_versions
    )


def _check_names_exist(
    description: str, requested: Collection[str | None], existing: set[str | None]
) -> None:
    if unknown := sorted(name for name in requested if name is not None and name not in existing):
        hint = format_suggestion(unknown[0], sorted(filter(None, existing)))
        raise UsageError(f"no {description} `{unknown[0]}`{hint}")
