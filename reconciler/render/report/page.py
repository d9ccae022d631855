"""Renders the report as one self-contained HTML page."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime
from itertools import batched
from typing import Any

import jinja2

from reconciler.analytics.agreement import Agreement
from reconciler.analytics.report import Report
from reconciler.query.record_filters import Filters
from reconciler.render.analytics.agreement import build_disagreement_tables, build_metric_tables
from reconciler.render.common.lines import format_count
from reconciler.render.common.tables import Link, UntrustedText
from reconciler.render.queues import build_queue_table
from reconciler.render.report.charts import format_fragment
from reconciler.render.report.records import (
    CONVERSATION_BATCH_SIZE,
    STANDING_HINTS,
    assign_conversation_ids,
    format_utc_time,
    serialize_conversations,
    serialize_items,
)
from reconciler.render.report.series import build_overview_chart, build_series

_RECORD_BATCH_SIZE = 1000
# The files are concatenated in this order. While it loads, each uses only the files before it.
_SCRIPT_NAMES = (
    *(
        "elements",
        "state",
        "records",
        "drift",
        "fields",
        "search",
        "highlights",
        "facets",
        "sorting",
        "filters",
    ),
    *("conversations", "details", "rows", "table", "figures", "page"),
)


def render_report(report: Report, *, owner: str, targets: Sequence[str], filters: Filters) -> Iterator[bytes]:
    """Return the page in chunks, so that the complete page is never in memory."""
    conversation_ids = assign_conversation_ids(report.feedback)
    statistics = report.statistics.items()
    selects_by_verdict = bool(filters.sentiment or filters.categories or filters.category_ids)
    opens_on_records = selects_by_verdict or filters.address.parent_id or not report.statistics
    chunks = _load_template().generate(
        report=report,
        owner=owner,
        targets=targets,
        generated_at=format_utc_time(datetime.now(UTC)),
        filters=list(_describe_filters(filters)),
        selects_by_verdict=selects_by_verdict,
        default_view="records" if opens_on_records else "statistics",
        default_order="session" if filters.address.session else "newest",
        overview_charts=[build_overview_chart(origin, groupings[0]) for origin, groupings in statistics],
        series_list=[
            series for origin, groupings in statistics for series in build_series(origin, groupings)
        ],
        agreement_sections=list(map(_build_agreement_section, [report.agreement, *report.judge_agreements])),
        queue_tables=list(map(build_queue_table, report.queues)),
        standing_hints=STANDING_HINTS,
        script_names=_SCRIPT_NAMES,
        record_batches=batched(
            serialize_items(report.feedback, conversation_ids), _RECORD_BATCH_SIZE, strict=False
        ),
        conversation_batches=batched(
            serialize_conversations(conversation_ids), CONVERSATION_BATCH_SIZE, strict=False
        ),
    )
    return (chunk.encode(errors="backslashreplace") for chunk in chunks)  # escapes surrogates


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.tests["untrusted"] = lambda cell: isinstance(cell, UntrustedText)
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    environment.filters["number"] = "{:,}".format
    environment.filters["percent"] = "{:.1%}".format
    environment.filters["week_start"] = lambda week: f"{date.fromisoformat(week):%b %d}"
    return environment.get_template("report.html")


def _build_agreement_section(agreement: Agreement) -> dict[str, Any]:
    items = [
        *agreement.expectations,
        *(item for criterion in agreement.criteria for item in criterion.disagreements),
    ]
    return {
        "judge": agreement.against,
        "notes": agreement.notes,
        "metric_tables": build_metric_tables(agreement),
        "disagreement_tables": build_disagreement_tables(agreement),
        "fragments_by_address": {
            str(item.address): format_fragment({"view": "records", "search": f'"{item.address.parent_id}"'})
            for item in items
        },
        "disagreement_count_text": format_count(len(items), "disagreement"),
    }


def _describe_filters(filters: Filters) -> Iterator[str]:
    """Yield a description of each filter that is set."""
    values_by_label = {
        "criterion": filters.names,
        "reviewer": filters.reviewers,
        "source": filters.sources,
        "category": filters.categories,
        "category id": filters.category_ids,
        "status": filters.statuses,
    }
    if filters.sentiment:
        yield f"only {filters.sentiment}"
    if filters.managed is not None:
        yield "only this project's records" if filters.managed else "only records that are not this project's"
    for field, id in (filters.address.to_json() | filters.agent.to_json()).items():
        yield f"{field.replace('_', ' ')} {id}"
    yield from (
        f"{label} {' or '.join(sorted(values))}" for label, values in values_by_label.items() if values
    )
    if filters.after:
        yield f"created from {format_utc_time(filters.after)} UTC"
    if filters.before:
        yield f"created before {format_utc_time(filters.before)} UTC"
    if filters.include_overridden:
        yield "with overridden records"
