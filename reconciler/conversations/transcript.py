"""Merges the turns that several spans logged for one conversation. Each model call repeats earlier turns."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from reconciler.model.conversations import Role, ToolCall, Turn
from reconciler.model.payload_values import decode_json_container, format_payload


@dataclass(eq=False)
class _TurnNode:
    """A turn, and the turns that directly precede it according to a later span."""

    turn: Turn
    predecessors: list[_TurnNode] = field(default_factory=list)


class Transcript:
    """The deduplicated turns of one conversation."""

    def __init__(self) -> None:
        self._nodes: list[_TurnNode] = []
        self._nodes_by_key: dict[Hashable, _TurnNode] = {}
        self._tool_span_calls: list[tuple[_TurnNode, ToolCall]] = []

    def add_turns(self, turns: Iterable[Turn]) -> None:
        """Add the turns of one span. Identical turns within `turns` remain separate turns."""
        occurrences: Counter[Hashable] = Counter()
        new_nodes: list[_TurnNode] = []
        for turn in _split_tool_results(turns):
            key = make_turn_key(turn)
            occurrences[key] += 1
            node = self._nodes_by_key.get((key, occurrences[key]))
            if node is None:
                node = self._nodes_by_key[key, occurrences[key]] = _TurnNode(turn)
                new_nodes.append(node)
                continue
            node.turn = replace(
                node.turn,
                text=node.turn.text or turn.text,
                thoughts=node.turn.thoughts or turn.thoughts,
                details=node.turn.details or turn.details,
            )
            node.predecessors += new_nodes
            new_nodes = []
        self._nodes += new_nodes

    def add_tool_call(self, call: ToolCall) -> None:
        """Add the call from a tool span. It becomes a separate turn only if no model turn requests it."""
        node = _TurnNode(Turn(role=Role.ASSISTANT, calls=(call,)))
        self._nodes.append(node)
        self._tool_span_calls.append((node, call))

    def build_turns(self) -> list[Turn]:
        tool_span_nodes = {node for node, _ in self._tool_span_calls}
        ordered_nodes = list(self._iterate_nodes())
        pending_calls = _PendingCalls(node.turn for node in ordered_nodes if node not in tool_span_nodes)
        matched_nodes = {node for node, call in self._tool_span_calls if pending_calls.match_result(call)}
        remaining_turns = [node.turn for node in ordered_nodes if node not in matched_nodes]
        return merge_tool_results([pending_calls.attach_results(turn) for turn in remaining_turns])

    def _iterate_nodes(self) -> Iterator[_TurnNode]:
        stack = [(node, False) for node in reversed(self._nodes)]
        while stack:
            node, is_expanded = stack.pop()
            if is_expanded:
                yield node
            else:
                stack.append((node, True))
                stack += [(predecessor, False) for predecessor in reversed(node.predecessors)]


def merge_tool_results(turns: Sequence[Turn]) -> list[Turn]:
    """Return `turns` with each tool result moved from its own turn to the matching call."""
    pending_calls = _PendingCalls(turns)
    remaining_turns = [
        turn
        for turn in _split_tool_results(turns)
        if not (turn.role is Role.TOOL and pending_calls.match_result(turn.calls[0]))
    ]
    return [pending_calls.attach_results(turn) for turn in remaining_turns]


def get_last_user_text(turns: Sequence[Turn]) -> str | None:
    return next((turn.text for turn in reversed(turns) if turn.role is Role.USER and turn.text), None)


def get_final_response(turns: Sequence[Turn]) -> str | None:
    """Return the assistant's last response, or None if a user turn or a tool call follows it."""
    for turn in reversed(turns):
        if turn.is_final_response:
            return turn.text
        if turn.role is Role.USER or turn.calls:
            break
    return None


def make_turn_key(turn: Turn) -> Hashable:
    """Return a key that is equal for duplicates of a turn.

    It omits call IDs outside tool turns, because some libraries assign a new ID each time they log a call.
    It omits the text beside tool calls, because some libraries drop that text from the history.
    """
    if turn.role is Role.TOOL:
        return tuple((call.id or call.name, call.result or call.error) for call in turn.calls)
    if turn.calls:
        return turn.role, tuple((call.name, call.arguments) for call in turn.calls)
    text = format_payload(decode_json_container((turn.text or "").strip())) or ""  # normalizes JSON
    return turn.role, text, None if text else (turn.thoughts, turn.details)


def _split_tool_results(turns: Iterable[Turn]) -> Iterator[Turn]:
    for turn in turns:
        if turn.role is Role.TOOL:
            yield from (Turn(role=Role.TOOL, calls=(call,)) for call in turn.calls)
        else:
            yield turn


@dataclass(eq=False)
class _PendingCall:
    """A tool call, and whether a result has been matched to it."""

    call: ToolCall
    is_complete: bool = False


class _PendingCalls:
    """The tool calls in a sequence of turns. Each call accepts one result."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        self._by_turn_id: dict[int, list[_PendingCall]] = {}
        self._queues_by_key: dict[Hashable, deque[_PendingCall]] = defaultdict(deque)
        for turn in turns:
            if turn.role is not Role.TOOL and turn.calls:
                self._by_turn_id[id(turn)] = [_PendingCall(call) for call in turn.calls]
                for pending_call in self._by_turn_id[id(turn)]:
                    for key in _make_match_keys(pending_call.call):
                        self._queues_by_key[key].append(pending_call)

    def match_result(self, tool_result: ToolCall) -> bool:
        """Assign `tool_result` to the first matching call. Return False if no call matches."""
        for key in _make_match_keys(tool_result):
            queue = self._queues_by_key[key]
            while queue and queue[0].is_complete:
                queue.popleft()
            if queue:
                match = queue.popleft()
                match.is_complete = True
                match.call = replace(
                    match.call,
                    result=match.call.result if tool_result.result is None else tool_result.result,
                    error=match.call.error or tool_result.error,
                )
                return True
        return False

    def attach_results(self, turn: Turn) -> Turn:
        pending_calls = self._by_turn_id.get(id(turn))
        return (
            replace(turn, calls=tuple(pending_call.call for pending_call in pending_calls))
            if pending_calls
            else turn
        )


def _make_match_keys(call: ToolCall) -> list[Hashable]:
    """Return the keys that match a call with its result, the most specific first."""
    name = call.name.lower().replace(" ", "_")  # a span may have the display name of the tool
    return [*([("id", call.id)] if call.id else []), (name, call.arguments or ""), name]
