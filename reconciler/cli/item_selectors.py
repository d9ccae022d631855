"""The options that select items, shared by stats and agreement."""

from typing import Annotated

import typer

from reconciler import ItemSelectorOptions
from reconciler.cli.filters import NameOption, ReviewerOption
from reconciler.cli.options import create_string_option, parse_key_value_pairs, with_options


def _build_item_selector(
    name: NameOption = None,
    overall: Annotated[bool, typer.Option("--overall", help="Only the overall verdict.")] = False,
    reviewer: ReviewerOption = None,
    since: Annotated[
        str | None, create_string_option("--since", "DURATION", "Traces from the last 30m, 24h, 7d or 2w.")
    ] = None,
    after: Annotated[
        str | None, create_string_option("--after", "TIME", "Traces from this ISO 8601 time on.")
    ] = None,
    before: Annotated[
        str | None, create_string_option("--before", "TIME", "Traces before this ISO 8601 time.")
    ] = None,
    agent_version: Annotated[
        str | None, create_string_option("--agent-version", "VERSION", "Only this agent version.")
    ] = None,
    tag: Annotated[
        list[str] | None, create_string_option("--tag", "KEY=VALUE", "Traces with this tag. Repeatable.")
    ] = None,
    queue: Annotated[str | None, create_string_option("--queue", "NAME", "Only this queue's runs.")] = None,
) -> ItemSelectorOptions:
    return ItemSelectorOptions(
        name=name,
        overall=overall,
        reviewer=reviewer,
        since=since,
        after=after,
        before=before,
        agent_version=agent_version,
        tags=parse_key_value_pairs("--tag", "KEY=VALUE", tag or []),
        queue=queue,
    )


with_item_selector = with_options("selection", _build_item_selector)
