"""Updates the feedback files from the services: import, pull and archive."""

from dataclasses import replace
from pathlib import Path

from reconciler.api.context import ProjectContext
from reconciler.backends.spec import get_traces_path
from reconciler.model.errors import Refused, UsageError, check_minimum
from reconciler.model.results import ResultList
from reconciler.query.record_filters import Filters
lazy from reconciler.api.plans import build_plan
lazy from reconciler.authoring.archive import ArchiveResult, archive_entries, check_archives
lazy from reconciler.authoring.pull.edits import pull_edits
lazy from reconciler.authoring.pull.results import PulledEdit
lazy from reconciler.authoring.record_import import ImportResult, import_records
lazy from reconciler.plan.plans import UNVERIFIED_EXPIRY_MESSAGE


def import_unmanaged_records(
    context: ProjectContext, filters: Filters, *, limit: int | None, file: Path | None
) -> ResultList[ImportResult]:
    if filters.managed:
        raise UsageError("--managed records have their entries already; `fbr pull` brings in edits to them")
    check_minimum("limit", limit, 1)
    service = context.create_record_service()
    results = import_records(service, context.files, filters, limit=limit, file=file)
    return ResultList(results, notices=sorted(service.notices), failures=sorted(service.failures))


def pull_record_edits(context: ProjectContext) -> ResultList[PulledEdit]:
    service = context.create_record_service(may_be_empty=False)
    edits = pull_edits(service, context.files)
    return ResultList(edits, notices=sorted(service.notices), failures=sorted(service.failures))


def archive_expired_entries(context: ProjectContext, *, include_deleted: bool) -> ResultList[ArchiveResult]:
    check_archives(context.working_copy, context.targets)
    plan = build_plan(context)
    _check_traces_are_complete(context)
    entries_by_target = {
        target.name: [*target.expired_entries, *(target.recordless_entries if include_deleted else ())]
        for target in plan.targets
        if not target.failure
    }
    warnings = {
        entry: UNVERIFIED_EXPIRY_MESSAGE for target in plan.targets for entry in target.unverified_entries
    }
    warnings |= {entry: "it has no record" for target in plan.targets for entry in target.recordless_entries}
    active_entries = {target.name: target.entries for target in plan.targets}
    results = [
        replace(result, warnings={entry: warnings[entry] for entry in result.moved if entry in warnings})
        for result in archive_entries(context.files, entries_by_target, active_entries=active_entries)
    ]
    return ResultList(results, failures=plan.failures)


def _check_traces_are_complete(context: ProjectContext) -> None:
    """Raise Refused if a trace could be in a part of a local `traces` path that was not read."""
    paths = list(filter(None, map(get_traces_path, context.targets)))
    reasons = [f"a sparse checkout hides {name}" for name in context.working_copy.list_sparse_files(paths)]
    if reasons := reasons or context.connections.list_notices():
        raise Refused(f"nothing was archived, because the traces cannot all be read: {reasons[0]}")
