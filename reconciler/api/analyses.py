"""Checks the arguments of `stats` and `agreement`, fetches their data, and applies their thresholds."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from reconciler.analytics.agreement import (
    Agreement,
    add_trace_links,
    compute_judge_agreement,
    compute_reviewer_agreement,
    list_item_keys,
    list_verdicts,
)
from reconciler.analytics.grouping import Grouping
from reconciler.analytics.judges import (
    JudgeRatings,
    choose_judged_criterion,
    find_ratings_in_entries,
    find_ratings_in_records,
    format_missing_judge_error,
)
from reconciler.analytics.record_entries import convert_source_records
from reconciler.analytics.selection import ItemSelector, ItemSelectorOptions, select_entries
from reconciler.analytics.statistics import Statistics, build_statistics
from reconciler.api.context import ProjectContext
from reconciler.model.entries import Entry
from reconciler.model.errors import QueryError, UsageError, check_minimum, check_mutually_exclusive
from reconciler.model.records import SourceType
from reconciler.query.data_source import AnalyticsDataSource
from reconciler.query.record_filters import Filters
from reconciler.workspace.schema import format_suggestion
lazy from reconciler.api.estimates import estimate_queue_population
lazy from reconciler.render.analytics.agreement import describe_shortfalls
lazy from reconciler.render.analytics.statistics import describe_regressions
lazy from reconciler.workspace.queues.reader import read_queue

DEFAULT_MIN_ITEMS = 10
DEFAULT_MAX_MISSING = 0.2


def compute_statistics(
    context: ProjectContext,
    options: ItemSelectorOptions,
    *,
    by: str,
    source: str | None,
    baseline: str | None,
    fail_on_regression: bool,
    against: str | None,
) -> Statistics:
    grouping = Grouping.from_string(by)
    if baseline is not None and not grouping.is_run_field:
        raise UsageError(f"--baseline needs --by agent_version, week or tag:KEY, not --by {grouping}")
    if fail_on_regression and baseline is None:
        raise UsageError("--fail-on-regression needs --baseline")
    check_mutually_exclusive({"--source": source, "--against": against})
    source_types = [SourceType(name) for name in Filters.from_options(source=source).sources]
    selector = _parse_selector(context, options)
    data_source = context.create_data_source()
    if source_types:
        data_source = _load_source_records(data_source, source_types[0], selector)
    selection = select_entries(data_source, selector, grouping=grouping)
    entries = [entry for entry in selection.entries if against is None or entry.identity.reviewer != against]
    statistics = build_statistics(entries, grouping, rubric=data_source.rubric, run_index=selection.run_index)
    if against is not None:
        statistics = replace(
            statistics, estimate=estimate_queue_population(data_source, selector, judge=against)
        )
    if baseline is not None:
        _check_baseline_exists(statistics, baseline)
        statistics = statistics.compare_with_baseline(baseline)
        if fail_on_regression:
            statistics = replace(statistics, shortfalls=list(describe_regressions(statistics, baseline)))
    return replace(
        statistics,
        unfiltered=selection.unfiltered_count,
        notices=[*selection.list_notices(selector), *data_source.connections.list_notices()],
    )


def compute_agreement(
    context: ProjectContext,
    options: ItemSelectorOptions,
    *,
    against: str | None,
    min_kappa: float | None,
    min_items: int | None,
    max_missing: float | None,
) -> Agreement:
    _check_thresholds(against=against, min_kappa=min_kappa, min_items=min_items, max_missing=max_missing)
    selector = _parse_selector(context, options)
    data_source = context.create_data_source()
    selection = select_entries(data_source, selector)
    if against is None:
        entries = (
            _add_final_entries(selection.entries, data_source) if selector.reviewers else selection.entries
        )
        agreement = compute_reviewer_agreement(entries, data_source.rubric)
    else:
        entries, ratings = _find_judge_ratings(data_source, selection.entries, selector.names, judge=against)
        agreement = compute_judge_agreement(entries, ratings, judge=against, rubric=data_source.rubric)
    agreement = add_trace_links(agreement, data_source)
    notes = [*agreement.notes, *selection.list_notices(selector), *data_source.connections.list_notices()]
    if min_kappa is None:
        return replace(agreement, notes=notes)
    shortfalls = describe_shortfalls(
        agreement,
        min_kappa=min_kappa,
        min_items=DEFAULT_MIN_ITEMS if min_items is None else min_items,
        max_missing=DEFAULT_MAX_MISSING if max_missing is None else max_missing,
    )
    return replace(agreement, notes=notes, shortfalls=list(shortfalls))


def _parse_selector(context: ProjectContext, options: ItemSelectorOptions) -> ItemSelector:
    return ItemSelector.from_options(partial(read_queue, context.config), **options)


def _load_source_records(
    data_source: AnalyticsDataSource, source: SourceType, selector: ItemSelector
) -> AnalyticsDataSource:
    """Return a data source whose entries are the services' records of `source`."""
    entries_by_target = {
        target_name: convert_source_records(records, source, data_source.rubric)
        for target_name, records in data_source.fetch_target_records(selector.queue).items()
    }
    return data_source.with_entries(entries_by_target, noun=f"record of the source `{source}`")


