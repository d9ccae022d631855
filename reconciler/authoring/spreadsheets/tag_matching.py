"""Finds each row's run by a tag, for label files that have their own IDs."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from reconciler.backends.base import Backend
from reconciler.backends.connections import Connections
from reconciler.model.config import Target
from reconciler.model.errors import UsageError
from reconciler.model.runs import Run, RunQuery
from reconciler.query.records import RecordQueryService
from reconciler.query.runs import RunQueryService, TargetRun
from reconciler.workspace.spreadsheets.cells import parse_id
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.reader import is_blank
from reconciler.workspace.spreadsheets.rows import Row
from reconciler.workspace.spreadsheets.workbook_cells import InvalidCell

MAX_FILTERED_LISTINGS = 100  # For more tag values than this, one unfiltered listing is used.
_MAX_RUNS_IN_MESSAGE = 3
_MATCH_ARGUMENT = re.compile(r"tag:([^=]+)=(.+)")
_TRACE = ColumnMapping("trace")


class TagMatcher:
    """Matches rows to runs. The column `heading` has the tag values, and is read as the `trace` column."""

    def __init__(self, argument: str, connections: Connections) -> None:
        match = _MATCH_ARGUMENT.fullmatch(argument)
        if match is None:
            raise UsageError(f"--match must be tag:KEY=COLUMN, not `{argument}`")
        self._key, self.heading = match.groups()
        self._connections = connections

    def match_rows(self, rows: Sequence[Row], notices: list[str]) -> list[tuple[Target, Row]]:
        """Return each row with its `run` and that run's target. Without one, its tag cell is invalid."""
        tag_values = set()
        for row in rows:
            with suppress(ValueError):
                tag_values.add(self._parse_tag_value(row))
        service = RecordQueryService(self._connections, {})
        results = service.query_targets(lambda target: self._find_runs(service, target, tag_values))
        service.raise_if_failed()
        notices += service.notices
        runs_by_value: dict[str, list[TargetRun]] = defaultdict(list)
        for target, runs in results:
            for run in runs:
                runs_by_value[run.tags[self._key]].append(TargetRun(target, run))
        return [self._match_row(row, runs_by_value) for row in rows]

    def _parse_tag_value(self, row: Row) -> str:
        cell = row.cells.get(_TRACE)
        if row.is_excluded or is_blank(cell):
            raise ValueError(f"the row has no value for the tag `{self._key}`")
        return parse_id(cell, is_typed=row.header.is_typed)

    def _match_row(self, row: Row, runs_by_value: dict[str, list[TargetRun]]) -> tuple[Target, Row]:
        try:
            tag_value = self._parse_tag_value(row)
        except ValueError as error:
            reason = str(error)
        else:
            matches = runs_by_value.get(tag_value, [])
            if len(matches) == 1:
                return matches[0].target, replace(row, run=matches[0].run)
            reason = _format_match_error(matches, tag=f"{self._key}={tag_value}")
        return self._connections.targets[0], replace(row, cells={**row.cells, _TRACE: InvalidCell(reason)})

    def _find_runs(self, service: RecordQueryService, target: Target, values: Collection[str]) -> list[Run]:
        """Return the runs whose tag is in `values`, each with the address and the version for its entries."""
        backend = self._connections.get_backend(target)
        runs = self._list_filtered_runs(backend, sorted(values))
        if runs is None:
            backend.runtime.progress.start_task("Listing traces")
            runs = (run for run in backend.list_runs(RunQuery()) if run.tags.get(self._key) in values)
        if not (backend.spec.assigns_root_span or backend.spec.stores_version_in_spans):
            return [replace(run, trace=None, records=None) for run in runs]
        target_runs = [TargetRun(target, replace(run, records=())) for run in runs]
        return [
            replace(trace.run, address=trace.verdict_address, agent_version=trace.agent_version, trace=None)
            for trace in RunQueryService(service).fetch_traces(target_runs)
        ]

    def _list_filtered_runs(self, backend: Backend, values: Sequence[str]) -> Iterable[Run] | None:
        """Send one filtered listing per value. Return None if one unfiltered listing is cheaper."""
        if len(values) > MAX_FILTERED_LISTINGS:
            return None
        runs: list[Run] = []
        for batch in (values[:1], values[1:]):  # The first value tests whether the service filters by tag.
            for value_runs in backend.map_concurrently(
                "Finding runs", partial(self._list_tagged_runs, backend), batch
            ):
                if value_runs is None:
                    return None
                runs += value_runs
        return runs

    def _list_tagged_runs(self, backend: Backend, value: str) -> list[Run] | None:
        """Return the runs whose tag is `value`, or None as soon as the service returns another run."""
        query = RunQuery(tags={self._key: value})
        runs = []
        for run in backend.list_runs(query):
            if not query.matches_run(run):
                return None
            runs.append(run)
        return runs


def _format_match_error(matches: Sequence[TargetRun], *, tag: str) -> str:
    if not matches:
        return f"no run has the tag `{tag}`"
    addresses = ", ".join(str(match.run.address) for match in matches[:_MAX_RUNS_IN_MESSAGE])
    ellipsis = ", …" if len(matches) > _MAX_RUNS_IN_MESSAGE else ""
    return f"{len(matches):,} runs have the tag `{tag}`, but it must identify one: {addresses}{ellipsis}"
