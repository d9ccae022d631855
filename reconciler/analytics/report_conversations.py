"""Fetches the conversations of `report --context`. Each run's turns are stored once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched

from reconciler.backends.base import Backend
from reconciler.conversations.builder import build_conversation
from reconciler.conversations.sessions import join_conversations
from reconciler.model.addresses import Address
from reconciler.model.conversations import Conversation
from reconciler.model.runs import Run
from reconciler.model.traces import Trace
from reconciler.query.run_lookup import fetch_session_runs
from reconciler.query.run_traces import build_run_conversation, fetch_run_traces

_BATCH_SIZE = 200  # the maximum number of traces in memory


@dataclass(frozen=True, slots=True, eq=False)
class RunConversation:
    """The turns that one run adds to its session, and the session's previous run."""

    conversation: Conversation
    previous: RunConversation | None = None


def fetch_conversations(
    backend: Backend, runs_by_address: Mapping[Address, Run]
) -> dict[Address, RunConversation]:
    """Return the conversation that feedback at each address judges. A whole session gets its last run's."""
    sessions = _fetch_judged_turns(backend, list(runs_by_address.values()))
    runs = {run.address: run for run in runs_by_address.values() if not run.address.is_whole_session}
    runs |= {run.address: run for session_runs in sessions.values() for run in session_runs}
    span_addresses = defaultdict(list)
    for address, run in runs_by_address.items():
        if address.span:
            span_addresses[run.address].append(address)

    by_run: dict[Address, RunConversation] = {}
    by_span: dict[Address, RunConversation] = {}
    for batch in batched(runs.values(), _BATCH_SIZE, strict=False):
        for run, trace in zip(batch, fetch_run_traces(backend, batch), strict=True):
            conversation = build_run_conversation(run, trace)
            turns = [*trace.earlier_turns, *conversation.turns]  # a copy may lack the earlier runs
            by_run[run.address] = RunConversation(replace(conversation, turns=turns))
            by_span.update(_build_span_conversations(trace, span_addresses[run.address], conversation))
    for session, session_runs in sessions.items():
        by_run.update(_link_session_runs(session_runs, by_run))
        by_run[Address(session=session)] = by_run[session_runs[-1].address]
    return {
        address: judged_conversation
        for address, run in runs_by_address.items()
        if (judged_conversation := by_span.get(address) or by_run.get(run.address))
    }


def _fetch_judged_turns(backend: Backend, judged_runs: Sequence[Run]) -> dict[str, Sequence[Run]]:
    """Return the runs of each session, oldest first, up to the last one that has feedback."""
    addresses = {run.address for run in judged_runs}
    sessions: dict[str, Sequence[Run]] = {}
    for session, runs in fetch_session_runs(backend, filter(None, (r.session for r in judged_runs))).items():
        while runs and Address(session=session) not in addresses and runs[-1].address not in addresses:
            runs.pop()
        if runs:
            sessions[session] = runs
    return sessions


def _build_span_conversations(
    trace: Trace, addresses: Sequence[Address], run_conversation: Conversation
) -> Iterator[tuple[Address, RunConversation]]:
    """Yield the conversation of each span in `addresses` that has a question or an answer of its own."""
    for address in addresses:
        conversation = build_conversation(trace, address.span)
        has_own_input = conversation.input not in (None, run_conversation.input)
        if has_own_input or conversation.output not in (None, run_conversation.output):
            yield address, RunConversation(conversation)


def _link_session_runs(
    runs: Sequence[Run], by_run: Mapping[Address, RunConversation]
) -> list[tuple[Address, RunConversation]]:
    """Link each of `runs` to its predecessor, and remove the turns that it repeats."""
    history, previous, linked_runs = Conversation(), None, []
    for run in runs:
        conversation = by_run[run.address].conversation
        turn_count = len(history.turns)
        history = join_conversations([history, conversation])
        previous = RunConversation(replace(conversation, turns=history.turns[turn_count:]), previous)
        linked_runs.append((run.address, previous))
    return linked_runs
