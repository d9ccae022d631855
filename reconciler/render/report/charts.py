"""Lays out rows of statistics as charts. It scales their figures for drawing, and computes no new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from reconciler.analytics.intervals import Interval
from reconciler.analytics.statistics_rows import StatisticsRow
from reconciler.render.analytics.statistics import describe_difference, format_interval
from reconciler.render.common.lines import format_count
from reconciler.render.common.tables import NONE, TextSegments, format_percent

_AXIS_LIMITS = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)

type PageState = Mapping[str, str]  # the parameters of the page's URL fragment


class Extent(NamedTuple):
    """The start and length of a bar, and the ends of its interval, as fractions of the axis."""

    start: float
    length: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Bar:
    """One figure, with the URL fragment that a click on it opens."""

    label: str = ""
    value_text: str
    description: str
    fragment: str
    extent: Extent | None = None
    style: str = ""
    indexes_by_order: Mapping[str, int] = field(default_factory=dict)
    follows_gap: bool = False  # the previous week has no bar


@dataclass(frozen=True, kw_only=True)
class Chart:
    """Bars on one axis. `subtitle` says what they count, and `origin` is the axis fraction of zero."""

    title: str
    subtitle: TextSegments
    bars: Sequence[Bar]
    axis_labels: Sequence[str] = ("0%", "50%", "100%")
    origin: float = 0
    notes: Sequence[TextSegments] = ()


def format_fragment(state: PageState) -> str:
    return f"#{urlencode(state)}"


def describe_share(row: StatisticsRow) -> str:
    if row.negative_share is None:
        return f"{format_count(row.count, 'item')}, none positive or negative"
    return f"{row.negative:,} of {row.negative_proportion.sample_size:,} ({format_interval(row.interval)})"


def build_share_bar(row: StatisticsRow, *, label: str, state: PageState, limit: float = 1) -> Bar:
    return Bar(
        label=label,
        value_text=format_percent(row.negative_share),
        description=describe_share(row),
        fragment=format_fragment(state),
        extent=_scale_figure(row.negative_share, row.interval, low=0, high=limit),
    )


def build_share_chart(
    rows: Sequence[StatisticsRow], *, title: str, subtitle: TextSegments, state: PageState, filter_key: str
) -> Chart:
    bars = [
        build_share_bar(row, label=row.group or NONE, state={**state, filter_key: row.group or ""})
        for row in rows
    ]
    return Chart(title=title, subtitle=subtitle, bars=_index_bars(bars, rows))


def build_category_chart(rows: Sequence[StatisticsRow], *, subtitle: TextSegments, state: PageState) -> Chart:
    """Chart each category's rate. The failures that have no category are listed, and do not set the scale."""
    rows = [row for row in rows if row.group or row.rate]
    limit = _choose_axis_limit([row.rate_interval for row in rows if row.group])
    bars = [
        Bar(
            label=row.group or NONE,
            value_text=format_percent(row.rate),
            description=_describe_rate(row),
            fragment=format_fragment({**state, "sentiment": "negative", "category": row.group or ""}),
            extent=_scale_figure(row.rate, row.rate_interval, low=0, high=limit) if row.group else None,
        )
        for row in rows
    ]
    return Chart(
        title="What fails most",
        subtitle=subtitle,
        bars=_index_bars(bars, rows),
        axis_labels=["0%", f"{limit:.0%}"],
    )


def build_week_chart(rows: Sequence[StatisticsRow], *, subtitle: TextSegments, state: PageState) -> Chart:
    limit = _choose_axis_limit([row.interval for row in rows if row.group])
    weeks = {row.group for row in rows}
    bars: list[Bar] = []
    unknown_note = ""
    for row in rows:
        if row.group is None:
            unknown_note = f" Items omitted because their trace's time is unknown: {row.count:,}."
            continue
        bar = build_share_bar(row, label=row.group, state={**state, "week": row.group}, limit=limit)
        bars.append(replace(bar, follows_gap=bool(bars) and _get_previous_week(row.group) not in weeks))
    note = f"From {bars[0].label} to {bars[-1].label}, on a scale of 0% to {limit:.0%}.{unknown_note}"
    return Chart(title="Trend by week", subtitle=subtitle, bars=bars, notes=[[note]])


def build_difference_chart(
    rows: Sequence[StatisticsRow], baseline: str, *, subtitle: TextSegments, state: PageState
) -> Chart:
    """Chart the difference of each of `rows` from `baseline`. A sentence interprets the last row's."""
    rows = [row for row in rows if row.baseline]
    limit = _choose_axis_limit([row.difference_interval for row in rows])
    return Chart(
        title="Comparison of versions",
        subtitle=subtitle,
        bars=[_build_difference_bar(row, state=state, limit=limit) for row in reversed(rows)],
        axis_labels=[f"{-limit * 100:.0f}, better", "0", f"{limit * 100:+.0f}, worse"],
        origin=0.5,
        notes=[describe_difference(rows[-1], baseline)],
    )


def _build_difference_bar(row: StatisticsRow, *, state: PageState, limit: float) -> Bar:
    label = row.group or NONE
    fragment = format_fragment({**state, "version": label})
    assert row.difference is not None
    assert row.difference_interval
    low, high = row.difference_interval
    style = "worse" if row.is_regression else "better" if high < 0 else "inconclusive"
    return Bar(
        label=label,
        value_text=f"{row.difference * 100:+z.1f}",
        description=f"points ({low * 100:+.1f} to {high * 100:+.1f}), {style}",
        fragment=fragment,
        extent=_scale_figure(row.difference, row.difference_interval, low=-limit, high=limit),
        style=style,
    )


def _describe_rate(row: StatisticsRow) -> str:
    assert row.failing_runs
    counts = f"{row.failing_runs.event_count:,} of {row.failing_runs.sample_size:,}"
    return f"{counts} ({format_interval(row.rate_interval)})"


def _choose_axis_limit(intervals: Sequence[Interval | None]) -> float:
    largest_bound = max((abs(bound) for interval in intervals for bound in interval or ()), default=1)
    return next((limit for limit in _AXIS_LIMITS if limit >= largest_bound), 1)


def _scale_figure(
    value: float | None, interval: Interval | None, *, low: float, high: float
) -> Extent | None:
    """Return the extent of a bar from zero to `value`, on an axis from `low` to `high`."""
    if value is None or interval is None:
        return None
    start, end, *bounds = ((number - low) / (high - low) for number in (*sorted((0, value)), *interval))
    return Extent(start, end - start, *bounds)


def _index_bars(bars: Sequence[Bar], rows: Sequence[StatisticsRow]) -> list[Bar]:
    """Give each bar its index in each of the page's sort orders. The row that has no group is always last."""
    figures_by_order: dict[str, list[float]] = {
        "default": [0 for _ in rows],
        "share": [(row.rate if row.failing_runs else row.negative_share) or 0 for row in rows],
        "count": [row.negative for row in rows],
    }
    indexes: list[dict[str, int]] = [{} for _ in rows]
    for order, figures in figures_by_order.items():
        keys = [(row.group is None, -figure) for row, figure in zip(rows, figures, strict=True)]
        for sorted_index, row_index in enumerate(sorted(range(len(rows)), key=keys.__getitem__)):
            indexes[row_index][order] = sorted_index
    return [replace(bar, indexes_by_order=index) for bar, index in zip(bars, indexes, strict=True)]


def _get_previous_week(week: str) -> str:
    return f"{date.fromisoformat(week) - timedelta(weeks=1):%G-W%V}"
