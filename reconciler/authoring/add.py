"""Adds entries to the feedback files of their targets: all of them or none."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from operator import attrgetter
from pathlib import Path
from typing import Any, TypedDict

from reconciler.authoring.add_batch import Item, ItemProblem, TargetBatch
from reconciler.authoring.entry_writer import resolve_file_name
from reconciler.backends.links import replace_urls_with_ids
from reconciler.backends.spec import get_backend_specs
from reconciler.model.config import Config, Target
from reconciler.model.content import Value
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.metadata import parse_json_losslessly
from reconciler.model.results import ResultList
from reconciler.workspace.feedback.reader import TRIMMED_FIELDS, find_field_errors, parse_entry
from reconciler.workspace.index.entries import EntryIndex
from reconciler.workspace.paths import is_inside_project
from reconciler.workspace.state import locks

_MAX_PROBLEMS_IN_MESSAGE = 10
_TYPED_FIELDS = ("metadata", "value", "expected", "final", "draft")  # the others contain only strings


class EntryFields(TypedDict, total=False):
    """The fields of an entry, as spelled in a feedback file."""

    trace: str | None
    job: str | None
    span: str | None
    session: str | None
    event: str | None
    key: str | None
    id: str | None
    name: str | None
    reviewer: str | None
    final: bool | None
    draft: bool | None
    sentiment: str | None
    value: Value | None
    expected: Any
    comment: str | None
    categories: str | Sequence[str] | None
    metadata: Mapping[str, Any] | None
    agent_id: str | None
    agent_version: str | None
    trace_time: str | None
    trace_tags: Mapping[str, str] | None


class InvalidEntries(UsageError):
    """Invalid items of `add_entries`. `problems` lists all their errors, ordered by `item_index`."""

    def __init__(self, problems: Iterable[ItemProblem]) -> None:
        self.problems = sorted(problems)
        lines = [str(problem) for problem in self.problems[:_MAX_PROBLEMS_IN_MESSAGE]]
        if omitted_count := len(self.problems) - len(lines):
            lines.append(f"and {omitted_count:,} more in this error's `problems`")
        super().__init__("\n".join(["no entry was added:", *lines]))


def add_entry(
    index: EntryIndex, targets: Sequence[Target], raw_fields: Mapping[str, Any], file: Path | None
) -> Entry:
    """Call `add_entries` with one item, and omit the item's index from errors."""
    try:
        return add_entries(index, targets, [raw_fields], file)[0]
    except InvalidEntries as error:
        raise UsageError(error.problems[0].message) from None


def add_entries(
    index: EntryIndex, targets: Sequence[Target], raw_items: Iterable[Mapping[str, Any]], file: Path | None
) -> ResultList[Entry]:
    """Append an entry for each of `raw_items`: to `file`, or to one file per entry if `file` is None.

    Raise InvalidEntries before the first write if any item is invalid. A failed write reverts the others.
    """
    problems: list[ItemProblem] = []
    batches = _create_batches(index, targets, raw_items, file, problems=problems)
    # Locking creates the state directory, which a call without any valid item must not do.
    with locks.lock_feedback_files(index.files.config.root) if batches else nullcontext():
        for batch in batches:
            problems += batch.render_files()
        if problems:
            raise InvalidEntries(problems)
        with ExitStack() as rollback:
            for batch in batches:
                batch.write_files(rollback)
            rollback.pop_all()
        for batch in batches:
            batch.update_index()
    items = sorted((item for batch in batches for item in batch.added_items), key=attrgetter("item_index"))
    return ResultList(item.entry for item in items)


def _create_batches(
    index: EntryIndex,
    targets: Sequence[Target],
    raw_items: Iterable[Mapping[str, Any]],
    file: Path | None,
    *,
    problems: list[ItemProblem],
) -> list[TargetBatch]:
    """Group the valid `raw_items` by target, and append the errors of the others to `problems`."""
    files = index.files
    items_by_target: dict[str, list[Item]] = defaultdict(list)
    for item_index, raw_fields in enumerate(raw_items):
        try:
            if not (isinstance(raw_fields, Mapping) and all(isinstance(name, str) for name in raw_fields)):
                raise UsageError("an item must be a mapping of field names to values")
            fields = validate_fields(raw_fields)
            target = select_target(files.config, targets, fields, file)
        except UsageError as error:
            problems.append(ItemProblem(item_index, str(error)))
        else:
            item = Item(item_index, parse_entry(fields), explicit_name=fields.get("name") or None)
            items_by_target[target.name].append(item)
    batches = []
    for target in (target for target in targets if target.name in items_by_target):
        file_name = resolve_file_name(files, target, file)
        valid_items = []
        for item in items_by_target[target.name]:
            # No `defaults` apply to an entry in its own file, so it is validated before any file is read.
            if file_name is None and (
                reason := files.get_rejection_reason(item.entry, target.path, related=None)
            ):
                problems.append(ItemProblem(item.item_index, reason))
            else:
                valid_items.append(item)
        if valid_items:
            batches.append(TargetBatch(index, target, valid_items, file_name))
    return batches


def validate_fields(raw_fields: Mapping[str, Any], *, is_complete: bool = True) -> dict[str, Any]:
    """Validate `raw_fields` and return them as parsed from a file: strings, except in JSON-typed fields."""
    fields = {}
    for name, value in replace_urls_with_ids(raw_fields).items():
        if value is not None:
            fields[name] = _convert_to_json(name, value)
            if name in TRIMMED_FIELDS and isinstance(value, str):
                fields[name] = value.strip()
    if errors := [error.message for error in find_field_errors(fields) if is_complete or error.path]:
        raise UsageError("; ".join(errors))
    for name, value in fields.items():  # The schema allows numbers, for editors that parse YAML that way.
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
        if name not in _TYPED_FIELDS and not all(isinstance(item, str) for item in items):
            raise UsageError(f"`{name}` must be a string")
    return fields


def _convert_to_json(name: str, value: Any) -> Any:
    try:
        text = json.dumps(dict(value) if isinstance(value, Mapping) else value, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"`{name}` must contain only JSON values: {error}") from None
    loaded, unrepresentable = parse_json_losslessly(text, depth=2 if name == "expected" else 1)
    if unrepresentable:
        raise UsageError(f"an entry cannot represent `{name}`: {unrepresentable}")
    return loaded


def select_target(
    config: Config, targets: Sequence[Target], fields: dict[str, Any], file: Path | None
) -> Target:
    """Return the one target in `targets` that matches `fields` and `file`."""
    compatible_targets = [
        target
        for target in targets
        if fields.keys().isdisjoint(get_backend_specs()[target.backend].unsupported_fields)
    ]
    candidates = compatible_targets or [targets[0]]
    if file:
        file_targets = [
            target for target in candidates if is_inside_project((config.root / target.path).resolve(), file)
        ]
        candidates = file_targets or candidates[:1]
    if len({target.path for target in candidates}) > 1:
        raise UsageError(f"specify a target with --target: {', '.join(target.name for target in candidates)}")
    return candidates[0]
