"""Counts a reviewer's progress through their share of a queue during a review session."""

from collections.abc import Mapping, Sequence

from reconciler.model.entries import Entry
from reconciler.model.queues import Queue, is_run_done
from reconciler.model.rubric import Rubric
from reconciler.query.runs import TargetRun


class QueueProgress:
    """The runs of `queue` that are assigned to `reviewer`, and whether each is done."""

    def __init__(
        self, queue: Queue, entries: Mapping[str, Sequence[Entry]], rubric: Rubric, *, reviewer: str
    ) -> None:
        self._queue = queue
        self._rubric = rubric
        self._reviewer = reviewer
        entries_by_run = queue.group_entries(entries)
        self._is_done = {
            run: is_run_done(run, entries_by_run[run], rubric, reviewer=reviewer)
            for run in queue.list_assigned_runs(reviewer)
        }

    def update_run(self, target_run: TargetRun, run_entries: Sequence[Entry]) -> None:
        run = self._queue.find_run(target_run.target.name, target_run.run.address)
        if run in self._is_done:
            self._is_done[run] = is_run_done(run, run_entries, self._rubric, reviewer=self._reviewer)

    def __str__(self) -> str:
        return f"{self._queue.name}: {sum(self._is_done.values()):,} of {len(self._is_done):,} done"
