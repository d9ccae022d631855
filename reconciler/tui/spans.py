"""Lists the spans and events of a run that a verdict can address."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler import Address, ListedTrace
from reconciler.render.common.lines import truncate_line
from reconciler.render.traces.spans import format_span_fields, format_span_summary, walk_tree

_MAX_BRANCH_LENGTH = 24  # characters of a span's tree prefix


def iterate_span_fields(trace: ListedTrace, address: Address | None) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield (label, data by label) for each span at or below `address`, or each event of its turn."""
    spans = trace.spans
    if not spans.lists_spans:
        return
    selected = spans.find_span((address or trace.address).child_id)
    if selected and spans.is_session:
        span_ids = {event.id for event in spans.spans if event.turn == selected.turn}
    else:
        span_ids = {span.id for span in (spans.get_subtree(selected) if selected else spans.spans)}
    for span, branch, _ in walk_tree(spans):
        if span.id in span_ids:
            indent = "·" * (len(branch[-_MAX_BRANCH_LENGTH:]) // 3)  # a title's spaces are collapsed
            yield f"{indent} {format_span_summary(span)}".lstrip(), format_span_fields(span)


def list_span_choices(trace: ListedTrace) -> list[tuple[str, Address]]:
    """Return (label, address) for the complete run, and then for each span, or each event of its turn."""
    run_address, spans = trace.address, trace.spans
    noun = "session" if run_address.is_whole_session else "turn" if run_address.event else "trace"
    choices = [(f"The whole {noun}", run_address)]
    if not spans.lists_spans:
        return choices
    if not spans.is_session:
        tree = walk_tree(spans)
        return choices + [
            (
                f"{branch[-_MAX_BRANCH_LENGTH:]}{format_span_summary(span)}  {span.id}",
                run_address.with_span(span.full_id),
            )
            for span, branch, _ in tree
        ]
    last_event = spans.find_span(run_address.event)
    for event in spans.spans:
        if last_event and event.turn == last_event.turn and event is not last_event:
            messages = (
                turn.text or " ".join(call.name for call in turn.calls) for turn in event.payload.output_turns
            )
            choices.append(
                (
                    f"{event.name}: {truncate_line(' '.join(messages), 50)}  {event.id}",
                    replace(run_address, event=event.id),
                )
            )
    return choices
