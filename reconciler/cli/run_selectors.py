"""The options that select runs, shared by traces, review and queue create."""

from typing import Annotated

import typer

from reconciler import DEFAULT_LIMIT, RunSelectorOptions, check_mutually_exclusive
from reconciler.cli.options import create_string_option, parse_key_value_pairs, with_options


def _build_run_selector(
    since: Annotated[
        str | None, create_string_option("--since", "DURATION", "From the last 30m, 24h, 7d or 2w.")
    ] = None,
    after: Annotated[
        str | None, create_string_option("--after", "TIME", "From this ISO 8601 time on.")
    ] = None,
    before: Annotated[
        str | None, create_string_option("--before", "TIME", "Before this ISO 8601 time.")
    ] = None,
    trace_id: Annotated[
        list[str] | None, create_string_option("--trace-id", "ID", "This trace, by ID or URL. Repeatable.")
    ] = None,
    session_id: Annotated[str | None, create_string_option("--session", "ID", "Only this session.")] = None,
    agent_version: Annotated[
        str | None, create_string_option("--agent-version", "VERSION", "Only this agent version.")
    ] = None,
    tag: Annotated[
        list[str] | None, create_string_option("--tag", "KEY=VALUE", "With this tag. Repeatable.")
    ] = None,
    errored: Annotated[bool, typer.Option("--errored", help="Only runs that failed.")] = False,
    search: Annotated[
        list[str] | None,
        create_string_option("--search", "TEXT", "With this text in the question or the answer. Repeatable."),
    ] = None,
    negative: Annotated[bool, typer.Option("--negative", help="Only runs with a thumbs-down.")] = False,
    feedback: Annotated[
        list[str] | None,
        create_string_option("--feedback", "CONDITION", "With feedback such as 'score<0.5'. Repeatable."),
    ] = None,
    source: Annotated[
        str | None,
        create_string_option("--source", "TYPE", "For --negative and --feedback: human, judge or code."),
    ] = None,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="Only runs with no entry, or none by --reviewer.")
    ] = False,
    reviewed: Annotated[
        bool, typer.Option("--reviewed", help="Only runs with an entry, or one by the reviewer.")
    ] = False,
    drafts: Annotated[
        bool, typer.Option("--drafts", help="Only runs with a draft, or one by the reviewer.")
    ] = False,
    category: Annotated[
        list[str] | None,
        create_string_option("--category", "NAME", "With an entry in this category. Repeatable."),
    ] = None,
    disputed: Annotated[
        bool, typer.Option("--disputed", help="Only runs with differing verdicts and no final one.")
    ] = False,
    queue: Annotated[
        str | None,
        create_string_option("--queue", "NAME", "The runs of this queue, or the reviewer's share."),
    ] = None,
    sessions: Annotated[bool, typer.Option("--sessions", help="Whole sessions instead of runs.")] = False,
    reviewer: Annotated[
        str | None,
        create_string_option(
            "--reviewer", "NAME", "Whose entries and queue share count. review defaults to git's user.name."
        ),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="A random sample of N matching runs.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The random seed of --sample (0 by default).")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help=f"The newest N ({DEFAULT_LIMIT} by default).")
    ] = None,
    select_all: Annotated[bool, typer.Option("--all", help="Every matching run, with no limit.")] = False,
) -> RunSelectorOptions:
    check_mutually_exclusive({"--limit": limit, "--all": select_all})
    selection = RunSelectorOptions(
        since=since,
        after=after,
        before=before,
        trace=trace_id,
        session=session_id,
        agent_version=agent_version,
        tags=parse_key_value_pairs("--tag", "KEY=VALUE", tag or []),
        errored=errored,
        search=search,
        negative=negative,
        feedback=feedback,
        source=source,
        unreviewed=unreviewed,
        reviewed=reviewed,
        drafts=drafts,
        category=category,
        disputed=disputed,
        queue=queue,
        sessions=sessions,
        reviewer=reviewer,
        sample=sample,
        seed=seed,
    )
    if limit or select_all:
        selection["limit"] = limit
    return selection


with_run_selector = with_options("selection", _build_run_selector)
