"""The feedback on a target's runs, as one reviewer may see it."""

from collections.abc import Iterable, Sequence

from reconciler.model.entries import Entry
from reconciler.model.queues import Queue, is_run_done
from reconciler.model.records import Record
from reconciler.model.rubric import Rubric
from reconciler.model.runs import Run
from reconciler.query.feedback_index import FeedbackIndex


class VisibleFeedback:
    """Hides other reviewers' feedback on a run that a queue assigns to several, until `viewer` is done."""

    def __init__(
        self,
        target_name: str,
        entries: Sequence[Entry],
        *,
        viewer: str | None,
        queues: Sequence[Queue],
        rubric: Rubric,
    ) -> None:
        self._target_name = target_name
        self._entries = FeedbackIndex(entries)
        self._viewer = viewer
        self._queues = queues
        self._rubric = rubric

    def list_entries(self, run: Run) -> list[Entry]:
        return self.filter_feedback(run, self._entries.get_for_run(run))

    def replace_entries(self, run: Run, entries: Sequence[Entry]) -> None:
        self._entries.replace_for_run(run, entries)

    def filter_feedback[T: Entry | Record](self, run: Run, feedback: Iterable[T]) -> list[T]:
        """Return the visible items of `feedback`, which is on `run`."""
        if not (hidden_reviewers := self.find_hidden_reviewers(run)):
            return list(feedback)
        return [item for item in feedback if self._is_visible(item, run, hidden_reviewers)]

    def find_hidden_reviewers(self, run: Run) -> set[str]:
        """Return the others who are assigned to `run`. The set is empty once the viewer is done with it."""
        queued_runs = (queue.find_run(self._target_name, run.address) for queue in self._queues)
        return {
            reviewer
            for queued_run in queued_runs
            if queued_run
            and self._viewer in queued_run.reviewers
            and not is_run_done(
                queued_run, self._entries.get_for_run(run), self._rubric, reviewer=self._viewer
            )
            for reviewer in queued_run.reviewers
            if reviewer != self._viewer
        }

    def _is_visible(self, item: Entry | Record, run: Run, hidden_reviewers: set[str]) -> bool:
        """Return True for the viewer's own feedback, and for records by judges and end users."""
        if isinstance(item, Entry):
            return item.identity.reviewer == self._viewer
        if item.marker:
            return item.identity.reviewer == self._viewer
        if entry := next((entry for entry in self._entries.get_for_run(run) if entry.id == item.id), None):
            return entry.identity.reviewer == self._viewer
        return item.reviewer not in hidden_reviewers
