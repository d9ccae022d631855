"""The state of a review session: the current index, the unsaved input, and the undo history."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from reconciler.authoring.review.disputes import Dispute
from reconciler.authoring.review.merging import Review, merge_entries
from reconciler.authoring.review.prefetch import TraceQueue
from reconciler.authoring.review.queue_progress import QueueProgress
from reconciler.authoring.review.store import StoredWrite
from reconciler.authoring.review.tasks import ReviewTask, list_missing_criteria
from reconciler.authoring.review.writer import ReviewWriter
from reconciler.model.addresses import Identity
from reconciler.model.content import Value, are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.rubric import Criterion, Rubric
from reconciler.query.listed_traces import ListedTrace
from reconciler.query.runs import RunQueryService, TargetRun
from reconciler.workspace.feedback.rules import format_value_error
from reconciler.workspace.spreadsheets import cells


class _UndoEntry(NamedTuple):
    """One save, with the state that it replaced."""

    task_index: int
    write: StoredWrite
    previous_entries: Sequence[Entry]
    previous_review: Review | None


class ReviewSession:
    """One run of `fbr review`. An `index` equal to `trace_count` is the end screen."""

    def __init__(
        self,
        writer: ReviewWriter,
        tasks: Sequence[ReviewTask],
        run_service: RunQueryService,
        *,
        failures: Sequence[str],
        queue_progress: QueueProgress | None,
    ) -> None:
        self.reviewer = writer.reviewer
        self.failures = failures
        self.index = 0
        self.trace_count = len(tasks)
        self.settles_disputes = any(task.dispute for task in tasks)
        self.saved_reviews: dict[int, Review] = {}  # those that this session changed, by index
        self._writer = writer
        self._store = writer.store
        self._tasks = tasks
        self._run_service = run_service
        self._queue = TraceQueue(run_service, [task.target_run for task in tasks])
        self._queue_progress = queue_progress
        self._entries = {index: task.entries for index, task in enumerate(tasks)}
        self._edited_reviews: dict[int, Review] = {}
        self._undo_stack: list[_UndoEntry] = []
        self._overlap_indexes: set[int] = set()
        self._last_step = 1
        self._used_categories = self._store.count_categories()

    # The session

    @property
    def rubric(self) -> Rubric:
        return self._writer.rubric

    @property
    def categories(self) -> dict[str, str | None]:
        """Return the rubric's offered categories, or else those in use, with their definitions."""
        if self.rubric.categories is not None:
            return self.rubric.offered_categories
        return {name: None for name, _ in self._used_categories.most_common()}

    @property
    def notices(self) -> list[str]:
        return sorted(self._run_service.notices)

    @property
    def queue_progress(self) -> str | None:
        """Return the reviewer's progress through the queue, or None if no queue was selected."""
        return str(self._queue_progress) if self._queue_progress else None

    @property
    def is_at_end(self) -> bool:
        return self.index == self.trace_count

    @property
    def unsaved_indexes(self) -> list[int]:
        """Return the indexes of the traces whose review differs from the one in the files."""
        edited = self._edited_reviews.items()
        return sorted(index for index, review in edited if review != self._get_stored_review(index))

    @property
    def written_entry_count(self) -> int:
        """Return the number of entries that this session has added or changed."""
        written = {
            change.new.identity
            for undo_entry in self._undo_stack
            for change in undo_entry.write.changes
            if change.new
        }
        return sum(
            entry.identity in written for index in self.saved_reviews for entry in self._entries[index]
        )

    def list_missing_criteria(self, index: int) -> list[str]:
        """Return the offered criteria for which the judged trace at `index` has no value in the files."""
        if self._tasks[index].dispute:
            return []
        run_entries = self._store.get_entries(self._tasks[index].target_run)
        return list_missing_criteria(run_entries, self.rubric, reviewer=self.reviewer)

    def move_index(self, step: int) -> None:
        self._last_step = step or self._last_step
        self.index = min(max(self.index + step, 0), self.trace_count)

    def skip_expired_trace(self) -> None:
        """Move on in the direction of the last move, or forward from the first trace."""
        self.move_index(self._last_step if self.index else 1)

    # The current trace

    def fetch_trace(self) -> Future[ListedTrace | None]:
        """Return a future for the current trace, and prefetch the next ones. None is an expired trace."""
        return self._queue.fetch_trace(self.index)

    @property
    def dispute(self) -> Dispute | None:
        return None if self.is_at_end else self._tasks[self.index].dispute

    @property
    def criteria(self) -> Mapping[str, Criterion]:
        """Return the criteria that the current review can have a value for."""
        if not (dispute := self.dispute):
            return self.rubric.offered_criteria | {
                name: self.rubric.get_criterion(name) for name in self._get_stored_review(self.index).values
            }
        name = dispute.item.name
        return {name: self.rubric.get_criterion(name)} if name and dispute.is_about_value else {}

    @property
    def entries(self) -> Sequence[Entry]:
        """Return the entries that store the current review."""
        return self._entries.get(self.index, ())

    @property
    def review(self) -> Review:
        """Return the review of the current trace, whether or not it is saved."""
        return self._edited_reviews.get(self.index) or self._get_stored_review(self.index)

    @review.setter
    def review(self, review: Review) -> None:
        self._edited_reviews[self.index] = review

    @property
    def displayed_identities(self) -> set[Identity]:
        """Return the identities of the entries, past or present, that `review` and `dispute` represent."""
        entries = [
            *self.entries,
            *(verdict.entry for verdict in (self.dispute.verdicts if self.dispute else ())),
        ]
        for undo_entry in self._undo_stack:
            if undo_entry.task_index == self.index:
                entries += undo_entry.previous_entries
        return {entry.identity for entry in entries}

    def set_value(self, name: str, value: Value | None) -> None:
        """Set the value of the criterion `name` in the current review. A `value` of None clears it."""
        review = self.review
        values = {other: review.values[other] for other in review.values if other != name}
        # In a dispute the sentiment is the criterion's, and was stated for the old value.
        sentiment = None if self.dispute else review.sentiment
        self.review = replace(
            review, values=values if value is None else values | {name: value}, sentiment=sentiment
        )

    def add_category(self, name: str, description: str | None = None) -> None:
        """Select the category `name` in the current review. Add it to the rubric if it is new."""
        name = " ".join(name.split())
        known_names = self._used_categories if self.rubric.categories is None else self.rubric.categories
        if name not in known_names:
            name = next((known for known in known_names if known.casefold() == name.casefold()), name)
        if name in self.rubric.hidden_categories:
            raise UsageError(f"the category `{name}` is hidden: remove its `hidden: true` from fbr.yaml")
        if name not in known_names:
            self._store.add_category(name, description)
        self.review = replace(self.review, categories=self.review.categories | {name})

    @staticmethod
    def parse_field(field: str, text: str) -> Any:
        """Parse `text` for the `field` comment, expected or metadata. Raise ValueError if it is invalid."""
        if field == "expected":
            return cells.parse_expected(text, is_typed=False)
        return cells.parse_metadata(text) if field == "metadata" else text

    @staticmethod
    def parse_criterion_value(name: str, criterion: Criterion, text: str) -> Value:
        """Parse `text` as a value of `criterion`. Raise ValueError if the rubric does not allow it."""
        value = cells.parse_value(text, criterion)
        if not criterion.is_allowed_value(value):
            raise ValueError(format_value_error(name, criterion, value))
        return value

    # Saving

    def save_review(self, trace: ListedTrace) -> None:
        """Write the current review, and advance only if the write succeeds. A new verdict ends a draft."""
        review, stored_review = self.review, self._get_stored_review(self.index)
        if review.has_verdict and not are_values_equal(_get_verdict(review), _get_verdict(stored_review)):
            review = replace(review, draft=False)
        self._write_review(trace, review)

    def check_can_save_draft(self) -> None:
        """Raise UsageError if the current review is no note, and so cannot be saved as a draft."""
        if self.dispute:
            raise UsageError("a final verdict cannot be a draft")
        if self.review.has_verdict and not self.review.draft:
            raise UsageError("this review has a verdict, so it cannot be a draft")

    def save_draft(self, trace: ListedTrace) -> None:
        """Write the current review, which has no verdict, with `draft: true`, and advance."""
        self.check_can_save_draft()
        self._write_review(trace, replace(self.review, draft=True))

    def undo_save(self) -> bool:
        """Revert the last save and go to its trace. Return False if there is nothing to undo."""
        if not self._undo_stack:
            return False
        index, write, previous_entries, previous_review = self._undo_stack[-1]
        self._store.revert_write(write)
        self._undo_stack.pop()
        self.index = index
        self._set_entries(write.target_run, previous_entries)
        undone_review = self.saved_reviews.pop(index)
        if previous_review:
            self.saved_reviews[index] = previous_review
        if not previous_entries:  # Undoing a wrong key press preserves the comment.
            self.review = replace(undone_review, sentiment=None, draft=False)
        return True

    def _write_review(self, trace: ListedTrace, review: Review) -> None:
        target_run, entries = self._tasks[self.index].target_run, self.entries
        write = self._writer.write_review(target_run, trace, review, entries=entries, dispute=self.dispute)
        if write.changes:
            self._undo_stack.append(
                _UndoEntry(self.index, write, entries, self.saved_reviews.get(self.index))
            )
            self.saved_reviews[self.index] = review
        if trace.hides_verdicts:
            self._overlap_indexes.add(self.index)
        self._set_entries(target_run, write.entries)
        self.move_index(1)

    def _set_entries(self, target_run: TargetRun, entries: Sequence[Entry]) -> None:
        """Record that `entries` now store the current review."""
        self._entries[self.index] = entries
        self._edited_reviews.pop(self.index, None)
        run_entries = self._store.get_entries(target_run)
        if self._queue_progress:
            self._queue_progress.update_run(target_run, run_entries)
        if (
            self.index in self._overlap_indexes
        ):  # The next fetch reveals others' verdicts, or hides them again.
            self._run_service.replace_entries(target_run, run_entries)
            self._queue.discard_trace(self.index)

    def _get_stored_review(self, index: int) -> Review:
        if not (entries := self._entries.get(index)):
            return Review()
        if self._tasks[index].dispute:
            return self.saved_reviews[index]
        return merge_entries(entries, run_address=self._tasks[index].target_run.run.address)


def _get_verdict(review: Review) -> list[Any]:
    return [review.sentiment, dict(review.values), review.expected]
