"""Groups the changes of a plan by run, and classifies each run by its outcomes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from reconciler.model.addresses import Address, Identity
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry
from reconciler.model.outcomes import ItemOutcome, compute_outcomes
from reconciler.plan.changes import Change
from reconciler.plan.plans import TargetPlan


class RunClass(IntEnum):
    """The classes of runs, in display order."""

    DISPUTED = 0
    NEGATIVE = 1
    OTHER = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class RunGroup:
    """The changes on one trace, one turn or one whole session."""

    target: TargetPlan
    address: Address
    run_class: RunClass
    changes: Sequence[Change]
    unchanged_entries: Sequence[Entry]  # those that explain a disagreement or a negative outcome


def get_run_address(address: Address) -> Address:
    return Address(trace=address.trace, job=address.job) if address.span else address


def group_by_run(target: TargetPlan, changes: Iterable[Change]) -> list[RunGroup]:
    """Group `changes`, which belong to `target`. Outcomes count all entries on a run, changed or not."""
    changes_by_run: dict[Address, list[Change]] = defaultdict(list)
    for change in changes:
        changes_by_run[get_run_address(change.address)].append(change)
    # An entry can name a job, while its change has the resolved trace.
    runs_by_job = {change.identity.address.job: get_run_address(change.address) for change in target.changes}
    entries_by_run: dict[Address, list[Entry]] = defaultdict(list)
    for entry in target.entries if changes_by_run else ():
        run = (entry.address.job and runs_by_job.get(entry.address.job)) or get_run_address(entry.address)
        if run in changes_by_run:
            entries_by_run[run].append(entry)
    changed_identities = {change.identity for change in target.changes}
    groups = []
    for run, run_changes in changes_by_run.items():
        outcomes = compute_outcomes(entries_by_run[run])
        group = RunGroup(
            target=target,
            address=run,
            run_class=_classify_run(outcomes),
            changes=run_changes,
            unchanged_entries=_list_unchanged_entries(outcomes, changed_identities),
        )
        groups.append(group)
    return groups


def _classify_run(outcomes: Sequence[ItemOutcome]) -> RunClass:
    if any(outcome.is_disputed for outcome in outcomes):
        return RunClass.DISPUTED
    return RunClass.NEGATIVE if any(outcome.sentiment == NEGATIVE for outcome in outcomes) else RunClass.OTHER


def _list_unchanged_entries(
    outcomes: Sequence[ItemOutcome], changed_identities: set[Identity]
) -> list[Entry]:
    return [
        entry
        for outcome in outcomes
        if outcome.reviewers_differ or outcome.final or outcome.sentiment == NEGATIVE
        for entry in (*outcome.entries, outcome.final)
        if entry and entry.identity not in changed_identities
    ]
