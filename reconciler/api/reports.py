"""Builds the report, and writes it as HTML."""

from dataclasses import replace
from pathlib import Path

from reconciler.analytics.report import Report, build_report
from reconciler.api.context import ProjectContext
from reconciler.api.queues import list_queue_statuses
from reconciler.model.addresses import Address
from reconciler.query.record_filters import Filters
from reconciler.render.report.page import render_report
from reconciler.workspace.output.output_file import OutputFile


def create_report(
    context: ProjectContext, filters: Filters, path: Path | None, *, include_conversations: bool
) -> Report:
    """Build the report, and write it as HTML if `path` is set."""
    output = OutputFile(path, context.config) if path else None
    queues = list_queue_statuses(context) if filters.address == Address() else ()
    report = build_report(
        context.create_data_source(),
        context.working_copy,
        filters,
        include_conversations=include_conversations,
    )
    report = replace(report, queues=queues)
    if output:
        targets = [str(target) for target in context.targets]
        with output.open_binary() as file:
            file.writelines(
                render_report(report, owner=context.config.owner, targets=targets, filters=filters)
            )
    return report
