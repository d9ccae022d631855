"""Renders the progress of queues as tables."""

from collections.abc import Iterator

from reconciler.model.queue_status import QueueStatus
from reconciler.render.common.lines import BLANK_LINE, Line, format_count
from reconciler.render.common.tables import Table, UntrustedText, make_name_cell, render_text_tables


def render_created_queue(
    status: QueueStatus, *, file: str, is_new: bool, population_size: int
) -> Iterator[Line]:
    action = f"Wrote {file}" if is_new else f"{file} is up to date"
    yield Line(f"{action}: {status.run_count:,} of {format_count(population_size, 'matching run')}.")
    yield BLANK_LINE
    yield from render_text_tables([build_queue_table(status)])
    yield BLANK_LINE
    yield Line(f"Commit the file. Each reviewer then runs `fbr review --queue {status.name}`.")


def build_queue_table(status: QueueStatus) -> Table:
    counts = {"open": status.open_count, "expired": status.expired_count, "disputed": status.disputed_count}
    totals = [
        f"{status.done_count:,} of {format_count(status.run_count, 'run')} done",
        *(f"{count:,} {label}" for label, count in counts.items() if count),
    ]
    rows = []
    for progress in status.reviewers:
        row_counts = (
            progress.assigned_count,
            progress.done_count,
            progress.open_count,
            progress.expired_count,
        )
        rows.append([make_name_cell(progress.reviewer), *(f"{count:,}" for count in row_counts)])
    return Table(
        title=["Queue ", UntrustedText(status.name), f": {', '.join(totals)}"],
        headings=["reviewer", "assigned", "done", "open", "expired"],
        rows=rows,
    )
