"""Review queues, and the rule for when a reviewer is done with a run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from reconciler.model.addresses import Address
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric

# The selection options that depend only on the runs. Any other option may depend on feedback.
_RUN_FILTER_OPTIONS = {"session", "agent_version", "tags", "errored", "search", "sessions"}
_PERIOD_OPTIONS = {"since", "after", "before"}
_COUNT_OPTIONS = {"sample", "seed", "limit"}

type _RunKey = tuple[str, Address]  # a target's name, and an address without a span


@dataclass(frozen=True, slots=True, kw_only=True)
class QueuedRun:
    """A run or a whole session in a queue. If `reviewers` is empty, any one reviewer completes it."""

    target: str
    address: Address
    time: datetime | None = None
    reviewers: tuple[str, ...] = ()
    jobs: frozenset[str] = frozenset()  # as in `Run`
    events: frozenset[str] = frozenset()

    def list_addresses(self) -> list[Address]:
        """Return each address, without a span, that feedback on this run can have."""
        job_addresses = [Address(job=job) for job in self.jobs]
        event_addresses = [Address(session=self.address.session, event=event) for event in self.events]
        return [self.address, *job_addresses, *event_addresses]


@dataclass(frozen=True, kw_only=True)
class Population:
    """The runs that matched a queue's filters. Their times are in [`after`, `before`), if they have any."""

    size: int
    after: datetime | None = None
    before: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Queue:
    """A fixed list of runs, newest first, with their reviewers and the selection that chose them."""

    name: str
    file: str  # relative to the project
    targets: tuple[str, ...]  # the names of the targets that were listed
    selection: Mapping[str, Any]  # `RunSelectorOptions`, as JSON values
    population: Population | None  # None in a file that was written by hand
    runs: Sequence[QueuedRun]

    @cached_property
    def reviewers(self) -> list[str]:
        return sorted({reviewer for run in self.runs for reviewer in run.reviewers})

    @property
    def has_whole_sessions(self) -> bool:
        return any(run.address.is_whole_session for run in self.runs)

    @property
    def population_selection(self) -> dict[str, Any]:
        """Return the `RunSelectorOptions` that list the whole population again, whatever the clock says."""
        excluded_options = _PERIOD_OPTIONS | _COUNT_OPTIONS
        filters = {name: value for name, value in self.selection.items() if name not in excluded_options}
        period = {"after": self.population.after, "before": self.population.before} if self.population else {}
        return filters | period | {"limit": None}

    def find_sampling_bias(self) -> str | None:
        """Return why the runs are not a random sample of the population, or None. All of it counts as one."""
        if self.population is None:
            return "its file has no `population`"
        neutral_options = _RUN_FILTER_OPTIONS | _PERIOD_OPTIONS | _COUNT_OPTIONS
        if other_options := [name for name in self.selection if name not in neutral_options]:
            return f"its runs were selected by feedback or by ID, with --{other_options[0].replace('_', '-')}"
        expected_count = min(self.selection.get("sample", self.population.size), self.population.size)
        if self.selection.get("limit", expected_count) < expected_count:
            return "it has only the newest runs, selected with --limit"
        if len(self.runs) != expected_count:
            return f"it has {len(self.runs):,} runs, but its selection chose {expected_count:,}"
        return None

    def find_run(self, target: str, address: Address) -> QueuedRun | None:
        """Return the run that feedback at `address` on `target` refers to, or None if it is not queued.

        A span or a job refers to its trace, and an event to its turn. A whole session and its turns differ.
        """
        if address.span:
            address = Address(trace=address.trace, job=address.job)
        return self._runs_by_key.get((target, address))

    def group_entries(self, entries_by_target: Mapping[str, Iterable[Entry]]) -> dict[QueuedRun, list[Entry]]:
        """Return the entries on each run, in the order of `runs`."""
        entries_by_run: dict[QueuedRun, list[Entry]] = {run: [] for run in self.runs}
        for target, entries in entries_by_target.items():
            for entry in entries:
                if run := self.find_run(target, entry.address):
                    entries_by_run[run].append(entry)
        return entries_by_run

    def list_assigned_runs(self, reviewer: str) -> list[QueuedRun]:
        """Return the runs that are assigned to `reviewer`, or to no one."""
        return [run for run in self.runs if not run.reviewers or reviewer in run.reviewers]

    @cached_property
    def _runs_by_key(self) -> dict[_RunKey, QueuedRun]:
        return {(run.target, address): run for run in self.runs for address in run.list_addresses()}


def list_done_reviewers(entries: Iterable[Entry], rubric: Rubric) -> set[str | None]:
    """Return the reviewers who are done with the run that `entries` are on. None is an unnamed reviewer.

    Such a reviewer has a verdict, and one for each required criterion. Drafts and expectations are none.
    """
    names_by_reviewer: dict[str | None, set[str | None]] = defaultdict(set)
    for entry in entries:
        if not (entry.draft or entry.content.is_expectation):
            names_by_reviewer[entry.identity.reviewer].add(entry.identity.name)
    required_names = rubric.required_criteria
    return {reviewer for reviewer, names in names_by_reviewer.items() if names.issuperset(required_names)}


def is_run_done(
    run: QueuedRun, entries: Iterable[Entry], rubric: Rubric, *, reviewer: str | None = None
) -> bool:
    """Return True if `reviewer`, or else every assigned reviewer, is done with `run`, which has `entries`.

    An unassigned run is done for everyone once any reviewer is done with it.
    """
    done_reviewers = list_done_reviewers(entries, rubric)
    if not run.reviewers:
        return bool(done_reviewers)
    return done_reviewers.issuperset([reviewer] if reviewer else run.reviewers)
