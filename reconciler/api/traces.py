"""Selects runs, and streams their traces."""

from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.api.context import ProjectContext
from reconciler.model.errors import UsageError
from reconciler.query.listed_traces import ListedTrace
from reconciler.query.records import RecordQueryService
from reconciler.query.run_selector import RunSelector
from reconciler.query.runs import RunQueryService, TargetRun
lazy from reconciler.workspace.queues.reader import read_queues


class TraceStream(Iterator[ListedTrace]):
    """An iterator of the selected runs' traces, which are fetched in batches."""

    def __init__(self, run_service: RunQueryService, selector: RunSelector, failures: Sequence[str]) -> None:
        self.runs: Sequence[TargetRun] = run_service.find_runs(selector)
        self.count = len(self.runs)
        self.is_at_limit = self.count == selector.limit
        self.notices = sorted(run_service.notices)
        self.failures = sorted(failures)
        self._traces = run_service.fetch_traces(self.runs)

    def __next__(self) -> ListedTrace:
        return next(self._traces)

    def to_json(self) -> list[dict[str, Any]]:
        """Consume the remaining traces."""
        return [trace.to_json() for trace in self]


def create_run_service(
    context: ProjectContext, service: RecordQueryService, *, reviewer: str | None = None
) -> RunQueryService:
    """Return a service whose traces omit what the project's queues hide from `reviewer`."""
    return RunQueryService(service, reviewer=reviewer, queues=read_queues(context.config) if reviewer else ())


def stream_traces(
    context: ProjectContext, selector: RunSelector, *, may_be_invalid: bool, allow_failures: bool
) -> TraceStream:
    if selector.reviewer and not (selector.unreviewed or selector.reopens_runs or selector.queue):
        raise UsageError(
            "--reviewer needs --unreviewed, --queue, or an option that reopens runs, such as --reviewed"
        )
    reviewer = selector.reviewer or (context.default_reviewer if selector.queue else None)
    requires_entries = selector.depends_on_feedback or bool(reviewer)
    service = context.create_record_service(may_be_invalid=may_be_invalid and not requires_entries)
    traces = TraceStream(create_run_service(context, service, reviewer=reviewer), selector, service.failures)
    if not (allow_failures and traces.count):
        service.raise_if_failed()
    return traces
