"""Finds the changes that need --force because the checkout may be older than the service.

A marker identifies the state of its entry that was last applied. A change may overwrite that state only if
the checkout has superseded it: the state is in an ancestor of HEAD, or was applied from this working copy
and does not belong to a commit outside HEAD's history.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry, EntryState
from reconciler.model.times import parse_time
from reconciler.plan.changes import Action, Change
from reconciler.workspace.git.branch_tips import Tip, TipKind, find_tips
from reconciler.workspace.git.client import Git, GitError
from reconciler.workspace.git.remote import fetch_remote_tips
from reconciler.workspace.history.commits import History
from reconciler.workspace.state.journal import Journal

_UNKNOWN_STATE = "this checkout has never seen what was last applied to the record"
_NEWER_COMMIT = "this reverts a newer commit that the checkout lacks"

# The last applied state that each change would destroy. It is None for a create.
_AppliedStates = Mapping[Change, EntryState | None]


class RollbackGuard:
    """Compares one target's changes with the journal and with git's commits."""

    def __init__(self, git: Git, journal: Journal, history: History, entries: Sequence[Entry]) -> None:
        self._git = git
        self._journal = journal
        self._history = history
        self._entries = entries
        self.git_error: str | None = None

    def get_force_reasons(self, changes: Sequence[Change], *, may_query_remote: bool) -> dict[Change, str]:
        """Return each change that needs --force, with the reason."""
        applied_states = _get_applied_states(changes)
        reverting: set[Change] = set()
        diverged_changes: set[Change] = set()
        try:
            if applied_states and self._history.is_tracked:
                is_remote_needed = may_query_remote and not self._are_local_edits(applied_states)
                remote_commits = fetch_remote_tips(self._git) if is_remote_needed else ()
                identities = {
                    change: state.identity if state else change.identity
                    for change, state in applied_states.items()
                }
                for tip in find_tips(self._git, remote_commits=remote_commits):
                    for change, is_reverting in self._compare_with_tip(tip, applied_states, identities):
                        (reverting if is_reverting else diverged_changes).add(change)
        except GitError as error:
            self.git_error = str(error)
        unknown = self._find_unknown_states(applied_states, diverged_changes=diverged_changes)
        return dict.fromkeys(reverting, _NEWER_COMMIT) | {
            change: _NEWER_COMMIT if self._is_in_journal(applied_states[change]) else _UNKNOWN_STATE
            for change in unknown
        }

    def _compare_with_tip(
        self, tip: Tip, applied_states: _AppliedStates, identities: Mapping[Change, Identity]
    ) -> Iterator[tuple[Change, bool]]:
        """Yield each change whose applied state may come from `tip`, and whether the change reverts it."""
        transitions = self._history.compare_commits(tip.merge_base, tip.commit, set(identities.values()))
        if not transitions:
            return
        superseded = self._history.find_changed_identities(tip.merge_base, transitions.keys())
        for change, identity in identities.items():
            if identity not in transitions:
                continue
            before, after = transitions[identity]
            applied_state = applied_states[change]
            is_tip_newer = identity not in superseded  # HEAD's side has not changed the entry since
            restores_base = before == (change.entry.state if change.entry else None)
            if is_tip_newer and restores_base and after == applied_state:
                # A missing record does not show that an unmerged removal was applied.
                if applied_state or tip.kind is TipKind.MAINLINE or self._journal.get_record_ids(identity):
                    yield change, True
            elif tip.kind is TipKind.DISCARDED:
                if is_tip_newer and restores_base:
                    yield change, False
            elif is_tip_newer or after == applied_state:
                yield change, False

    def _are_local_edits(self, changes: Collection[Change]) -> bool:
        """Return whether each change's entry differs from the upstream as last fetched, or else from HEAD."""
        entries = [change.entry for change in changes if change.entry]
        if len(entries) < len(changes):
            return False
        commit = self._git.resolve_commit("@{upstream}") or "HEAD"
        earlier = self._history.find_earlier_entries(commit, entries)
        return {entry.state for entry in earlier.values()}.isdisjoint(entry.state for entry in entries)

    def _find_unknown_states(
        self, applied_states: _AppliedStates, *, diverged_changes: Collection[Change]
    ) -> list[Change]:
        """Return the changes whose applied state is not in the files, the journal or HEAD's history."""
        candidates = {
            change: state
            for change, state in applied_states.items()
            if state and (change in diverged_changes or not self._is_in_journal(state))
        }
        if not candidates:
            return []
        states = set(candidates.values()).difference(entry.state for entry in self._entries)
        try:
            self._history.discard_committed_states(states)
        except GitError as error:
            self.git_error = str(error)
            candidates = {change: candidates[change] for change in self._exclude_older_than_clone(candidates)}
        return [change for change, state in candidates.items() if state in states]

    def _exclude_older_than_clone(self, changes: Collection[Change]) -> list[Change]:
        """Omit each change whose record was last written before a shallow clone's oldest commit was made.

        Such a record cannot come from a newer commit. This serves a CI job that may not fetch.
        """
        boundary_time = self._history.get_shallow_boundary_time()

        def is_older(change: Change) -> bool:
            write_time = parse_time(change.record.updated if change.record else None)
            return bool(boundary_time and write_time and write_time < boundary_time)

        return [change for change in changes if not is_older(change)]

    def _is_in_journal(self, state: EntryState | None) -> bool:
        return state is not None and self._journal.has_sent(state)


def _get_applied_states(changes: Sequence[Change]) -> _AppliedStates:
    states: dict[Change, EntryState | None] = {}
    for change in changes:
        if change.action is Action.CREATE:
            states[change] = None
        elif (
            change.record
            and change.record.marker
            and change.is_destructive
            and not change.deletes_exact_duplicate
        ):
            states[change] = change.record.marker.state
    return states
