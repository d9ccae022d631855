"""Fits a row to evaluators' data sets, which identify a record by `inputs` and drop unknown keys."""

import hashlib
import json
from typing import Any

from reconciler.export.reader import ExportRow, get_row_address
from reconciler.model.payload_values import format_payload, is_empty

_GENERATED_TAGS = ("fbr.trace_id", "fbr.session", "fbr.event", "fbr.feedback")


def attach_history(row: ExportRow) -> ExportRow:
    """Return `row` with the messages that precede its question in `inputs`, unless `inputs` has them."""
    if get_row_address(row).is_whole_session:  # Its `inputs` have every turn.
        return row
    history, inputs = _list_history(row), row["inputs"]
    if "goal" in inputs:  # A data set reads this as a simulated session, and rejects additional keys.
        return row
    # Compare line by line, as a message may be joined from several content parts.
    lines = [
        line for message in history for line in (format_payload(message.get("content")) or "").splitlines()
    ]
    encoded_inputs = json.dumps(inputs) if lines else ""
    if all(json.dumps(line.strip())[1:-1] in encoded_inputs for line in lines):
        return row
    return row | {"inputs": inputs | {"fbr_history" if "history" in inputs else "history": history}}


def attach_generated_tags(row: ExportRow) -> ExportRow:
    """Return `row` with its address and its feedback in `tags`.

    A merge updates an existing record's `tags`, but not its `source`. It never removes a tag, so all
    feedback is one value.
    """
    address_fields = ("trace_id",) if row.get("trace_id") else ("session", "event")
    tags = {f"fbr.{name}": row[name] for name in address_fields if row.get(name)}
    feedback = [
        {name: value for name, value in item.items() if not is_empty(value)} for item in row["feedback"]
    ]
    tags["fbr.feedback"] = json.dumps(feedback, ensure_ascii=False)
    return row | {"tags": get_run_tags(row) | tags}


def get_run_tags(row: ExportRow) -> dict[str, str]:
    """Return the tags of `row` without those from `attach_generated_tags`."""
    return {key: value for key, value in row["tags"].items() if key not in _GENERATED_TAGS}


class InputsIndex:
    """The runs of an export by their `inputs`."""

    def __init__(self) -> None:
        self._runs_by_digest: dict[bytes, list[str]] = {}

    def add_row(self, row: ExportRow) -> None:
        # Not `compute_digest`: a data set distinguishes values that it normalizes, such as 1 and 1.0.
        digest = hashlib.sha256(json.dumps(row["inputs"], sort_keys=True).encode()).digest()
        self._runs_by_digest.setdefault(digest, []).append(str(get_row_address(row)))

    def list_collisions(self) -> list[list[str]]:
        """Return each group of runs whose `inputs` are equal."""
        return [runs for runs in self._runs_by_digest.values() if len(runs) > 1]


def _list_history(row: ExportRow) -> list[dict[str, Any]]:
    """Return the messages that precede the question of `row`, without system prompts."""
    messages, question = row["messages"], row["input"]
    question_indexes = (
        index
        for index, message in enumerate(messages)
        if question and message.get("role") == "user" and message.get("content") == question
    )
    return [
        message for message in messages[: max(question_indexes, default=0)] if message.get("role") != "system"
    ]
