"""Converts the rows of `export` to spreadsheet rows."""

from collections.abc import Sequence

from reconciler.export.dataset_fields import get_run_tags
from reconciler.export.reader import ExportRow
from reconciler.export.rows import FeedbackItem
from reconciler.model.content import format_value
from reconciler.render.common.spreadsheets import Column, SheetRow
from reconciler.render.traces.runs import build_conversation_columns, build_detail_columns


def build_export_columns(address: Sequence[str]) -> list[Column]:
    """Return the columns of an export: human-readable ones first, JSON ones last."""
    json_headings = ("expectations", "feedback", "inputs", "outputs", "messages", "documents")
    return [
        *build_conversation_columns(address),
        Column(heading="verdicts", width=45),
        *build_detail_columns(with_target=True),
        *(Column(heading=name, width=40) for name in json_headings),
    ]


def build_export_sheet_row(row: ExportRow) -> SheetRow:
    verdicts = "\n".join(map(_format_feedback, row["feedback"]))
    return row | {"trace": row.get("trace_id"), "verdicts": verdicts, "tags": get_run_tags(row)}


def _format_feedback(feedback: FeedbackItem) -> str:
    value, expected = feedback["value"], feedback["expected"]
    segments = [
        feedback.get("final") and "final,",
        feedback["reviewer"] and f"{feedback['reviewer']}:",
        feedback["sentiment"] if value is None else f"{feedback['name']} {format_value(value)}",
        None if expected is None else f"expects {format_value(expected)}",
        feedback["categories"] and f"[{', '.join(feedback['categories'])}]",
        feedback["comment"],
    ]
    return " ".join(filter(None, segments))
