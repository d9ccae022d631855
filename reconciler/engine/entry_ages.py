"""Decides which entries are new, from the working copy's journal and from git's history."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from reconciler.model.entries import Entry
from reconciler.plan.plans import TargetPlan
from reconciler.plan.remote_state import RemoteState
from reconciler.workspace.git.client import GitError
from reconciler.workspace.history.commits import History
from reconciler.workspace.state.journal import Journal


class EntryAges:
    """Reads the journal first, and git only for the rest. `base` is the commit of --changed-since."""

    def __init__(self, journal: Journal, history: History, *, base: str | None) -> None:
        self._journal = journal
        self._history = history
        self._base = base
        self._blocked_entries: list[Entry] = []
        self.git_error: str | None = None

    def annotate_remote_state(self, remote_state: RemoteState) -> RemoteState:
        """Return `remote_state` with `previously_applied` and `applied_record_ids` set."""
        former_entries = _list_former_entries(remote_state)
        current_identities = {former.identity: entry.identity for former, entry in former_entries}
        entries = [*remote_state.unmatched_entries, *(former for former, _ in former_entries)]
        record_ids = {
            entry.identity: ids for entry in entries if (ids := self._journal.get_record_ids(entry.identity))
        }
        applied = {
            entry.identity for entry in entries if _was_applied(entry, record_ids.get(entry.identity, ()))
        }
        self._blocked_entries = self._journal.filter_blocked(
            [*remote_state.entries, *(former for former, _ in former_entries)]
        )
        # A mistyped id does not become an expired one by staying in git.
        never_applied = {entry.identity for entry in self._blocked_entries}.difference(record_ids)
        previously_applied = applied if self._base is None else set()
        unclassified_entries = [
            entry
            for entry in entries
            if entry.identity not in previously_applied and entry.identity not in never_applied
        ]
        previously_applied |= {
            entry.identity for entry in self._filter_old_entries(unclassified_entries, remote_state)
        }
        return replace(
            remote_state,
            previously_applied={
                current_identities.get(identity, identity) for identity in previously_applied
            },
            applied_record_ids={
                current_identities.get(identity, identity): ids
                for identity, ids in reversed(record_ids.items())
            },
        )

    def save_blocked_entries(self, plan: TargetPlan, remote_state: RemoteState) -> None:
        """Add the suspected typos of `plan` to the journal, and remove those whose trace has appeared."""
        self._journal.add_blocked(plan.suspected_typos)
        self._journal.remove_blocked(
            entry for entry in self._blocked_entries if remote_state.has_trace(entry)
        )

    def _filter_old_entries(self, entries: Sequence[Entry], remote_state: RemoteState) -> list[Entry]:
        try:
            if entries and (commit := self._base or self._history.find_day_old_commit()):
                earlier = self._history.find_earlier_entries(commit, entries)
                return [  # an entry that has gained an `id` is new again
                    entry
                    for entry in entries
                    if entry.identity in earlier and entry.id in (None, earlier[entry.identity].id)
                ]
        except GitError as error:
            self.git_error = str(error)
            # Without history, only a `trace_time` shows that a missing trace is no typo.
            return [entry for entry in entries if entry.trace_time and not remote_state.has_trace(entry)]
        return []


def _list_former_entries(remote_state: RemoteState) -> list[tuple[Entry, Entry]]:
    """Return each entry that has no record as it was before a rename, paired with the entry itself."""
    renames = remote_state.ownership.renames
    pairs = [
        (replace(entry, identity=identity), entry)
        for entry in remote_state.unmatched_entries
        for identity in renames.iterate_earlier_identities(entry.identity)
    ]
    used_identities = {entry.identity for entry in remote_state.entries} if pairs else set()
    return [(former, entry) for former, entry in pairs if former.identity not in used_identities]


def _was_applied(entry: Entry, record_ids: Collection[str]) -> bool:
    """Return whether `entry` got one of `record_ids`. If it has an `id`, it must have got that one."""
    return any(entry.id is None or entry.id.lower() == record_id.lower() for record_id in record_ids)
