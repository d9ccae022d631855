"""Splits the report's statistics into series: one source and one criterion each, so that no chart pools."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from reconciler.analytics.grouping import GroupingField
from reconciler.analytics.report_items import Origin
from reconciler.analytics.statistics import Statistics
from reconciler.analytics.statistics_rows import StatisticsRow, Subject
from reconciler.render.analytics.statistics import build_criterion_tables, describe_subject
from reconciler.render.common.tables import Table, TextSegments, UntrustedText, format_percent
from reconciler.render.report.charts import (
    Bar,
    Chart,
    PageState,
    build_category_chart,
    build_difference_chart,
    build_share_bar,
    build_share_chart,
    build_week_chart,
    describe_share,
    format_fragment,
)

_MAX_COMPARED_VERSIONS = 10  # Each pair has a bar.


@dataclass(frozen=True, kw_only=True)
class Series:
    """The figures of one source on one criterion."""

    key: str
    title: str
    totals: Sequence[Bar]
    charts: Mapping[GroupingField, Chart]
    comparisons: Mapping[str, Chart]  # by baseline, in natural order
    tables: Sequence[Table]

    @property
    def default_baseline(self) -> str:
        """Return the version before the last."""
        return list(self.comparisons)[-2]


def build_overview_chart(origin: Origin, by_name: Statistics) -> Chart:
    """Chart the negative share of each criterion of `origin`. A bar links to its series."""
    bars = [
        build_share_bar(
            total,
            label=_format_subject(total.subject),
            state={"view": "statistics", "series": _format_series_key(origin, total.subject)},
        )
        for total in by_name.totals
    ]
    return Chart(title=origin, subtitle=["Negative share of items, by criterion"], bars=bars)


def build_series(origin: Origin, groupings: Sequence[Statistics]) -> Iterator[Series]:
    """Yield one series for each criterion. `groupings` starts with the statistics by criterion."""
    by_name, *other_groupings = groupings
    for total in by_name.totals:
        yield _SeriesBuilder(origin, total).build_series(by_name, other_groupings)


class _SeriesBuilder:
    def __init__(self, origin: Origin, total: StatisticsRow) -> None:
        self._total = total
        self._key = _format_series_key(origin, total.subject)
        self._title = f"{origin}: {_format_subject(total.subject)}"
        self._state: PageState = {"view": "records", "source": origin, "name": total.name or ""}
        if total.whole_session:
            self._state = {**self._state, "label": "whole session"}

    def build_series(self, by_name: Statistics, groupings: Sequence[Statistics]) -> Series:
        charted = [
            statistics for statistics in groupings if any(row.group for row in self._select_rows(statistics))
        ]
        by_version = next((item for item in charted if item.by.field is GroupingField.AGENT_VERSION), None)
        return Series(
            key=self._key,
            title=self._title,
            totals=list(self._build_totals()),
            charts={statistics.by.field: self._build_chart(statistics) for statistics in charted},
            comparisons=self._build_comparisons(by_version) if by_version else {},
            tables=[
                table for statistics in groupings or [by_name] for table in self._build_tables(statistics)
            ],
        )

    def _select_rows(self, statistics: Statistics) -> list[StatisticsRow]:
        return [row for row in statistics.rows if row.subject == self._total.subject]

    def _describe_chart(self, figure: str) -> TextSegments:
        return [UntrustedText(self._title), f". {figure}"]

    def _build_totals(self) -> Iterator[Bar]:
        total, state = self._total, self._state
        yield Bar(
            value_text=format_percent(total.negative_share),
            description=describe_share(total)
            if total.negative_share is None
            else f"negative: {describe_share(total)}",
            fragment=format_fragment({**state, "sentiment": "negative"}),
        )
        yield Bar(
            value_text=f"{total.count:,}",
            description="items, each counted once",
            fragment=format_fragment(state),
        )
        for label, count in {"disputed": total.disputed, "not applicable": total.not_applicable}.items():
            if count:
                fragment = format_fragment({**state, "label": label})
                yield Bar(
                    value_text=f"{count:,}", description=f"{label}, outside the share", fragment=fragment
                )

    def _build_chart(self, statistics: Statistics) -> Chart:
        rows, state = self._select_rows(statistics), self._state
        match statistics.by.field:
            case GroupingField.CATEGORY:
                unit = "sessions" if self._total.whole_session else "runs"
                subtitle = self._describe_chart(f"Share of reviewed {unit} that fail with the category.")
                # A criterion's categories may be stored on the overall entry, so the link omits `name`.
                source_state = {key: value for key, value in state.items() if key != "name"}
                return build_category_chart(rows, subtitle=subtitle, state=source_state)
            case GroupingField.WEEK:
                subtitle = self._describe_chart("Negative share of items, by the week of the trace.")
                return build_week_chart(rows, subtitle=subtitle, state=state)
            case GroupingField.REVIEWER:
                subtitle = self._describe_chart("Negative share of each reviewer's own verdicts.")
                return build_share_chart(
                    rows, title="By reviewer", subtitle=subtitle, state=state, filter_key="reviewer"
                )
            case _:
                subtitle = self._describe_chart("Negative share of items.")
                last_first = sorted(rows, key=lambda row: row.group is None, reverse=True)[
                    ::-1
                ]  # (none) stays last
                return build_share_chart(
                    last_first, title="By agent version", subtitle=subtitle, state=state, filter_key="version"
                )

    def _build_comparisons(self, by_version: Statistics) -> dict[str, Chart]:
        versions = [
            row.group for row in self._select_rows(by_version) if row.group and row.negative_share is not None
        ]
        versions = versions[-_MAX_COMPARED_VERSIONS:]
        if len(versions) < 2:
            return {}
        subtitle = self._describe_chart("Difference in the negative share from the baseline.")
        compared = replace(
            by_version, rows=[row for row in self._select_rows(by_version) if row.group in versions]
        )
        return {
            baseline: build_difference_chart(
                compared.compare_with_baseline(baseline).rows, baseline, subtitle=subtitle, state=self._state
            )
            for baseline in versions
        }

    def _build_tables(self, statistics: Statistics) -> Iterator[Table]:
        total = next(total for total in statistics.totals if total.subject == self._total.subject)
        return build_criterion_tables(statistics, total)


def _format_subject(subject: Subject) -> str:
    return "".join(map(str, describe_subject(subject)))


def _format_series_key(origin: Origin, subject: Subject) -> str:
    return f"{origin.name.lower()}{'-sessions' if subject.whole_session else ''}:{subject.name or ''}"