def _check_baseline_exists(statistics: Statistics, baseline: str) -> None:
    groups = list(dict.fromkeys(row.group for row in statistics.rows if row.group))
    if baseline not in groups:
        hint = format_suggestion(baseline, groups) or (f"; the last is `{groups[-1]}`" if groups else "")
        raise UsageError(f"--baseline `{baseline}` is no group of --by {statistics.by}{hint}")


def _check_thresholds(
    *, against: str | None, min_kappa: float | None, min_items: int | None, max_missing: float | None
) -> None:
    if min_kappa is not None and not -1 <= min_kappa <= 1:
        raise UsageError(f"--min-kappa must be from -1 to 1, not {min_kappa}")
    check_minimum("min_items", min_items, 1)
    if min_items is not None and min_kappa is None:
        raise UsageError("--min-items needs --min-kappa")
    if max_missing is not None and not 0 <= max_missing <= 1:
        raise UsageError(f"--max-missing must be a share from 0 to 1, not {max_missing}")
    if max_missing is not None and (min_kappa is None or against is None):
        raise UsageError("--max-missing needs --min-kappa and --against")


def _add_final_entries(entries: Sequence[Entry], data_source: AnalyticsDataSource) -> list[Entry]:
    """Return `entries` with the final entry of each of their items, whichever reviewer wrote it."""
    own_entries = [entry for entry in entries if not entry.identity.final]
    items = {entry.identity.item for entry in own_entries}
    finals = (entry for entry in data_source.list_entries() if entry.identity.final)
    return [*own_entries, *(entry for entry in finals if entry.identity.item in items)]


def _find_judge_ratings(
    data_source: AnalyticsDataSource, entries: Sequence[Entry], names: Collection[str | None], *, judge: str
) -> tuple[list[Entry], JudgeRatings]:
    """Return those of `entries` that `judge` is compared with, and its ratings: from entries, or records."""
    judge_entries = [entry for entry in data_source.list_entries() if entry.identity.reviewer == judge]
    entries = [entry for entry in list_verdicts(entries) if entry.identity.reviewer != judge]
    if not names:
        names = {entry.identity.name for entry in judge_entries} or {choose_judged_criterion(entries, judge)}
        entries = [entry for entry in entries if entry.identity.name in names]
    item_keys = list_item_keys(entries)
    if judge_entries:
        return entries, find_ratings_in_entries(judge_entries, item_keys)
    records = data_source.fetch_records({entry.address for entry in entries})
    ratings = find_ratings_in_records(records, item_keys, judge=judge, rubric=data_source.rubric)
    if not ratings:
        message = format_missing_judge_error(judge, records, scope="at the addresses of the selected entries")
        raise QueryError([message], data_source.connections.list_notices())
    return entries, ratings
