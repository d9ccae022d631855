"""Adds and updates entries from spreadsheet rows, atomically."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from reconciler.authoring.add import select_target, validate_fields
from reconciler.authoring.entry_writer import resolve_file_name
from reconciler.authoring.revision.changes import locate_changes, write_changes
from reconciler.authoring.revision.snapshot import FileSnapshot
from reconciler.authoring.spreadsheets.conflicts import SheetConflictError
from reconciler.authoring.spreadsheets.rows import RowPlanner, SheetResult
from reconciler.authoring.spreadsheets.tag_matching import TagMatcher
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.config import Config, Target
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry
from reconciler.model.errors import check_mutually_exclusive
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.spreadsheets.columns import ColumnMapping, ColumnResolver
from reconciler.workspace.spreadsheets.reader import SpreadsheetReader, is_blank
from reconciler.workspace.spreadsheets.rows import Row
from reconciler.workspace.state import locks


def import_spreadsheet(
    files: FeedbackFiles,
    selected: Sequence[Target],
    sheet_path: Path,
    *,
    columns: Mapping[str, str],
    encoding: str | None,
    matcher: TagMatcher | None,
    raw_fields: Mapping[str, Any],
    file: Path | None,
    allow_overwrite: bool,
) -> SheetResult:
    """Import `sheet_path`. `raw_fields` has fallback fields for the rows. New entries go to `file`."""
    fallbacks = validate_fields(raw_fields, is_complete=False)
    if isinstance(fallbacks.get("categories"), str):
        fallbacks["categories"] = [fallbacks["categories"]]
    check_mutually_exclusive({"--draft": fallbacks.get("draft"), "--final": fallbacks.get("final")})
    if matcher:
        run_options = {f"`{name}`": fallbacks.get(name) for name in ("trace", "job", "session", "event")}
        check_mutually_exclusive({"--match": matcher, "--map trace": columns.get("trace"), **run_options})
        columns = {**columns, "trace": matcher.heading}
    resolver = ColumnResolver(files.config.rubric, columns, files.config.renames)
    reader = SpreadsheetReader(sheet_path, resolver, encoding=encoding)
    total = SheetResult()
    target_rows: Iterable[tuple[Target, Row]] = (
        matcher.match_rows(list(reader.read_rows()), total.notes)  # Its requests precede the lock.
        if matcher
        else _assign_row_targets(reader, files.config, selected, file, notices=total.notes)
    )
    with locks.lock_feedback_files(files.config.root):
        planners: dict[str, RowPlanner] = {}  # Keyed by target path, as is `file_names`.
        file_names: dict[str, str | None] = {}
        for target, row in target_rows:
            if target.path not in planners:
                name = file_names[target.path] = resolve_file_name(files, target, file)
                planners[target.path] = RowPlanner(files, target, file=name, fallbacks=fallbacks)
            planners[target.path].add_row(row)
        results = {path: planner.build_result() for path, planner in planners.items()}
        conflicts = [
            conflict for planner in planners.values() for conflict in planner.changes.find_conflicts()
        ]
        if conflicts and not allow_overwrite:
            raise SheetConflictError(conflicts)
        added: dict[str, list[Entry]] = {}  # by file name
        changes: dict[Entry, Entry | None] = {}
        for path, result in results.items():
            if result.added:
                name = file_names[path] or _get_batch_file_name(path, result.added, sheet_path.stem)
                added[name] = result.added
            changes |= {**result.changed, **dict.fromkeys(planners[path].changes.list_removed_entries())}
            total.changed |= result.changed
            total.unchanged += result.unchanged
            total.skipped += result.skipped
            total.archived += result.archived
            total.notes += result.notes
        total.added, backups = _write_entries(files, changes, added, with_backup=bool(conflicts))
    total.notes += (f"the overwritten entries are saved in {backup}" for backup in backups)
    total.notes += reader.notices
    return total


def _write_entries(
    files: FeedbackFiles,
    changes: Mapping[Entry, Entry | None],
    added: Mapping[str, Sequence[Entry]],
    *,
    with_backup: bool,
) -> tuple[list[Entry], list[str]]:
    """Write all or none. Return the `added` entries with their locations, and the names of the backups."""
    snapshot = FileSnapshot(files)
    command = "add" if with_backup else None
    written = write_changes(snapshot, locate_changes(snapshot, changes), added=added, command=command)
    located_entries = [
        entry
        for name, _, data in written.file_changes
        if name in added
        for entry in read_feedback(name, data or b"").entries[-len(added[name]) :]
    ]
    return located_entries, written.backups


def _get_batch_file_name(directory: str, entries: Sequence[Entry], stem: str) -> str:
    words = re.findall(r"[a-z0-9]+", stem.lower()[:60]) or ["sheet"]
    digest = compute_digest(sorted(entry.identity.sort_key for entry in entries))[:8]
    return f"{directory}/{'-'.join(words)}-{digest}.yaml".removeprefix("./")


def _assign_row_targets(
    reader: SpreadsheetReader,
    config: Config,
    selected: Sequence[Target],
    file: Path | None,
    *,
    notices: list[str],
) -> Iterator[tuple[Target, Row]]:
    """Yield each row with the target in its `target` column, or else the one that matches its address."""
    targets = {target.name: target for target in config.targets}
    select_for_fields = cache(lambda fields: select_target(config, selected, dict.fromkeys(fields), file))
    skipped_targets = set()
    for row in reader.read_rows():
        row_target = targets.get(str(row.cells_by_heading.get("target"))) if len(targets) > 1 else None
        if row_target and row_target not in selected:
            skipped_targets.add(row_target.name)
            continue
        address_fields = (name for name in ADDRESS_FIELDS if not is_blank(row.cells.get(ColumnMapping(name))))
        yield row_target or select_for_fields(frozenset(address_fields)), row
    notices += (
        f"skipped the rows of the target `{name}`, which was not selected" for name in sorted(skipped_targets)
    )
