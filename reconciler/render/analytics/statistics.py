"""Renders statistics as tables."""

from collections.abc import Iterator, Sequence

from reconciler.analytics.distributions import Bin, Distribution
from reconciler.analytics.estimate import Estimate
from reconciler.analytics.grouping import Grouping, GroupingField
from reconciler.analytics.intervals import Interval, Proportion
from reconciler.analytics.statistics import Statistics
from reconciler.analytics.statistics_rows import CategoryRate, StatisticsRow, Subject
from reconciler.render.common.lines import format_count
from reconciler.render.common.tables import (
    ALL,
    NONE,
    UNDEFINED,
    Cell,
    Table,
    TextSegments,
    UntrustedText,
    format_percent,
    make_criterion_cell,
    make_name_cell,
)

_FIELD_LABELS = {GroupingField.NAME: "criterion", GroupingField.AGENT_VERSION: "agent version"}
_INTERVAL_HEADING = "95% interval"
_WHOLE_SESSIONS = " (whole sessions)"


def build_statistics_tables(statistics: Statistics) -> list[Table]:
    if statistics.by.field is GroupingField.NAME:
        tables = list(_build_name_tables(statistics))
    else:
        tables = list(build_category_rate_tables(statistics))
        for total in statistics.totals:
            tables += build_criterion_tables(statistics, total)
    if statistics.estimate:
        tables.append(_build_estimate_table(statistics.estimate))
    return tables or [Table(title=["There are no verdicts."])]


def build_criterion_tables(statistics: Statistics, total: StatisticsRow) -> Iterator[Table]:
    """Yield the counts of the criterion that `total` belongs to, and then its numeric values, if any."""
    grouping = statistics.by
    rows = [row for row in statistics.rows if row.subject == total.subject]
    title = ["By ", *_describe_grouping(grouping), ": ", *describe_subject(total.subject)]
    yield _build_counts_table(statistics, title, rows, total)
    if total.distributions and grouping.field is not GroupingField.CATEGORY:
        yield _build_distribution_table(grouping, rows, total)


def build_category_rate_tables(statistics: Statistics) -> Iterator[Table]:
    """Yield the rates of the categories over all criteria, where there is more than one criterion."""
    for whole_session in (False, True):
        rates = [rate for rate in statistics.any_criterion if rate.whole_session == whole_session]
        if rates and sum(total.whole_session == whole_session for total in statistics.totals) > 1:
            yield _build_category_rate_table(rates)


def describe_subject(subject: Subject) -> TextSegments:
    return [make_criterion_cell(subject.name), *([_WHOLE_SESSIONS] if subject.whole_session else [])]


def describe_difference(row: StatisticsRow, baseline: str) -> TextSegments:
    """Return one sentence that interprets the difference of `row` from `baseline`."""
    group, baseline_name = make_name_cell(row.group), UntrustedText(baseline)
    if row.difference_interval is None:
        return [group, " cannot be compared with ", baseline_name, f": {row.reasons['difference']}."]
    low, high = (f"{abs(bound) * 100:.1f}" for bound in row.difference_interval)
    if row.is_regression:
        verdict, extent = " is worse than ", f"is {low} to {high} points higher"
    elif row.difference_interval.high < 0:
        verdict, extent = " is better than ", f"is {high} to {low} points lower"
    else:
        verdict, extent = " cannot be told apart from ", f"is between {low} points lower and {high} higher"
    return [group, verdict, baseline_name, f": with 95% confidence, its negative share {extent}."]


def describe_regressions(statistics: Statistics, baseline: str) -> Iterator[str]:
    """Yield one message for each reason why `--fail-on-regression` fails."""
    if all(row.difference is None for row in statistics.rows):
        yield f"Nothing was compared with {baseline}, so a regression cannot be ruled out."
    for row in statistics.rows:
        if row.is_regression:
            segments = ["On ", *describe_subject(row.subject), ", ", *describe_difference(row, baseline)]
            yield "".join(map(str, segments))


def format_interval(interval: Interval | None) -> str:
    return " to ".join(map(format_percent, interval)) if interval else UNDEFINED


