"""The facade that Python programs, the commands, the Action and the review screen all call."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Self, Unpack

from reconciler.api.context import ProjectContext
from reconciler.model.config import Config, Target
from reconciler.model.entries import Entry
from reconciler.model.errors import check_minimum, check_mutually_exclusive
from reconciler.runtime.context import DEFAULT_CONCURRENCY, Runtime
from reconciler.workspace.config.loader import find_config, load_config
from reconciler.workspace.feedback.repository import list_distinct_entries
lazy from reconciler.analytics.agreement import Agreement
lazy from reconciler.analytics.report import Report
lazy from reconciler.analytics.selection import ItemSelectorOptions
lazy from reconciler.analytics.statistics import Statistics
lazy from reconciler.api.analyses import compute_agreement, compute_statistics
lazy from reconciler.api.checkout import Checkout
lazy from reconciler.api.entry_sync import (
    archive_expired_entries,
    import_unmanaged_records,
    pull_record_edits,
)
lazy from reconciler.api.exports import ExportStream, write_export
lazy from reconciler.api.plans import PreparedApply, build_plan, prepare_apply, write_plan
lazy from reconciler.api.queues import CreatedQueue, create_queue, get_queue_status
lazy from reconciler.api.records import RecordList, get_record, get_spans, list_records
lazy from reconciler.api.reports import create_report
lazy from reconciler.api.reviews import start_review
lazy from reconciler.api.row_output import Output, WriteResult
lazy from reconciler.api.scopes import find_scope_target
lazy from reconciler.api.trace_output import write_traces
lazy from reconciler.api.traces import TraceStream, stream_traces
lazy from reconciler.api.validation import ValidationResult, validate_files
lazy from reconciler.authoring.add import EntryFields, add_entries, add_entry
lazy from reconciler.authoring.archive import ArchiveResult
lazy from reconciler.authoring.pull.results import PulledEdit
lazy from reconciler.authoring.record_import import ImportResult
lazy from reconciler.authoring.review.session import ReviewSession
lazy from reconciler.authoring.revision.edits import edit_entries, remove_entries
lazy from reconciler.authoring.revision.renames import rename_category, rename_criterion, rename_reviewer
lazy from reconciler.authoring.revision.results import RenameResult, RevisionResult
lazy from reconciler.authoring.spreadsheets.importer import import_spreadsheet
lazy from reconciler.authoring.spreadsheets.rows import SheetResult
lazy from reconciler.authoring.spreadsheets.tag_matching import TagMatcher
lazy from reconciler.engine.results import Result
lazy from reconciler.model.queue_status import QueueStatus
lazy from reconciler.model.results import ResultList
lazy from reconciler.plan.plans import Plan
lazy from reconciler.query.listed_traces import ListedTrace
lazy from reconciler.query.record_filters import FilterOptions, Filters
lazy from reconciler.query.run_selector import RunSelector, RunSelectorOptions
lazy from reconciler.query.sync_status import ListedRecord
lazy from reconciler.query.trace_views import TraceViewList

StrPath = str | os.PathLike[str]
Names = str | Iterable[str] | None


def open_project(
    directory: StrPath = ".",
    *,
    targets: str | Iterable[str] = (),
    env: Mapping[str, str] | None = None,
    concurrency: int | None = None,
    runtime: Runtime | None = None,
    search_parents: bool = True,
) -> Project:
    """Open the project whose fbr.yaml is in `directory` or, with `search_parents`, in an ancestor.

    No request is sent. `env` replaces the environment variables. `runtime` replaces `env` and `concurrency`.
    """
    check_mutually_exclusive({"`runtime`": runtime, "`env`": env})
    check_mutually_exclusive({"`runtime`": runtime, "`concurrency`": concurrency})
    check_minimum("concurrency", concurrency, 1)
    runtime = runtime or Runtime(os.environ if env is None else env, concurrency or DEFAULT_CONCURRENCY)
    config = find_config(Path(directory)) if search_parents else load_config(Path(directory).resolve())
    return Project(config, [targets] if isinstance(targets, str) else list(targets), runtime)


class Project:
    """A project with its selected targets. Each call rereads the files."""

    def __init__(self, config: Config, target_names: Sequence[str], runtime: Runtime) -> None:
        self._target_names = target_names
        self._runtime = runtime
        self._context = ProjectContext(config, target_names, runtime)

    @property
    def root(self) -> Path:
        """Return the directory that contains fbr.yaml."""
        return self._context.config.root

    @property
    def targets(self) -> Sequence[Target]:
        return self._context.targets

    def select_scope(self, scope: Mapping[str, str]) -> Project:
        """Return a project of the one target with this scope, such as `{"folder-key": key}`."""
        target = find_scope_target(self._load_context(), scope)
        return Project(self._context.config, [target.name], self._runtime)

    # Feedback files

    def validate_files(self) -> ValidationResult:
        """Validate the files offline. Raise InvalidFiles with all their problems."""
        return validate_files(self._load_context())

    def entries(self) -> ResultList[Entry]:
        """Return the entries, offline. An entry that several targets share is included once."""
        context = self._load_context()
        return ResultList(list_distinct_entries(context.files.read_targets(context.targets).values()))

    def add(self, *, file: StrPath | None = None, **fields: Unpack[EntryFields]) -> Entry:
        """Append one entry, offline. `file` is relative to the project, and defaults to a new file."""
        context = self._load_context()
        raw_fields: dict[str, Any] = dict(fields)
        return add_entry(context.entry_index, context.targets, raw_fields, self._resolve_file(file))

    def add_entries(
        self, entries: Iterable[Mapping[str, Any]], *, file: StrPath | None = None
    ) -> ResultList[Entry]:
        """Append an entry for each mapping of fields in `entries`, as `add` does: all of them or none."""
        context = self._load_context()
        return add_entries(context.entry_index, context.targets, entries, self._resolve_file(file))

    def add_from(
        self,
        sheet: StrPath,
        *,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        match: str | None = None,
        file: StrPath | None = None,
        yes: bool = False,
        **fields: Unpack[EntryFields],
    ) -> SheetResult:
        """Add and update entries from a spreadsheet, atomically. `fields` are defaults for its rows.

        `sheet` is relative to the working directory. `columns` maps field names to column headings.
        With `match="tag:KEY=COLUMN"`, a row's run is the one whose tag KEY equals its cell in COLUMN.
        Without `yes`, raise Refused if a row would overwrite content that `sheet` was not generated from.
        """
        context = self._load_context()
        return import_spreadsheet(
            context.files,
            context.targets,
            Path(sheet),
            columns=columns or {},
            encoding=encoding,
            matcher=None if match is None else TagMatcher(match, context.connections),
            raw_fields=fields,
            file=self._resolve_file(file),
            allow_overwrite=yes,
        )

    def edit_entry(
        self,
        *,
        unset: Names = None,
        all: bool = False,
        overall: bool = False,
        file: StrPath | None = None,
        **fields: Unpack[EntryFields],
    ) -> RevisionResult:
        """Edit the entry that the identity `fields` select, or with `all` each one. The others are set."""
        context = self._load_context()
        return edit_entries(
            context.files,
            context.targets,
            fields,
            unset=unset,
            edit_all=all,
            overall=overall,
            file=self._resolve_file(file),
        )

    def remove_entries(
        self,
        *,
        category: Names = None,
        overall: bool = False,
        file: StrPath | None = None,
        yes: bool = False,
        **fields: Unpack[EntryFields],
    ) -> RevisionResult:
        """Remove the entries that identity `fields`, `draft` and `category` select. Several need `yes`."""
        context = self._load_context()
        return remove_entries(
            context.files,
            context.targets,
            fields,
            category=category,
            overall=overall,
            file=self._resolve_file(file),
            yes=yes,
        )

    def rename_category(self, old: str, new: str) -> RenameResult:
        """Rename a category in the files of all targets, or merge it into `new` if that exists."""
        return rename_category(self._load_context().files, old, new)

    def rename_criterion(self, old: str, new: str) -> RenameResult:
        """Rename a criterion in the files of all targets, and note its old name in fbr.yaml."""
        return rename_criterion(self._load_context().files, old, new)

    def rename_reviewer(self, old: str, new: str) -> RenameResult:
        """Rename a reviewer in the files of all targets, and note the old name in fbr.yaml."""
        return rename_reviewer(self._load_context().files, old, new)

    def import_records(
        self, *, limit: int | None = None, file: StrPath | None = None, **filters: Unpack[FilterOptions]
    ) -> ResultList[ImportResult]:
        """Write entries for the unmanaged records that match `filters`. Return one result per target."""
        return import_unmanaged_records(
            self._load_context(), Filters.from_options(**filters), limit=limit, file=self._resolve_file(file)
        )

    def pull_edits(self) -> ResultList[PulledEdit]:
        """Write the edits that were made in the services into the entries."""
        return pull_record_edits(self._load_context())

    def archive_entries(self, *, include_deleted: bool = False) -> ResultList[ArchiveResult]:
        """Move expired entries to the archives. `include_deleted` adds those whose record was deleted."""
        return archive_expired_entries(self._load_context(), include_deleted=include_deleted)

    def start_review(
        self, *, partial: bool = False, **selection: Unpack[RunSelectorOptions]
    ) -> ReviewSession:
        """Start a review of the selected runs by `reviewer`, or else by git's user."""
        if partial:
            selection["reviewed"] = True
        return start_review(self._load_context(), RunSelector.from_options(**selection), partial=partial)

    # Queues

    def create_queue(
        self,
        name: str,
        *,
        assign: str | Iterable[str] = (),
        overlap: float = 0,
        **selection: Unpack[RunSelectorOptions],
    ) -> CreatedQueue:
        """Write queues/`name`.yaml with all selected runs. The share `overlap` of them gets two reviewers."""
        return create_queue(self._load_context(), name, selection, assign=assign, overlap=overlap)

    def get_queue_status(
        self, name: str | None = None, *, check: bool = False
    ) -> QueueStatus | ResultList[QueueStatus]:
        """Return the progress of one queue or of all, offline. `check` asks the service for expired runs."""
        return get_queue_status(self._load_context(), name, check=check)

    # Records and traces

    def records(
        self,
        *,
        detailed: bool = False,
        sort_by: str = "createdAt",
        sort_order: str = "desc",
        offset: int = 0,
        limit: int | None = None,
        allow_partial: bool = False,
        **filters: Unpack[FilterOptions],
    ) -> RecordList:
        """List the services' records. With `allow_partial`, failed targets and invalid files do not raise."""
        return list_records(
            self._load_context(),
            Filters.from_options(**filters),
            detailed=detailed,
            sort_by=sort_by,
            sort_order=sort_order,
            offset=offset,
            limit=limit,
            allow_partial=allow_partial,
        )

    def get_record(self, record_id: str, *, detailed: bool = False) -> ListedRecord:
        """Return the record with `record_id`. Raise QueryError if no target has it."""
        return get_record(self._load_context(), record_id, detailed=detailed)

    def get_spans(
        self,
        trace: str | None = None,
        *,
        job: str | None = None,
        scope: Mapping[str, str] | None = None,
        include_payloads: bool = True,
    ) -> TraceViewList:
        """Return the spans of a trace, session or job. `scope` maps a scope flag's name to its value."""
        return get_spans(
            self._load_context(), trace=trace, job=job, scope=scope or {}, include_payloads=include_payloads
        )

    def traces(self, **selection: Unpack[RunSelectorOptions]) -> ResultList[ListedTrace]:
        """List runs with their conversations, newest first: 20, unless `limit` or `sample` is set."""
        traces = self.stream_traces(**selection)
        return ResultList(traces, notices=traces.notices)

    def stream_traces(
        self, *, allow_partial: bool = False, **selection: Unpack[RunSelectorOptions]
    ) -> TraceStream:
        """Return an iterator over the result of `traces`, with only one batch in memory."""
        return stream_traces(
            self._load_context(),
            RunSelector.from_options(**selection),
            may_be_invalid=allow_partial,
            allow_failures=allow_partial,
        )

    def write_traces(
        self, output: Output, *, format: str | None = None, **selection: Unpack[RunSelectorOptions]
    ) -> WriteResult:
        """Write the selected traces to `output`, which is a path or a text stream."""
        return write_traces(self._load_context(), RunSelector.from_options(**selection), output, format)

    # Plan and apply

    def plan(
        self,
        *,
        changed_since: str | None = None,
        context: bool = False,
        max_deletes: int | None = None,
        out: StrPath | None = None,
    ) -> Plan:
        """Return the changes that `apply` would make, and write them to `out` as JSON if it is set."""
        return build_plan(
            self._load_context(),
            changed_since=changed_since,
            include_context=context,
            max_deletes=max_deletes,
            out=None if out is None else Path(out),
        )

    def write_plan(self, plan: Plan, out: StrPath, *, context: bool = False) -> None:
        """Write `plan` to `out` as JSON. Its prompts and outputs are included only with `context`."""
        write_plan(plan, Path(out), include_context=context)

    def apply(
        self,
        plan: Plan | None = None,
        *,
        yes: bool = False,
        force: bool = False,
        max_deletes: int | None = None,
    ) -> Result:
        """Apply `plan`, or a new plan if it is None.

        `yes` approves destructive changes. `force` also approves overwriting states that this checkout has
        never seen, and an apply from a checkout that is behind, sparse or in mid-merge.
        """
        with self.prepare_apply(plan, force=force, max_deletes=max_deletes) as prepared:
            return prepared.execute_plan(yes=yes)

    def prepare_apply(
        self,
        plan: Plan | None = None,
        *,
        force: bool = False,
        context: bool = False,
        max_deletes: int | None = None,
        digest: str | None = None,
        plan_file: StrPath | None = None,
        branch: str | None = None,
        on_long_wait: Callable[[], None] | None = None,
    ) -> AbstractContextManager[PreparedApply]:
        """Hold the apply lock for a `with` block, and yield the plan to inspect and execute.

        With `digest` or `plan_file`, `execute_plan` raises Refused unless the plan has that digest. With
        `branch`, it does so unless HEAD has the same project files as that branch of `origin`.
        """
        return prepare_apply(
            self._load_context(),
            plan,
            force=force,
            include_context=context,
            max_deletes=max_deletes,
            digest=digest,
            plan_file=None if plan_file is None else Path(plan_file),
            branch=branch,
            on_long_wait=on_long_wait,
        )

    def open_checkout(self, env: Mapping[str, str]) -> Checkout:
        """Run this project's git commands with `env`, and return its clone."""
        return Checkout(self._context.working_copy, env)

    # Analytics and exports

    def stats(
        self,
        *,
        by: str = "name",
        source: str | None = None,
        baseline: str | None = None,
        fail_on_regression: bool = False,
        against: str | None = None,
        **selection: Unpack[ItemSelectorOptions],
    ) -> Statistics:
        """Count the outcomes of the selected items in groups, separately for each criterion."""
        return compute_statistics(
            self._load_context(),
            selection,
            by=by,
            source=source,
            baseline=baseline,
            fail_on_regression=fail_on_regression,
            against=against,
        )

    def agreement(
        self,
        *,
        against: str | None = None,
        min_kappa: float | None = None,
        min_items: int | None = None,
        max_missing: float | None = None,
        **selection: Unpack[ItemSelectorOptions],
    ) -> Agreement:
        """Compute the reviewers' agreement with each other, or with the judge that `against` names."""
        return compute_agreement(
            self._load_context(),
            selection,
            against=against,
            min_kappa=min_kappa,
            min_items=min_items,
            max_missing=max_missing,
        )

    def build_report(
        self, output: StrPath | None = None, *, context: bool = False, **filters: Unpack[FilterOptions]
    ) -> Report:
        """Build the report, and write it to `output` as HTML if that is set. `context` adds conversations."""
        path = None if output is None else Path(output)
        return create_report(
            self._load_context(), Filters.from_options(**filters), path, include_conversations=context
        )

    def export(self, *, queue: str | None = None, **filters: Unpack[FilterOptions]) -> ExportStream:
        """Return an iterator of one row per reviewed trace. Traces are fetched in batches."""
        return ExportStream(self._load_context(), Filters.from_options(**filters), queue_name=queue)

    def write_export(
        self,
        output: Output,
        *,
        format: str | None = None,
        queue: str | None = None,
        **filters: Unpack[FilterOptions],
    ) -> WriteResult:
        """Write the rows of `export` to `output`, a path or a text stream. A previous export is updated."""
        return write_export(
            self._load_context(), Filters.from_options(**filters), output, format, queue_name=queue
        )

    def close(self) -> None:
        """Close the connections. A later call reopens them."""
        self._context.connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Project {self._context.config.owner} in {self.root}: {', '.join(map(str, self.targets))}>"

    def _load_context(self) -> ProjectContext:
        """Return the context, rebuilt if fbr.yaml was edited since the last call."""
        config = load_config(self.root)
        if config != self._context.config:
            self.close()
            self._context = ProjectContext(config, self._target_names, self._runtime)
        return self._context

    def _resolve_file(self, file: StrPath | None) -> Path | None:
        return None if file is None else self.root / file
