"""The runs of a queue that one reviewer is assigned, which are looked up only when they are needed."""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.backends.connections import Connections
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.queues import QueuedRun, is_run_done
from reconciler.model.runs import Run, RunStatus, create_session_run
from reconciler.query.queue_runs import fetch_queued_runs
from reconciler.query.run_lookup import replace_stubs
from reconciler.query.run_selector import RunSelector
from reconciler.workspace.queues.expiry_markers import read_expired_runs
from reconciler.workspace.queues.reader import read_queue

_FIRST_BATCH_SIZE = 4


class QueueShare:
    """The runs of the queue `name` that are assigned to `reviewer`, or all if `reviewer` is None."""

    def __init__(self, connections: Connections, name: str, *, reviewer: str | None) -> None:
        self.notices: list[str] = []
        self._connections = connections
        self._reviewer = reviewer
        self._queue = queue = read_queue(connections.config, name)
        queued_runs = queue.list_assigned_runs(reviewer) if reviewer else queue.runs
        if queue.runs and not queued_runs:
            raise UsageError(
                f"{queue.file} assigns no run to `{reviewer}`: pass --reviewer with one of "
                + ", ".join(f"`{other}`" for other in queue.reviewers)
            )
        self._runs = {(run.target, run.address): run for run in queued_runs}
        self._indexes = {key: index for index, key in enumerate(self._runs)}

    def adapt_selector(self, selector: RunSelector) -> RunSelector:
        """Return `selector` with `sessions` set as the queue requires."""
        if selector.sessions and not self._queue.has_whole_sessions:
            raise UsageError(f"--sessions does not apply to {self._queue.file}, which has single runs")
        return replace(selector, sessions=self._queue.has_whole_sessions)

    def list_stubs(self, target: Target) -> list[Run]:
        return [
            Run(
                address=run.address,
                time=run.time,
                status=RunStatus.OK,
                jobs=run.jobs,
                events=run.events,
                is_stub=True,
            )
            for run in self._runs.values()
            if run.target == target.name
        ]

    def get_index(self, target: Target, run: Run) -> int:
        return self._indexes[target.name, run.address]

    def is_done(self, target: Target, run: Run, entries: Sequence[Entry]) -> bool:
        rubric = self._connections.config.rubric
        return is_run_done(self._get_queued_run(target, run), entries, rubric, reviewer=self._reviewer)

    def fetch_runs(self, target: Target, runs: Sequence[Run]) -> list[Run]:
        """Return `runs` with each stub replaced by its run, or omitted and recorded if that has expired."""
        stubs = {self._get_queued_run(target, run): run for run in runs if run.is_stub}
        if not stubs:
            return list(runs)
        backend = self._connections.get_backend(target)
        lookup = fetch_queued_runs(self._connections.config, self._queue, backend, list(stubs))
        self.notices += lookup.notices
        found_runs = {
            queued_run.address: _combine_runs(queued_run, turn_runs)
            for queued_run, turn_runs in lookup.runs.items()
        }
        return replace_stubs(runs, found_runs)

    def fetch_first_runs(self, target: Target, stubs: Sequence[Run]) -> list[Run]:
        """Look up the first of `stubs`, and those that are marked as expired. Keep the others as stubs.

        The oldest runs expire first. If the first ones are missing, all are looked up.
        """
        expired_runs = read_expired_runs(self._connections.config, self._queue)
        first_stubs = {
            run.address: run
            for index, run in enumerate(stubs)
            if index < _FIRST_BATCH_SIZE or self._get_queued_run(target, run) in expired_runs
        }
        found_runs = {run.address: run for run in self.fetch_runs(target, list(first_stubs.values()))}
        runs = [
            found_runs.get(run.address, run)
            for run in stubs
            if run.address in found_runs or run.address not in first_stubs
        ]
        return runs if found_runs else self.fetch_runs(target, runs)

    def _get_queued_run(self, target: Target, run: Run) -> QueuedRun:
        return self._runs[target.name, run.address]


def _combine_runs(queued_run: QueuedRun, turn_runs: Sequence[Run]) -> Run:
    """Return the service's runs for `queued_run` as one run that has its address and its jobs."""
    if queued_run.address.is_whole_session:
        return create_session_run(turn_runs)
    run = turn_runs[0]
    return replace(run, address=queued_run.address, jobs=run.jobs | queued_run.jobs)