def _build_name_tables(statistics: Statistics) -> Iterator[Table]:
    """Yield one table with a row for each criterion, and no total. Whole sessions have their own table."""
    for whole_session in (False, True):
        if rows := [row for row in statistics.rows if row.whole_session == whole_session]:
            title = ["By criterion", _WHOLE_SESSIONS if whole_session else ""]
            yield _build_counts_table(statistics, title, rows, total=None)
            yield from (
                _build_distribution_table(statistics.by, [row], row) for row in rows if row.distributions
            )


def _build_counts_table(
    statistics: Statistics, title: TextSegments, rows: Sequence[StatisticsRow], total: StatisticsRow | None
) -> Table:
    """Build a table of `rows` and `total`. The columns Disputed and N/A are omitted if they are all 0."""
    grouping = statistics.by
    is_by_category = grouping.field is GroupingField.CATEGORY
    # Passing items normally have no category, so their row would only repeat the total.
    shown_rows = [row for row in rows if not is_by_category or row.group or row.negative]
    all_rows = [*shown_rows, total] if total else shown_rows
    columns: dict[str, list[Cell]] = {
        _format_grouping_heading(grouping): [
            ALL if row is total else _format_group_name(row, grouping) for row in all_rows
        ],
        "Count": [f"{row.count:,}" for row in all_rows],
        "Positive": [f"{row.positive:,}" for row in all_rows],
        "Negative": [f"{row.negative:,}" for row in all_rows],
    }
    if any(row.disputed for row in all_rows):
        columns["Disputed"] = [f"{row.disputed:,}" for row in all_rows]
    if any(row.not_applicable for row in all_rows):
        columns["N/A"] = [f"{row.not_applicable:,}" for row in all_rows]
    if is_by_category:
        columns["Rate"] = [format_percent(row.rate) for row in all_rows]
        columns[_INTERVAL_HEADING] = [format_interval(row.rate_interval) for row in all_rows]
    else:
        columns["Negative share"] = [format_percent(row.negative_share) for row in all_rows]
        columns[_INTERVAL_HEADING] = [format_interval(row.interval) for row in all_rows]
    if any(row.baseline for row in rows):
        columns["Difference, in points"] = [_format_difference(row) for row in all_rows]
    return Table(
        title=title,
        headings=list(columns),
        rows=list(zip(*columns.values(), strict=True)),
        notes=list(_build_notes(statistics, rows, total)),
    )


def _build_notes(
    statistics: Statistics, rows: Sequence[StatisticsRow], total: StatisticsRow | None
) -> Iterator[TextSegments]:
    grouping = statistics.by
    if statistics.baseline is not None:
        yield from (describe_difference(row, statistics.baseline) for row in rows if row.baseline)
    if total and total.failing_runs:
        yield _describe_rate(total.failing_runs, whole_session=total.whole_session)
    elif any(row.count > row.positive + row.negative for row in [*rows, *filter(None, [total])]):
        yield ["The share excludes items that are disputed, or neither positive nor negative."]
    if total and sum(row.count for row in rows) != total.count:
        if grouping.field is GroupingField.CATEGORY:
            yield ["An item with several categories counts under each."]
        else:
            yield [f"A reviewer's row counts that reviewer's own verdicts. {ALL} counts each item once."]
    if total and total.without_trace:
        hint = " List the tag under keep_tags in fbr.yaml, so that new entries keep it."
        yield [
            f"Of {NONE}, archived or with no trace that tells it: {total.without_trace:,}.",
            hint if grouping.field is GroupingField.TAG else "",
        ]


def _build_category_rate_table(rates: Sequence[CategoryRate]) -> Table:
    whole_session = rates[0].whole_session
    return Table(
        title=["By category: any criterion", _WHOLE_SESSIONS if whole_session else ""],
        headings=["Category", "Sessions" if whole_session else "Runs", "Rate", _INTERVAL_HEADING],
        rows=[
            [
                make_name_cell(rate.group),
                f"{rate.failing_runs.event_count:,}",
                format_percent(rate.failing_runs.share),
                format_interval(rate.failing_runs.interval),
            ]
            for rate in rates
        ],
        notes=[_describe_rate(rates[0].failing_runs, whole_session=whole_session)],
    )


def _describe_rate(failing_runs: Proportion, *, whole_session: bool) -> TextSegments:
    reviewed = format_count(failing_runs.sample_size, "reviewed session" if whole_session else "reviewed run")
    return [f"The rate is the share of {reviewed} with the category on a negative outcome."]


