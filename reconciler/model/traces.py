"""The subject of feedback: a trace with its spans, or a session with its events."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.conversations import Conversation, Document, ToolCall, Turn
from reconciler.model.times import parse_time_sort_key

DEFAULT_SPAN_ERROR = "failed"  # the error of a failed span that has no error message


class StepKind(Enum):
    """The function of a span in a conversation, independent of the tracing convention."""

    AGENT = auto()
    MODEL = auto()
    TOOL = auto()
    RETRIEVER = auto()
    CHECK = auto()  # a guardrail or an evaluator
    UTILITY = auto()  # has no turns, such as an embedding
    OTHER = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class SpanPayload:
    """A span's inputs and outputs: as the span stores them, and as turns if they are chat messages."""

    kind: StepKind = StepKind.OTHER
    inputs: Any = None
    outputs: Any = None
    input_turns: Sequence[Turn] = ()
    output_turns: Sequence[Turn] = ()
    tool_call: ToolCall | None = None  # set for a tool span
    documents: Sequence[Document] = ()  # set for a retriever span
    conversation: Conversation | None = None  # set if the service stores a prebuilt conversation

    @property
    def is_empty(self) -> bool:
        return (
            self.inputs is None
            and self.outputs is None
            and not (self.input_turns or self.output_turns or self.tool_call)
        )


_EMPTY_PAYLOAD = SpanPayload()


@dataclass(frozen=True, slots=True, kw_only=True)
class Span:
    """A span of a trace, or an event of a session."""

    id: str
    long_id: str | None = None  # set if the service identifies the span by more than 16 digits
    alternate_id: str | None = None  # the service stores feedback under it, but does not link it to the span
    parent: str | None = None
    is_root: bool = False
    name: str | None = None
    type: str | None = None
    start: str | None = None
    end: str | None = None
    is_agent: bool = False
    agent: Agent = NO_AGENT
    job: str | None = None
    turn: str | None = None  # shared by the events of one turn of a session
    rewind_index: int | None = None  # the index of the first event that this event removes from the history
    error: str | None = None  # the error message, if the span failed
    # Set only if details were requested:
    agent_name: str | None = None
    payload: SpanPayload = _EMPTY_PAYLOAD
    raw: Any = None

    @property
    def full_id(self) -> str:
        return self.long_id or self.id


class Trace:
    """The spans of a trace or the events of a session. `exists` is meaningful only if `error` is None."""

    def __init__(
        self,
        spans: Iterable[Span] = (),
        *,
        has_summary: bool = False,
        is_session: bool = False,
        lists_spans: bool = True,
        complete: bool = True,
        error: str | None = None,
        forbidden: bool = False,
        earlier_turns: Sequence[Turn] = (),
    ) -> None:
        self.spans = tuple(spans)
        # The service stores the trace separately from its spans, fetched or not, and accepts trace-level
        # feedback.
        self.has_summary = has_summary
        self.is_session = is_session
        self.lists_spans = lists_spans  # if False, a span that is not in `spans` may still exist
        self.complete = complete
        self.error = error  # why the spans could not be fetched
        self.forbidden = forbidden  # the credential has no permission to read the spans
        self.earlier_turns = earlier_turns  # of its session; set only by a copy, which may lack their traces
        self.root_spans = [span for span in self.spans if span.is_root]
        self.agent_spans = [span for span in self.spans if span.is_agent]
        self._by_id = {id: span for span in self.spans for id in (span.alternate_id, span.id) if id}
        self._agent_span_cache: dict[str, Span | None] = {}

    @property
    def exists(self) -> bool:
        return self.has_summary or bool(self.spans)

    @property
    def agent_version(self) -> str | None:
        """Return the version of the outermost agent that has one."""
        return next(filter(None, (span.agent.version for span in self.spans_in_tree_order)), None)

    def find_span(self, span_id: str | None) -> Span | None:
        return self._by_id.get(span_id) if span_id else None

    def get_span_or_root(self, span_id: str | None) -> Span | None:
        """Return the span with `span_id`, or the first root span if `span_id` is None."""
        return self.find_span(span_id) if span_id else next(iter(self.root_spans), None)

    @cached_property
    def spans_in_tree_order(self) -> list[Span]:
        """Return the spans in depth-first preorder, with siblings sorted by start time."""
        by_start = sorted(self.spans, key=lambda span: parse_time_sort_key(span.start))
        # Roots sort first, so that spans in a parent cycle are visited last.
        start_spans = sorted(by_start, key=lambda span: span.parent in self._by_id)
        return self._traverse_subtrees(start_spans)

    def get_subtree(self, span: Span) -> list[Span]:
        """Return `span` and all its descendants, in tree order."""
        return self._traverse_subtrees([span])

    def get_children(self, span: Span) -> Sequence[Span]:
        return self._children.get(span.id, ())

    def get_span_index(self, span: Span) -> int:
        return self._index_by_id[span.id]

    def list_history(self, end: int, *, max_count: int) -> list[Span]:
        """Return the last `max_count` events before index `end` that had not been rewound by then."""
        history: list[Span] = []
        index = end - 1
        while index >= 0 and len(history) < max_count:
            event = self.spans[index]
            if event.rewind_index is None:
                history.append(event)
            else:
                index = event.rewind_index
            index -= 1
        return history[::-1]

    def find_agent_span(self, span: Span | None) -> Span | None:
        """Return the nearest agent span among `span` and its ancestors, or else the trace's only one."""
        cache = self._agent_span_cache
        visited_ids = []
        while span and not span.is_agent and span.id not in cache:
            cache[span.id] = None  # terminates the loop if the parent links form a cycle
            visited_ids.append(span.id)
            span = self.find_span(span.parent)
        agent = span if span is None or span.is_agent else cache[span.id]
        cache.update(dict.fromkeys(visited_ids, agent))
        return agent or (self.agent_spans[0] if len(self.agent_spans) == 1 else None)

    def _traverse_subtrees(self, start_spans: Sequence[Span]) -> list[Span]:
        visited: dict[str, Span] = {}
        stack = list(reversed(start_spans))
        while stack:
            span = stack.pop()
            if span.id not in visited:
                visited[span.id] = span
                stack += reversed(self.get_children(span))
        return list(visited.values())

    @cached_property
    def _children(self) -> dict[str | None, list[Span]]:
        children = defaultdict(list)
        for span in sorted(self.spans, key=lambda span: parse_time_sort_key(span.start)):
            children[span.parent].append(span)
        return children

    @cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {span.id: index for index, span in enumerate(self.spans)}


@dataclass(frozen=True, kw_only=True)
class PromptResponse:
    """The prompt and the output at the address under review."""

    agent_name: str | None = None
    prompt: str | None = None
    output: str | None = None
    error: str | None = None

    def list_labeled_fields(self) -> list[tuple[str, str]]:
        """Return a (label, text) pair for each field that is set."""
        fields = {"agent": self.agent_name, "prompt": self.prompt, "output": self.output, "error": self.error}
        return [(label, text) for label, text in fields.items() if text]

    def to_json(self) -> dict[str, str]:
        return {name: text or "" for name, text in asdict(self).items()}
