"""The options that filter records, shared by list, import, export and report."""

from typing import Annotated

import typer

from reconciler import (
    NEGATIVE,
    POSITIVE,
    FilterOptions,
    check_mutually_exclusive,
    get_known_statuses,
)
from reconciler.cli.options import create_string_option, with_options

NameOption = Annotated[
    list[str] | None, create_string_option("--name", "NAME", "Only this criterion. Repeatable.")
]
ReviewerOption = Annotated[
    list[str] | None, create_string_option("--reviewer", "NAME", "Only this reviewer. Repeatable.")
]
QueueOption = Annotated[str | None, create_string_option("--queue", "NAME", "Only the runs of this queue.")]


def _build_filters(
    trace_id: Annotated[str | None, create_string_option("--trace-id", "ID", "Only this trace.")] = None,
    span_id: Annotated[str | None, create_string_option("--span-id", "ID", "Only this span.")] = None,
    session_id: Annotated[str | None, create_string_option("--session", "ID", "Only this session.")] = None,
    agent_id: Annotated[str | None, create_string_option("--agent-id", "ID", "Only this agent.")] = None,
    agent_version: Annotated[
        str | None, create_string_option("--agent-version", "VERSION", "Only this agent version.")
    ] = None,
    status: Annotated[
        list[str] | None,
        create_string_option("--status", "STATUS", f"{', '.join(get_known_statuses())}. Repeatable."),
    ] = None,
    name: NameOption = None,
    reviewer: ReviewerOption = None,
    source: Annotated[
        list[str] | None, create_string_option("--source", "SOURCE", "human, judge or code. Repeatable.")
    ] = None,
    positive: Annotated[bool, typer.Option("--positive", help="Only positive feedback.")] = False,
    negative: Annotated[bool, typer.Option("--negative", help="Only negative feedback.")] = False,
    category: Annotated[
        list[str] | None, create_string_option("--category", "NAME", "In this category. Repeatable.")
    ] = None,
    category_id: Annotated[
        list[str] | None,
        create_string_option("--category-id", "ID", "In the category with this ID. Repeatable."),
    ] = None,
    after: Annotated[
        str | None, create_string_option("--after", "TIME", "Created at or after this ISO 8601 time.")
    ] = None,
    before: Annotated[
        str | None, create_string_option("--before", "TIME", "Created before this ISO 8601 time.")
    ] = None,
    since: Annotated[
        str | None, create_string_option("--since", "DURATION", "Created in the last 30m, 24h, 7d or 2w.")
    ] = None,
    managed: Annotated[bool, typer.Option("--managed", help="Only this project's records.")] = False,
    unmanaged: Annotated[
        bool, typer.Option("--unmanaged", help="Only records that this project does not manage.")
    ] = False,
    overridden: Annotated[
        bool, typer.Option("--overridden", help="Also records that were overridden.")
    ] = False,
) -> FilterOptions:
    check_mutually_exclusive({"--managed": managed, "--unmanaged": unmanaged})
    return FilterOptions(
        trace=trace_id,
        span=span_id,
        session=session_id,
        agent_id=agent_id,
        agent_version=agent_version,
        status=status,
        name=name,
        reviewer=reviewer,
        source=source,
        overridden=overridden,
        sentiment=parse_sentiment_flags(positive=positive, negative=negative),
        category=category,
        category_id=category_id,
        after=after,
        before=before,
        since=since,
        managed=managed if managed or unmanaged else None,
    )


with_filters = with_options("filters", _build_filters)


def parse_sentiment_flags(*, positive: bool, negative: bool) -> str | None:
    """Return the sentiment that --positive or --negative selects, or None."""
    check_mutually_exclusive({"--positive": positive, "--negative": negative})
    if positive:
        return POSITIVE
    return NEGATIVE if negative else None
