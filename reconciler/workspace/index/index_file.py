"""Stores the index of a target's files under .fbr/cache/. A file that is unusable in any way is a miss."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs
import yaml

from reconciler.model.config import Target
from reconciler.model.content import compute_digest
from reconciler.model.errors import FbrError
from reconciler.workspace.atomic_write import replace_file
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.index.file_table import FileRow, compute_signature
from reconciler.workspace.paths import STATE_DIRECTORY, read_file
from reconciler.workspace.resources import get_bundled_directory
from reconciler.workspace.state.directory import ensure_state_directory

_CACHE_DIRECTORY = "cache"


@dataclass
class IndexState:
    """The rows of a target's files by name, in the order in which the files are read."""

    live: dict[str, FileRow] = field(default_factory=dict)
    archived: dict[str, FileRow] = field(default_factory=dict)
    unchecked_keys: set[str] = field(default_factory=set)  # parents that may violate a cross-file rule


class IndexFile:
    """The stored `IndexState` of `target`. Its first line is a checksum of the rest, `rules` and the code."""

    def __init__(self, root: Path, target: Target, rules: EntryRules) -> None:
        self._root = root
        self._rules = rules
        file_name = compute_digest([target.name, target.path])
        self._name = f"{STATE_DIRECTORY}/{_CACHE_DIRECTORY}/{file_name}.index"

    def load_state(self) -> IndexState:
        with suppress(OSError, FbrError):
            checksum, _, payload = read_file(self._root, self._name).partition(b"\n")
            if checksum == self._compute_checksum(payload):
                live, archived, unchecked_keys = json.loads(payload)
                return IndexState(_parse_columns(*live), _parse_columns(*archived), set(unchecked_keys))
        return IndexState()

    def save_state(self, state: IndexState) -> None:
        path = self._root / self._name
        with suppress(OSError, FbrError):
            if os.path.realpath(path) == str(path):  # a symbolic link would redirect the write
                ensure_state_directory(self._root, _CACHE_DIRECTORY)
                values = [
                    _list_columns(state.live),
                    _list_columns(state.archived),
                    list(state.unchecked_keys),
                ]
                payload = json.dumps(values, separators=(",", ":")).encode()
                replace_file(path, self._compute_checksum(payload) + b"\n" + payload)

    def _compute_checksum(self, payload: bytes) -> bytes:
        # No commit or archive can set the inode and ctime of this file, so none can supply a valid index.
        local_signature = compute_signature(os.lstat(self._root / STATE_DIRECTORY / ".gitignore"))
        inputs = [local_signature, _compute_code_signature(), self._rules]
        checksum = hashlib.sha256(json.dumps(inputs, default=_convert_to_json).encode())
        checksum.update(payload)
        return checksum.hexdigest().encode()


def _list_columns(rows: Mapping[str, FileRow]) -> list[Sequence[Any]]:
    return [list(rows), *zip(*rows.values(), strict=True)]


def _parse_columns(names: list[str], *columns: list[Any]) -> dict[str, FileRow]:
    return dict(zip(names, map(FileRow, *columns, strict=True), strict=True)) if names else {}


def _convert_to_json(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(value)
    return (
        dict(value) if isinstance(value, Mapping) else [getattr(value, item.name) for item in fields(value)]
    )


@cache
def _compute_code_signature() -> list[object]:
    """Return a value that changes with the code that validates a file, even under one version number."""
    package_directory = Path(__file__).parents[2]
    paths = [
        *package_directory.glob("model/*.py"),
        *package_directory.glob("workspace/*.py"),
        *package_directory.glob("workspace/*/*.py"),
        *get_bundled_directory("schemas").iterdir(),
        *(Path(str(module.__file__)) for module in (yaml, jsonschema_rs)),
    ]
    return [sys.version, sorted(compute_signature(path.stat()) for path in paths)]
