"""Divides the selected runs into the tasks of a review session: one for each screen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reconciler.authoring.review.disputes import Dispute, list_disputes
from reconciler.authoring.review.merging import group_review_entries
from reconciler.authoring.review.store import EntryStore
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric
from reconciler.query.run_selector import RunSelector
from reconciler.query.runs import TargetRun


@dataclass(frozen=True, kw_only=True)
class ReviewTask:
    """One review of a run, or one disputed item."""

    target_run: TargetRun
    entries: Sequence[Entry] = ()  # those that store the review when the session starts
    dispute: Dispute | None = None


def list_tasks(
    runs: Sequence[TargetRun], selector: RunSelector, store: EntryStore, *, reviewer: str, partial: bool
) -> Iterator[ReviewTask]:
    """Yield the tasks of `runs`. A reopened run has one for each of the reviewer's spans and keys."""
    rubric = store.files.config.rubric
    for target_run in runs:
        run_entries, run_address = store.get_entries(target_run), target_run.run.address
        if selector.disputed:
            for dispute in list_disputes(run_entries, run_address=run_address):
                yield ReviewTask(target_run=target_run, dispute=dispute)
            continue
        groups = group_review_entries(run_entries, reviewer=reviewer, rubric=rubric, run_address=run_address)
        if partial:
            groups = groups[:1] if list_missing_criteria(run_entries, rubric, reviewer=reviewer) else []
        elif not selector.reopens_runs:  # The review may be a draft, or lack a required criterion.
            groups = groups[:1] or [[]]
        else:
            groups = [group for group in groups if _matches_selector(group, selector)] or groups or [[]]
        yield from (ReviewTask(target_run=target_run, entries=group) for group in groups)


def list_missing_criteria(run_entries: Sequence[Entry], rubric: Rubric, *, reviewer: str) -> list[str]:
    """Return the offered criteria without a verdict by `reviewer`, if `reviewer` has judged the run."""
    verdicts = [entry for entry in run_entries if entry.identity.reviewer == reviewer and not entry.draft]
    judged_names = {entry.identity.name for entry in verdicts if not entry.content.is_expectation}
    return [name for name in rubric.offered_criteria if name not in judged_names] if verdicts else []


def _matches_selector(entries: Sequence[Entry], selector: RunSelector) -> bool:
    categories = {name for entry in entries for name in entry.content.categories}
    has_category = not selector.categories or not selector.categories.isdisjoint(categories)
    return has_category and (not selector.drafts or any(entry.draft for entry in entries))
