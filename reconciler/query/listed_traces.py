"""Builds a run's `ListedTrace`, which is all that the screen, the sheets and the JSON show of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any

from reconciler.backends.spec import BackendSpec
from reconciler.conversations.builder import build_conversation
from reconciler.conversations.sessions import join_conversations
from reconciler.conversations.snapshots import SNAPSHOT_KEY, create_snapshot, encode_dataclass
from reconciler.model.addresses import AGENT_SPAN, Address
from reconciler.model.config import Target
from reconciler.model.conversations import Conversation, Turn
from reconciler.model.entries import Entry
from reconciler.model.runs import Run, RunStatus
from reconciler.model.times import format_time
from reconciler.model.traces import Trace
from reconciler.query.feedback_index import FeedbackIndex
from reconciler.query.records import RecordQueryService
from reconciler.query.run_traces import build_run_conversation, fetch_run_records, fetch_run_traces
from reconciler.query.session_history import SessionHistory
from reconciler.query.sync_status import ListedRecord
from reconciler.query.visible_feedback import VisibleFeedback


@dataclass(frozen=True, kw_only=True)
class ListedTrace:
    """A run or a whole session, with its conversation and the feedback on it."""

    target: str
    address: Address
    time: datetime | None
    status: RunStatus
    agent_version: str | None
    session: str | None
    tags: Mapping[str, str]
    url: str | None
    conversation: Conversation
    feedback: Sequence[ListedRecord]  # The service's records, oldest first.
    entries: Sequence[Entry]  # The entries in the files, applied or not.
    spans: Trace = field(repr=False)
    verdict_address: Address = field(repr=False)  # The address for a run-level verdict.
    run: Run = field(repr=False)
    overridden_feedback: Sequence[ListedRecord] = field(repr=False)
    earlier_turns: Sequence[Turn] = ()  # Of its session, oldest first, unless `conversation` repeats them.
    session_traces: Sequence[ListedTrace] = ()  # The runs of a whole session, oldest first.
    hides_verdicts: bool = False  # Other reviewers' feedback is omitted until the reviewer is done.

    @property
    def input(self) -> str | None:
        return self.conversation.input

    @property
    def output(self) -> str | None:
        return self.conversation.output

    def build_conversation_at(self, address: Address | None) -> Conversation:
        """Return the conversation of the span or event at `address`, or of the run if it is None."""
        if address is None or address.is_whole_session:
            return self.conversation
        return build_conversation(self.spans, address.child_id)

    def get_column_values(self) -> dict[str, Any]:
        """Return the fields that the JSON and spreadsheet formats share."""
        return {
            **self.address.to_json(),
            "target": self.target,
            "time": format_time(self.time),
            "status": self.status.value,
            "agent_version": self.agent_version,
            "tags": dict(sorted(self.tags.items())),
            "input": self.input,
            "output": self.output,
            "error": self.conversation.error,
            "url": self.url,
        }

    def to_json(self) -> dict[str, Any]:
        earlier_messages = Conversation(turns=self.earlier_turns).messages
        session_runs = [trace.to_json() for trace in self.session_traces]
        snapshot = replace(
            create_snapshot(self.run, self.spans, self.conversation),
            overridden_feedback=[record.to_json() for record in self.overridden_feedback],
        )
        return {
            **self.get_column_values(),
            **({"session": self.session} if self.session else {}),
            **({"earlier_messages": earlier_messages} if earlier_messages else {}),
            "messages": self.conversation.messages,
            "documents": [document.to_json() for document in self.conversation.documents],
            "feedback": [record.to_json() for record in self.feedback],
            **({"session_runs": session_runs} if session_runs else {}),
            SNAPSHOT_KEY: encode_dataclass(snapshot),
        }

    def __repr__(self) -> str:
        return f"<Trace {self.address}, {self.status}: {(self.input or '')[:40]!r}>"


class TraceFetcher:
    """Fetches the `ListedTrace` of one target's runs."""

    def __init__(self, service: RecordQueryService, target: Target, feedback: VisibleFeedback) -> None:
        self._service = service
        self._target = target
        self._backend = service.connections.get_backend(target)
        self._feedback = feedback
        self._history = SessionHistory(self._backend)

    def fetch_traces(self, runs: Sequence[Run]) -> list[ListedTrace]:
        """Return the trace of each of `runs`, which are all single runs or all whole sessions."""
        turn_runs = [turn_run for run in runs for turn_run in run.turn_runs]
        traces = fetch_run_traces(self._backend, turn_runs)
        conversations = list(map(build_run_conversation, turn_runs, traces, strict=True))
        records = fetch_run_records(self._backend, runs)
        feedback = FeedbackIndex(self._service.classify_records(self._target, records, related=records))
        listed_traces = (
            self._build_trace(run, trace, conversation, feedback)
            for run, trace, conversation in zip(turn_runs, traces, conversations, strict=True)
        )
        if any(run.session_runs for run in runs):
            return [
                self._build_session(run, list(islice(listed_traces, len(run.session_runs))), feedback)
                for run in runs
            ]
        histories = self._history.fetch_earlier_turns(runs, traces, conversations)
        return [
            replace(trace, earlier_turns=turns) for trace, turns in zip(listed_traces, histories, strict=True)
        ]

    def _build_session(
        self, run: Run, run_traces: Sequence[ListedTrace], feedback: FeedbackIndex[ListedRecord]
    ) -> ListedTrace:
        conversation = join_conversations([trace.conversation for trace in run_traces])
        session = self._build_trace(run, Trace(), conversation, feedback)
        return replace(session, url=session.url or run_traces[0].url, session_traces=run_traces)

    def _build_trace(
        self, run: Run, trace: Trace, conversation: Conversation, feedback: FeedbackIndex[ListedRecord]
    ) -> ListedTrace:
        records = self._feedback.filter_feedback(run, feedback.get_for_run(run))
        return ListedTrace(
            target=self._target.name,
            address=run.address,
            time=run.time,
            status=run.status,
            agent_version=run.agent_version or trace.agent_version,
            session=run.session,
            tags=run.tags,
            url=self._backend.get_trace_url(run.address),
            conversation=conversation,
            feedback=[record for record in records if not record.overridden],
            entries=self._feedback.list_entries(run),
            hides_verdicts=bool(self._feedback.find_hidden_reviewers(run)),
            spans=trace,
            verdict_address=_get_verdict_address(run, trace, self._backend.spec),
            run=replace(run, records=None, session_runs=()),
            overridden_feedback=[record for record in records if record.overridden],
        )


def _get_verdict_address(run: Run, trace: Trace, spec: BackendSpec) -> Address:
    """Return the address for a run-level verdict. A service that assigns spans shows only the agent's."""
    if (
        spec.assigns_root_span
        and trace.complete
        and len(trace.agent_spans) == 1
        and not trace.agent_spans[0].is_root
    ):
        return replace(run.address, span=AGENT_SPAN)
    return run.address
