"""Notices about new entries that contradict another reviewer's."""

from collections.abc import Iterator

from reconciler.model.entries import Entry
from reconciler.plan.plans import Notice
from reconciler.plan.remote_state import RemoteState
lazy from reconciler.model.outcomes import are_contradictory, compute_outcomes

MAX_NOTICES = 20
MAX_VERDICT_LENGTH = 40


def iterate_contradiction_notices(remote_state: RemoteState, *, target: str) -> Iterator[Notice]:
    pairs = sorted(_find_contradictions(remote_state), key=lambda pair: pair[0].source)
    for entry, other in pairs[:MAX_NOTICES]:
        message = (
            f"contradicts {other.identity.reviewer} at {other.source}: "
            f"{entry.content.verdict_text[:MAX_VERDICT_LENGTH]} here, "
            f"{other.content.verdict_text[:MAX_VERDICT_LENGTH]} there"
        )
        yield Notice(target=target, message=message, entry=entry)
    if omitted := pairs[MAX_NOTICES:]:
        message = f"more new entries that contradict another's: {len(omitted):,}; `fbr agreement` lists them"
        yield Notice(target=target, message=message)


def _find_contradictions(remote_state: RemoteState) -> Iterator[tuple[Entry, Entry]]:
    """Yield each new entry with an entry that it contradicts, unless a final entry settles them.

    Of two new ones, only the later is yielded.
    """
    with_reviewer = (entry.identity for entry in remote_state.unmatched_entries if entry.identity.reviewer)
    new_identities = {
        identity for identity in with_reviewer if identity not in remote_state.previously_applied
    }
    if not new_identities:
        return
    addresses = {identity.address for identity in new_identities}
    candidates = (
        entry
        for entry in remote_state.entries
        if (entry.identity.reviewer or entry.identity.final) and entry.address in addresses
    )
    for outcome in compute_outcomes(candidates):
        item = outcome.entries if outcome.needs_final else ()
        earlier = [entry for entry in item if entry.identity not in new_identities]
        for entry in (entry for entry in item if entry.identity in new_identities):
            if other := next((other for other in earlier if are_contradictory(entry, other)), None):
                yield entry, other
            earlier.append(entry)
