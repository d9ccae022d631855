"""The heading, the help and the summary of a review session, as plain text."""

from collections.abc import Sequence

from reconciler import ListedTrace, ReviewSession
from reconciler.render.common.lines import format_count
from reconciler.render.traces.runs import get_trace_heading_fields
from reconciler.tui.keys import KEY_GROUPS
from reconciler.tui.sections import CategorySection, CriterionSection, Section


def format_heading(session: ReviewSession, trace: ListedTrace | None) -> str:
    position = "Done" if session.is_at_end else f"{session.index + 1:,}/{session.trace_count:,}"
    fields = [position, session.queue_progress, *(get_trace_heading_fields(trace) if trace else ())]
    return "  ".join(filter(None, fields))


def format_save_state(session: ReviewSession) -> str:
    """Return whether the current review is saved, and its `key`."""
    entries = session.entries
    state = "not saved" if session.index in session.unsaved_indexes else "saved" if entries else ""
    key = entries[0].identity.key if entries else None
    return f"{state}  key: {key}" if key else state


def format_summary(session: ReviewSession, *, subject: str) -> list[str]:
    """Return sentences that state what `subject`, the reviewer, has saved in `session`."""
    draft_count = sum(review.draft for review in session.saved_reviews.values())
    verdict_count = len(session.saved_reviews) - draft_count
    if session.settles_disputes:
        summary = (
            f"{subject} settled {verdict_count:,} of {format_count(session.trace_count, 'disputed item')}"
        )
    else:
        summary = f"{subject} judged {verdict_count:,} of {format_count(session.trace_count, 'trace')}"
    if verdict_count:
        summary += (
            f", in {format_count(session.written_entry_count, 'entry', 'entries')}. `fbr plan` shows them"
        )
    sentences = [f"{summary}."]
    if draft_count:
        sentences.append(f"{format_count(draft_count, 'draft')} saved: `fbr review --drafts` reopens them.")
    if partial_count := sum(bool(session.list_missing_criteria(index)) for index in session.saved_reviews):
        count = format_count(partial_count, "trace")
        sentences.append(f"{count} saved without some criteria: `fbr review --partial` reopens them.")
    if session.queue_progress:
        sentences.append(f"Queue {session.queue_progress}.")
    return sentences


def list_help_rows(sections: Sequence[Section]) -> list[tuple[str, str]]:
    """Return (label, text) for each key, then for each category and each criterion that has a definition."""
    rows = [(key_group.label, key_group.description) for key_group in KEY_GROUPS]
    definitions = []
    for section in sections:
        if isinstance(section, CategorySection):
            definitions += [
                (key, ": ".join(filter(None, [choice.label, choice.description])))
                for key, choice in section.choices_by_key.items()
            ]
        elif isinstance(section, CriterionSection) and section.criterion.description:
            definitions.append(("", f"{section.title}: {section.criterion.description}"))
    return [*rows, ("", ""), *definitions] if definitions else rows
