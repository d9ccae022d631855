"""The progress of a queue, derived from the entries."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.model.entries import Entry
from reconciler.model.outcomes import compute_outcomes
from reconciler.model.queues import Queue, QueuedRun, is_run_done, list_done_reviewers
from reconciler.model.rubric import Rubric


@dataclass(frozen=True, kw_only=True)
class ReviewerProgress:
    """One reviewer's share of a queue. An unassigned run is part of the share of whoever is done with it."""

    reviewer: str | None  # None for entries without a reviewer
    assigned_count: int
    done_count: int
    expired_count: int  # not done, and no longer in the service

    @property
    def open_count(self) -> int:
        return self.assigned_count - self.done_count - self.expired_count

    def to_json(self) -> dict[str, Any]:
        return {
            "reviewer": self.reviewer,
            "assigned": self.assigned_count,
            "done": self.done_count,
            "expired": self.expired_count,
            "open": self.open_count,
        }


@dataclass(frozen=True, kw_only=True)
class QueueStatus:
    """The progress of a queue. Each run is done, expired or open."""

    name: str
    run_count: int
    done_count: int
    expired_count: int
    disputed_count: int  # the runs that have a disputed item
    reviewers: Sequence[ReviewerProgress]
    notices: Sequence[str] = ()

    @property
    def open_count(self) -> int:
        return self.run_count - self.done_count - self.expired_count

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "runs": self.run_count,
            "done": self.done_count,
            "expired": self.expired_count,
            "open": self.open_count,
            "disputed": self.disputed_count,
            "reviewers": [progress.to_json() for progress in self.reviewers],
        }


def compute_queue_status(
    queue: Queue,
    entries_by_target: Mapping[str, Iterable[Entry]],
    rubric: Rubric,
    *,
    expired_runs: Container[QueuedRun],
) -> QueueStatus:
    assigned, done, expired = Counter[str | None](), Counter[str | None](), Counter[str | None]()
    done_count = expired_count = disputed_count = 0
    for run, entries in queue.group_entries(entries_by_target).items():
        done_reviewers = list_done_reviewers(entries, rubric)
        reviewers = {*run.reviewers} or done_reviewers
        assigned.update(reviewers)
        done.update(reviewers & done_reviewers)
        if is_run_done(run, entries, rubric):
            done_count += 1
        elif run in expired_runs:
            expired_count += 1
            expired.update(reviewers - done_reviewers)
        disputed_count += any(outcome.is_disputed for outcome in compute_outcomes(entries))
    return QueueStatus(
        name=queue.name,
        run_count=len(queue.runs),
        done_count=done_count,
        expired_count=expired_count,
        disputed_count=disputed_count,
        reviewers=[
            ReviewerProgress(
                reviewer=name,
                assigned_count=assigned[name],
                done_count=done[name],
                expired_count=expired[name],
            )
            for name in sorted(assigned, key=lambda name: name or "")
        ],
    )
