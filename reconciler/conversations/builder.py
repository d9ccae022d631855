"""Builds the conversation at an address in a trace. This is the source of every prompt and output shown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from reconciler.conversations.endpoints import (
    Endpoint,
    find_answer,
    find_question,
    format_tool_calls,
    get_input_turns,
    get_output_turns,
    get_prompt,
    get_response,
    is_independent_call,
)
from reconciler.conversations.outline import Outline, sort_by_end
from reconciler.conversations.transcript import (
    Transcript,
    get_final_response,
    get_last_user_text,
    merge_tool_results,
)
from reconciler.model.addresses import Address
from reconciler.model.conversations import Conversation, Role, SpanError, ToolCall, Turn
from reconciler.model.traces import DEFAULT_SPAN_ERROR, PromptResponse, Span, Trace

_MAX_PRECEDING_EVENTS = 50  # session events that are included before a turn
_MAX_HISTORY_EVENTS = 500  # those, and the ones that `list_omitted_history` returns


def build_conversation(trace: Trace, child_id: str | None = None) -> Conversation:
    """Build the conversation of `trace` (fetched with payloads), or of its span or event `child_id`."""
    span = trace.get_span_or_root(child_id)
    if child_id and span is None:
        span = trace.find_agent_span(None)
    if span and span.payload.conversation:
        return span.payload.conversation
    if trace.is_session:
        return _build_session_conversation(trace, span) if span else Conversation()
    if span and child_id:
        return _build_span_conversation(trace.get_subtree(span), is_subtree=True)
    return _build_span_conversation(trace.spans_in_tree_order, is_subtree=False)


def list_omitted_history(session: Trace, event_id: str | None) -> list[Turn]:
    """Return the turns that precede those in the conversation of the event `event_id`."""
    if (event := session.find_span(event_id)) is None:
        return []
    history = session.list_history(_find_turn_start(session, event), max_count=_MAX_HISTORY_EVENTS)
    return _merge_event_turns(history[:-_MAX_PRECEDING_EVENTS])


def build_prompt_response(address: Address, trace: Trace) -> PromptResponse:
    """Return the agent name, the prompt and the output at `address`."""
    span = trace.get_span_or_root(address.child_id)
    agent = span if trace.is_session else trace.find_agent_span(span)
    conversation = build_conversation(trace, address.child_id)
    if (
        address.child_id
        and agent
        and agent is not span
        and not (conversation.input and (conversation.output or conversation.errors))
    ):
        agent_conversation = build_conversation(trace, agent.id)
        is_empty = not (conversation.input or conversation.output or conversation.errors)
        conversation = (
            agent_conversation
            if is_empty
            else replace(conversation, input=conversation.input or agent_conversation.input)
        )
    return PromptResponse(
        agent_name=(span and span.agent_name) or (agent and agent.agent_name) or None,
        prompt=conversation.input,
        output=conversation.output,
        error=conversation.error,
    )


def build_span_prompt_response(trace: Trace, span: Span) -> PromptResponse:
    """Return the prompt and the output of `span` alone, excluding its descendants."""
    if trace.is_session or span.payload.conversation:
        conversation = build_conversation(trace, span.id)
    else:
        conversation = _build_span_conversation([span], is_subtree=True)
    error = span.error or (conversation.error if span.payload.conversation else None)
    return PromptResponse(
        agent_name=span.agent_name, prompt=conversation.input, output=conversation.output, error=error
    )


def _build_span_conversation(spans: Sequence[Span], *, is_subtree: bool) -> Conversation:
    """Build the conversation of `spans`, which are in tree order."""
    errors = _collect_errors(sort_by_end(spans, tree=spans))
    outline = Outline(spans, is_subtree=is_subtree)
    if len(outline.spans) == 1 and (call := _get_tool_call(outline.spans[0])):
        turns = [Turn(role=Role.ASSISTANT, calls=(call,))]
        return Conversation(
            turns=turns, errors=errors, input=call.arguments, output=call.result, documents=outline.documents
        )
    question = find_question(outline)
    answer = find_answer(outline, question.text)
    return Conversation(
        turns=_build_turns(outline, question, answer),
        errors=errors,
        input=question.text,
        output=answer.text,
        documents=outline.documents,
    )


def _build_turns(outline: Outline, question: Endpoint, answer: Endpoint) -> list[Turn]:
    """Merge the turns of the application, its model calls and its tools."""
    answering_call = _find_answering_call(outline.model_calls, answer.text)
    is_exchange_known = bool(answer.turns or (answer.text and question.text))
    # If the answer is unknown and there are several responses, each is shown after its own prompt.
    replaces_templates = (
        bool(answer.text) or sum(bool(get_response(span)) for span in outline.model_calls) <= 1
    )
    transcript = Transcript()
    transcript.add_turns(question.turns)
    last_input_turns = list(question.turns)
    for span in sort_by_end([*outline.model_calls, *outline.tool_spans], tree=outline.spans):
        if call := _get_tool_call(span):
            transcript.add_tool_call(call)
            continue
        input_turns, output_turns = get_input_turns(span.payload), get_output_turns(span.payload)
        if span is answering_call:
            output_turns = _split_preamble(output_turns, answer.text)
        elif is_exchange_known and _is_auxiliary_call(span, answering_call, question.text):
            continue
        elif span.error:  # a later call replaced this partial response
            output_turns = []
        if question.turns and question.text and replaces_templates:
            input_turns = _replace_template(input_turns, question)
        transcript.add_turns(_concatenate_turns(input_turns, output_turns))
        if span is answering_call and input_turns:
            last_input_turns = input_turns
    output_turns = list(answer.turns)
    # Unless the application returns the whole conversation, its model calls are the more exact record.
    if outline.model_calls and not any(turn.role is Role.USER for turn in output_turns):
        output_turns = output_turns[-1:]
    if output_turns:
        transcript.add_turns(_concatenate_turns(last_input_turns, output_turns))
    return transcript.build_turns()


def _get_tool_call(span: Span) -> ToolCall | None:
    call = span.payload.tool_call
    return call and replace(call, error=span.error or call.error)


def _find_answering_call(model_calls: Sequence[Span], answer: str | None) -> Span | None:
    """Return the last of `model_calls` whose response ends with `answer`, or else the last one."""
    for span in reversed(model_calls):
        if answer and (get_response(span) or "").rstrip().endswith(answer):
            return span
    return model_calls[-1] if model_calls else None


def _is_auxiliary_call(call: Span, answering_call: Span | None, question: str | None) -> bool:
    """Return True for a model call with its own prompt and no tools, such as one that rewrites a query."""
    if any(turn.calls for turn in (*call.payload.input_turns, *call.payload.output_turns)):
        return False
    if get_prompt(call) not in (question, None):
        return True
    return answering_call is not None and is_independent_call(call, answering_call)


def _replace_template(turns: list[Turn], question: Endpoint) -> list[Turn]:
    """Replace the user turn that was built from `question` with the question itself."""
    indexes = [index for index, turn in enumerate(turns) if turn.role is Role.USER]
    text = question.text or ""
    matches = [index for index in indexes if text in (turns[index].text or "")]
    if not matches and len(indexes) != 1:
        return turns
    index = (matches or indexes)[-1]
    return [*turns[:index], replace(turns[index], text=text), *turns[index + 1 :]]


def _split_preamble(turns: list[Turn], answer: str | None) -> list[Turn]:
    """Move the text that precedes `answer` in the last of `turns` to its thoughts."""
    text = (get_final_response(turns[-1:]) or "").rstrip()
    if not (answer and text != answer and text.endswith(answer)):
        return turns
    thoughts = "\n".join(filter(None, [turns[-1].thoughts, text.removesuffix(answer).strip()]))
    return [*turns[:-1], replace(turns[-1], text=answer, thoughts=thoughts or None)]


def _concatenate_turns(input_turns: Sequence[Turn], output_turns: Sequence[Turn]) -> list[Turn]:
    """Concatenate the input and output turns, unless the outputs already contain the inputs.

    A graph's outputs repeat its inputs, possibly after the history of its thread. A model's do not.
    """
    question = get_last_user_text(input_turns)
    if any(turn.role is Role.USER and turn.text == question for turn in output_turns):
        return list(output_turns)
    return [*input_turns, *output_turns]


def _collect_errors(spans: Iterable[Span]) -> list[SpanError]:
    """Return each error once, for the span in which it originated, although it propagates to ancestors."""
    errors: dict[str, SpanError] = {}
    last_message = None
    for span in spans:
        # An ancestor may wrap the message in additional text.
        if span.error and not (last_message and last_message in span.error):
            errors.setdefault(span.error, SpanError(span=span.name, message=span.error))
            last_message = span.error if span.error != DEFAULT_SPAN_ERROR else None
    return list(errors.values())


def _build_session_conversation(session: Trace, event: Span) -> Conversation:
    """Build the conversation up to `event`. A session's events are sequential and contain no duplicates."""
    end = session.get_span_index(event) + 1
    start = _find_turn_start(session, event)
    turn_events = session.spans[start:end]
    events = [*session.list_history(start, max_count=_MAX_PRECEDING_EVENTS), *turn_events]
    turns = _merge_event_turns(events)
    return Conversation(
        turns=turns,
        errors=_collect_errors(turn_events),
        input=get_last_user_text(turns),
        output=get_final_response(event.payload.output_turns)
        or format_tool_calls(event.payload.output_turns)
        or _format_tool_results(event),
    )


def _find_turn_start(session: Trace, event: Span) -> int:
    start = session.get_span_index(event)
    while start > 0 and session.spans[start - 1].turn == event.turn:
        start -= 1
    return start


def _merge_event_turns(events: Iterable[Span]) -> list[Turn]:
    return merge_tool_results([turn for event in events for turn in event.payload.output_turns])


def _format_tool_results(event: Span) -> str | None:
    results = (
        call.result for turn in event.payload.output_turns if turn.role is Role.TOOL for call in turn.calls
    )
    return "\n".join(filter(None, results)) or None
