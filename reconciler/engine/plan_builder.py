"""Plans every selected target. A failure in one target does not stop the others."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from reconciler.backends.connections import MAX_CONCURRENT_TARGETS, Connections
from reconciler.engine.entry_ages import EntryAges
from reconciler.engine.rollback_guard import RollbackGuard
from reconciler.engine.state_fetcher import RemoteStateFetcher
from reconciler.model.config import Target
from reconciler.model.errors import FbrError, InvalidFiles
from reconciler.plan.changes import Action, Change
from reconciler.plan.mass_deletes import MASS_DELETE_COUNT
from reconciler.plan.planner import make_plan
from reconciler.plan.plans import Destination, Notice, NoticeKind, Plan, TargetPlan
from reconciler.plan.remote_state import RemoteState, TargetPolicy
from reconciler.runtime.threads import map_concurrently
from reconciler.workspace.feedback.repository import TargetFiles, create_missing_list_problem
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.history.commits import History
from reconciler.workspace.history.diff import FullPlanRequiredError, PartialFiles, RevisionDiff
from reconciler.workspace.state.journal import Journal


@dataclass(frozen=True, kw_only=True)
class PlanOptions:
    """Options of `plan_targets`."""

    diffs: Mapping[str, RevisionDiff]  # by target name; with one, only the traces that differ are planned
    precondition_errors: Sequence[str]  # of the working copy
    context: bool
    max_deletes: int | None


class _AllEntriesRequiredError(Exception):
    """The plan depends on entries that `PartialFiles` omits."""


def plan_targets(
    connections: Connections,
    working_copy: WorkingCopy,
    files: Mapping[str, TargetFiles],
    options: PlanOptions,
) -> Plan:
    warnings = [f"`apply` will refuse, because {error}" for error in options.precondition_errors]
    if working_copy.git_error_message:
        warnings.append(f"the checkout and its history are not checked: {working_copy.git_error_message}")
    connections.connect_targets()

    def plan_target(target: Target) -> TargetPlan:
        notices = [*(warnings if target is connections.targets[0] else ()), *files[target.name].notices]
        try:
            with closing(open_journal(connections, target)) as journal:
                create_builder = partial(
                    _TargetPlanBuilder, connections, working_copy, target, journal=journal
                )
                try:
                    return create_builder(files[target.name]).build_plan(options, notices=notices)
                except _AllEntriesRequiredError:
                    all_files = options.diffs[target.name].read_all_files()
                    return create_builder(all_files).build_plan(options, notices=notices)
        except FbrError as error:
            failure = Notice(kind=NoticeKind.ERROR, target=target.name, message=str(error))
            return TargetPlan(name=target.name, title=str(target), notices=[failure])

    plans = [
        replace(target_plan, files_digest=files[target_plan.name].digest)
        for target_plan in map_concurrently(plan_target, connections.targets, MAX_CONCURRENT_TARGETS)
    ]
    missing_list_problems = [
        create_missing_list_problem(target, files[target.name])
        for target, target_plan in zip(connections.targets, plans, strict=True)
        if target_plan.changes and not files[target.name].has_list
    ]
    if missing_list_problems:
        raise InvalidFiles(missing_list_problems)
    return Plan(plans, config=connections.config)


def open_journal(connections: Connections, target: Target) -> Journal:
    return Journal(connections.config.root, connections.get_backend(target).scope_key)


def get_destination(connections: Connections, target: Target) -> Destination:
    return Destination(
        scope_key=connections.get_backend(target).scope_key, ownership=connections.get_ownership(target)
    )


class _TargetPlanBuilder:
    """Fetches one target's remote state and passes it to the planner."""

    def __init__(
        self,
        connections: Connections,
        working_copy: WorkingCopy,
        target: Target,
        files: TargetFiles,
        journal: Journal,
    ) -> None:
        self._connections = connections
        self._working_copy = working_copy
        self._target = target
        self._entries = entries = files.planned_entries
        self._draft_count = len(files.entries) - len(entries)
        self._files_digest = files.digest
        self._read_parent_ids = files.parent_ids if isinstance(files, PartialFiles) else None
        self._journal = journal
        self._backend = connections.get_backend(target)
        self._fetcher = RemoteStateFetcher(self._backend, connections.get_ownership(target), entries, journal)
        self._notices: list[Notice] = []

    def build_plan(self, options: PlanOptions, *, notices: Iterable[str]) -> TargetPlan:
        diff = options.diffs.get(self._target.name)
        base = diff.commit if diff else None
        for message in notices:
            self._add_notice(message)
        history = History(self._working_copy, self._target, self._entries)
        entry_ages = EntryAges(self._journal, history, base=base)
        guard = RollbackGuard(self._working_copy.git, self._journal, history, self._entries)
        self._connections.runtime.progress.start_task("Listing feedback")
        remote_state = self._fetch_changed_state(diff) if diff else self._fetcher.fetch_full_state()
        remote_state = entry_ages.annotate_remote_state(remote_state)
        plan = make_plan(remote_state, self._build_policy(options))
        entry_ages.save_blocked_entries(plan, remote_state)
        if not (self._working_copy.is_repository or self._journal.has_saved_files(self._files_digest)):
            self._save_current_states(remote_state)
        # A plan with --changed-since previews a pull request, whose merge commit no remote tip descends from.
        force_reasons = guard.get_force_reasons(plan.changes, may_query_remote=base is None)
        if options.precondition_errors:
            force_reasons |= self._find_deletes_of_hidden_entries(plan.changes)
        if git_error := guard.git_error or entry_ages.git_error:
            self._add_notice(f"git's history cannot be read: {git_error}")
        addresses = {change.address for change in plan.changes}
        trace_urls = {address: url for address in addresses if (url := self._backend.get_trace_url(address))}
        for message in self._backend.notices:
            self._add_notice(message)
        return replace(
            plan,
            changes=[
                replace(change, force_reason=force_reasons[change]) if change in force_reasons else change
                for change in plan.changes
            ],
            draft_count=self._draft_count,
            entries=self._entries,
            destination=get_destination(self._connections, self._target),
            notices=[*self._notices, *plan.notices],
            trace_urls=trace_urls,
            prompt_responses=self._backend.get_prompt_responses(addresses) if options.context else {},
        )

    def _save_current_states(self, remote_state: RemoteState) -> None:
        """Add each entry that matches its record to the journal, as no commit will show that state later."""
        records = remote_state.matching.matched
        states = [
            entry.state
            for entry in self._entries
            if (record := records.get(entry.identity))
            and record.marker
            and record.marker.state == entry.state
        ]
        self._journal.save_sent_states(states)
        if states and len(states) == len(self._entries):
            self._journal.save_files_digest(self._files_digest)

    def _find_deletes_of_hidden_entries(self, changes: Sequence[Change]) -> dict[Change, str]:
        deletes = [change for change in changes if change.action is Action.DELETE and not change.duplicate_of]
        is_partial = deletes and self._working_copy.describe_hidden_files([self._target.path])
        return dict.fromkeys(
            deletes if is_partial else (), "its entry may be in a file that this checkout hides"
        )

    def _build_policy(self, options: PlanOptions) -> TargetPolicy:
        target, spec = self._target, self._backend.spec
        return TargetPolicy(
            name=target.name,
            title=str(target),
            missing_traces=target.missing_traces or spec.missing_traces,
            recreates_expired=target.missing_traces == "create",
            max_deletes=options.max_deletes,
            unresolved_target=self._connections.find_unresolved_target(target),
            shows_only_last=spec.shows_only_last,
            reuses_ids=spec.reuses_ids,
            get_rejection_reason=self._backend.get_rejection_reason,
            get_warnings=self._backend.get_warnings,
        )

    def _fetch_changed_state(self, diff: RevisionDiff) -> RemoteState:
        """Fetch the state of the traces whose entries differ in `diff`, or else the full state."""
        try:
            changed = diff.list_changed_entries(self._entries)
            traces = self._fetcher.resolve_parent_ids(changed)
            if traces is None:
                raise FullPlanRequiredError("a changed entry's job cannot be resolved")
        except FullPlanRequiredError as reason:
            self._add_notice(f"this is a full plan, because {reason}")
            return self._fetcher.fetch_full_state()
        self._add_notice(f"only the traces whose entries changed were checked ({len(traces)})")
        remote_state = self._fetcher.fetch_partial_state(traces, changed)
        self._check_entries_suffice(remote_state)
        return remote_state

    def _check_entries_suffice(self, remote_state: RemoteState) -> None:
        """Raise if a marker names an entry that may be unread, or if the mass-delete guard needs a count."""
        if self._read_parent_ids is None:
            return
        matching = remote_state.matching
        max_delete_count = len(matching.orphans) + sum(map(len, matching.duplicates.values()))
        parent_ids = {record.identity.address.parent_id for record in remote_state.records.values()}
        if max_delete_count > MASS_DELETE_COUNT or not parent_ids <= self._read_parent_ids:
            raise _AllEntriesRequiredError

    def _add_notice(self, message: str) -> None:
        self._notices.append(Notice(target=self._target.name, message=message))