def _build_estimate_table(estimate: Estimate) -> Table:
    return Table(
        title=["Estimate: ", *describe_subject(estimate.subject)],
        headings=["Queue", "Population", "Judged", "Labelled", "Judge alone", "Pass rate", _INTERVAL_HEADING],
        rows=[
            [
                UntrustedText(estimate.queue),
                *(f"{count:,}" for count in (estimate.population, estimate.judged, estimate.labelled)),
                *map(format_percent, (estimate.judge_pass_rate, estimate.pass_rate)),
                format_interval(estimate.interval),
            ]
        ],
        notes=list(_describe_estimate(estimate)),
    )


def _describe_estimate(estimate: Estimate) -> Iterator[TextSegments]:
    if estimate.interval is None:
        yield [f"There is no estimate: {estimate.reasons['pass_rate']}."]
        return
    population = format_count(estimate.population, "session" if estimate.subject.whole_session else "run")
    scope = f"the applicable ones among all {population}" if estimate.not_applicable else f"all {population}"
    yield [f"With 95% confidence, the reviewers would pass {format_interval(estimate.interval)} of {scope}."]
    if estimate.unreviewed or estimate.disputed:
        yield [
            f"The interval allows for any outcome of the queue's {estimate.unreviewed:,} unreviewed and "
            f"{estimate.disputed:,} disputed runs: finish it for a narrower one."
            + (" `fbr review --disputed` settles the disputes." if estimate.disputed else "")
        ]
    if estimate.judge_ignored:
        yield [
            "The judge is not used, because it scored a different share of the queue than of the other runs: "
            "run it on all of them for a narrower interval."
        ]
    if estimate.widened:
        yield ["The interval is widened, because the sample has few passes, failures or errors of the judge."]


def _build_distribution_table(
    grouping: Grouping, rows: Sequence[StatisticsRow], total: StatisticsRow
) -> Table:
    (distribution,) = total.distributions
    groups: list[Sequence[Cell]] = [
        [_format_group_name(row, grouping), *_format_distribution(row.distributions[0])]
        for row in rows
        if row.distributions
    ]
    notes = []
    if distribution.bins[0].low != distribution.bins[0].high:
        notes.append(["A range ends below the start of the next."])
    if omitted_count := total.count - distribution.count:
        notes.append([f"Items omitted because they have no number, or their values tie: {omitted_count:,}."])
    return Table(
        title=["Values of ", *describe_subject(total.subject)],
        headings=[
            _format_grouping_heading(grouping),
            "Count",
            "Mean",
            "Median",
            *map(_format_bin_heading, distribution.bins),
        ],
        rows=[*groups, [ALL, *_format_distribution(distribution)]] if len(groups) > 1 else groups,
        notes=notes,
    )


def _describe_grouping(grouping: Grouping) -> TextSegments:
    return (
        ["tag ", UntrustedText(grouping.key)]
        if grouping.key
        else [_FIELD_LABELS.get(grouping.field, grouping.field.value)]
    )


def _format_grouping_heading(grouping: Grouping) -> str:
    return _FIELD_LABELS.get(grouping.field, grouping.field.value).capitalize()


def _format_group_name(row: StatisticsRow, grouping: Grouping) -> Cell:
    return (
        make_criterion_cell(row.group) if grouping.field is GroupingField.NAME else make_name_cell(row.group)
    )


def _format_difference(row: StatisticsRow) -> str:
    if row.difference is None or row.difference_interval is None:
        return UNDEFINED if row.baseline else ""
    low, high = row.difference_interval
    return f"{row.difference * 100:+z.1f} ({low * 100:+.1f} to {high * 100:+.1f})"


def _format_distribution(distribution: Distribution) -> list[str]:
    sizes = (f"{histogram_bin.value_count:,}" for histogram_bin in distribution.bins)
    return [
        f"{distribution.count:,}",
        _format_number(distribution.mean),
        _format_number(distribution.median),
        *sizes,
    ]


def _format_bin_heading(histogram_bin: Bin) -> str:
    return (
        f"={histogram_bin.low}"
        if histogram_bin.low == histogram_bin.high
        else f"{_format_number(histogram_bin.low)}+"
    )


def _format_number(value: float) -> str:
    """Format `value` with up to two decimals, or with three significant digits if it is between -1 and 1."""
    return f"{value:.3g}" if abs(value) < 1 else f"{value:,.2f}".rstrip("0").rstrip(".")
