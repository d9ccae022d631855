"""Applies `--negative` and `--feedback` to the runs of one target."""

from collections.abc import Iterable, Sequence

from reconciler.model.addresses import Address
from reconciler.model.config import Target
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry
from reconciler.model.runs import Run
from reconciler.query.feedback_conditions import Verdict, is_negative_verdict, iterate_verdicts
from reconciler.query.feedback_index import FeedbackIndex
from reconciler.query.record_filters import Filters
from reconciler.query.records import RecordQueryService
from reconciler.query.run_selector import RunSelector
from reconciler.query.run_traces import fetch_run_records
from reconciler.query.sync_status import ListedRecord
from reconciler.query.visible_feedback import VisibleFeedback


class FeedbackFilter:
    """The conditions of one selection on entries and records. Without any, every run matches."""

    def __init__(
        self, service: RecordQueryService, target: Target, selector: RunSelector, feedback: VisibleFeedback
    ) -> None:
        self.unseen_names = {comparison.name for comparison in selector.comparisons}
        self._service = service
        self._target = target
        self._backend = service.connections.get_backend(target)
        self._selector = selector
        self._feedback = feedback
        self._conditions = [comparison.matches_verdict for comparison in selector.comparisons]
        self._conditions += [is_negative_verdict] if selector.negative else []
        self._records: FeedbackIndex[ListedRecord] | None = None  # None if each run has its own

    def fetch_records(self, runs: Sequence[Run]) -> None:
        """Prepare `matches_runs` for `runs`."""
        if self._conditions:
            records = fetch_run_records(self._backend, runs)
            self._records = FeedbackIndex(
                self._service.classify_records(self._target, records, related=records)
            )

    def find_candidate_addresses(self) -> list[Address] | None:
        """Prepare `matches_runs` for any run. Return an address on each possible match, if known."""
        selector = self._selector
        if not self._conditions or (self._backend.spec.runs_include_records and not selector.sessions):
            return None
        if selector.negative:
            filters = Filters(sentiment=None if selector.comparisons else NEGATIVE)
        else:
            filters = Filters(names=frozenset(comparison.name for comparison in selector.comparisons))
        records = self._service.list_target_records(self._target, filters)
        self._records = FeedbackIndex(records)
        verdicts = self._list_verdicts(self._service.entries.get(self._target.name, ()), records)
        matches = min((list(filter(condition, verdicts)) for condition in self._conditions), key=len)
        return [verdict.address for verdict in matches]

    def matches_runs(self, runs: Iterable[Run]) -> bool:
        """Return True if each condition is met by a visible verdict on one of `runs`."""
        if not self._conditions:
            return True
        verdicts = [
            verdict
            for run in runs
            for verdict in self._list_verdicts(self._feedback.list_entries(run), self._list_records(run))
        ]
        return all(any(map(condition, verdicts)) for condition in self._conditions)

    def _list_records(self, run: Run) -> list[ListedRecord]:
        records = run.records or ()
        index = self._records or FeedbackIndex(
            self._service.classify_records(self._target, records, related=records) if records else ()
        )
        return self._feedback.filter_feedback(run, index.get_for_run(run))

    def _list_verdicts(self, entries: Sequence[Entry], records: Sequence[ListedRecord]) -> list[Verdict]:
        score_key = self._backend.spec.score_key
        verdicts = list(iterate_verdicts(entries, records, source=self._selector.source, score_key=score_key))
        self.unseen_names.difference_update(verdict.name for verdict in verdicts)
        return verdicts
