"""The options that state an entry's fields."""

from pathlib import Path
from typing import Annotated

import typer

from reconciler import EntryFields, parse_entry_arguments
from reconciler.cli.filters import parse_sentiment_flags
from reconciler.cli.options import create_string_option, with_options

OverallOption = Annotated[
    bool, typer.Option("--overall", help="Only overall verdicts, which have no --name.")
]
EntryFileOption = Annotated[
    Path | None, typer.Option("--file", metavar="PATH", help="Only entries in this feedback file.")
]


def _build_identity_fields(
    trace_id: Annotated[
        str | None, create_string_option("--trace-id", "ID", "The trace's ID or URL.")
    ] = None,
    job_key: Annotated[
        str | None, create_string_option("--job-key", "KEY", "A job, instead of a trace.")
    ] = None,
    span_id: Annotated[
        str | None, create_string_option("--span-id", "ID", "A span's id, or `agent`. The root needs none.")
    ] = None,
    session_id: Annotated[
        str | None,
        create_string_option("--session", "ID", "A session. A verdict on all of it has no --event."),
    ] = None,
    event: Annotated[str | None, create_string_option("--event", "ID", "The session's event.")] = None,
    name: Annotated[
        str | None, create_string_option("--name", "NAME", "The criterion. An overall verdict has none.")
    ] = None,
    reviewer: Annotated[str | None, create_string_option("--reviewer", "NAME", "The reviewer.")] = None,
    key: Annotated[
        str | None, create_string_option("--key", "KEY", "Distinguishes several reviews of one span.")
    ] = None,
    final: Annotated[bool, typer.Option("--final", help="The verdict that settles its item.")] = False,
) -> EntryFields:
    return EntryFields(
        trace=trace_id,
        job=job_key,
        span=span_id,
        session=session_id,
        event=event,
        key=key,
        name=name,
        reviewer=reviewer,
        final=final or None,
    )


with_identity_fields = with_options("identity", _build_identity_fields)


@with_identity_fields
def _build_entry_fields(
    identity: EntryFields,
    positive: Annotated[bool, typer.Option("--positive", help="A thumbs up.")] = False,
    negative: Annotated[bool, typer.Option("--negative", help="A thumbs down.")] = False,
    value: Annotated[
        str | None,
        create_string_option("--value", "VALUE", "The criterion's value: true, false, a number or text."),
    ] = None,
    expected: Annotated[
        str | None, create_string_option("--expected", "TEXT|JSON", "The expected answer.")
    ] = None,
    comment: Annotated[str | None, create_string_option("--comment", "TEXT", "The comment.")] = None,
    comment_file: Annotated[
        str | None,
        create_string_option("--comment-file", "PATH|-", "Read the comment from this file, or - for stdin."),
    ] = None,
    category: Annotated[
        list[str] | None, create_string_option("--category", "NAME", "A category. Repeatable.")
    ] = None,
    metadata: Annotated[
        str | None, create_string_option("--metadata", "JSON", "The metadata, as a JSON object.")
    ] = None,
    metadata_file: Annotated[
        str | None,
        create_string_option(
            "--metadata-file", "PATH|-", "Read the metadata from this file, or - for stdin."
        ),
    ] = None,
    agent_id: Annotated[str | None, create_string_option("--agent-id", "ID", "The agent's ID.")] = None,
    agent_version: Annotated[
        str | None, create_string_option("--agent-version", "VERSION", "The agent's version.")
    ] = None,
    draft: Annotated[bool, typer.Option("--draft", help="A note that gets no record yet.")] = False,
) -> EntryFields:
    sentiment = parse_sentiment_flags(positive=positive, negative=negative)
    parsed_fields = parse_entry_arguments(
        value=value,
        expected=expected,
        comment=comment,
        comment_file=comment_file,
        metadata=metadata,
        metadata_file=metadata_file,
    )
    return (
        identity
        | parsed_fields
        | EntryFields(
            draft=draft or None,
            sentiment=sentiment,
            categories=category,
            agent_id=agent_id,
            agent_version=agent_version,
        )
    )


with_entry_fields = with_options("fields", _build_entry_fields)
