"""A project's copies of the JSON Schemas, which editors use for completion and validation."""

import json
import posixpath
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reconciler.model.addresses import DEFAULT_EXPECTATION_NAME
from reconciler.model.rubric import Criterion, Rubric
from reconciler.workspace.atomic_write import read_optional_file
from reconciler.workspace.resources import get_bundled_directory

SCHEMA_DIRECTORY = ".fbr-schemas"


def format_schema_comment(file_name: str, schema_name: str) -> str:
    """Return the comment line that points an editor to the project's copy of the schema `schema_name`."""
    path = posixpath.relpath(
        f"/{SCHEMA_DIRECTORY}/{schema_name}.schema.json", posixpath.dirname(f"/{file_name}")
    )
    return f"# yaml-language-server: $schema={path}\n"


def build_editor_schemas(root: Path, rubric: Rubric) -> dict[Path, bytes]:
    """Return the contents of both schemas by path.

    The feedback schema includes the rubric's names and values.
    """
    files = {}
    for path in sorted(get_bundled_directory("schemas").glob("*.json")):
        data = path.read_bytes()
        if path.name == "feedback.schema.json" and rubric != Rubric():
            data = json.dumps(_apply_rubric(json.loads(data), rubric), indent=2).encode() + b"\n"
        files[root / SCHEMA_DIRECTORY / path.name] = data
    return files


def are_editor_schemas_stale(root: Path, rubric: Rubric) -> bool:
    """Return True if the project has schema copies, and they differ from what would be generated now."""
    if not (root / SCHEMA_DIRECTORY).is_dir():
        return False
    return any(
        (read_optional_file(path) or b"").split() != data.split()  # git may have converted line endings
        for path, data in build_editor_schemas(root, rubric).items()
    )


def _apply_rubric(schema: dict[str, Any], rubric: Rubric) -> dict[str, Any]:
    definitions = schema["definitions"]
    if rubric.categories is not None:
        category = _build_enum_schema(rubric.categories)
        definitions["categories"] = {
            "description": "A set of the rubric's categories. One name may stand alone.",
            "anyOf": [{"type": "array", "items": category}, category, {"type": "null"}],
        }
    if rubric.criteria is not None:
        names = {name: criterion.description for name, criterion in rubric.criteria.items()}
        names.setdefault(DEFAULT_EXPECTATION_NAME, "The right answer, under `expected`.")
        definitions["name"] = {
            "description": definitions["name"]["description"],
            "anyOf": [_build_enum_schema(names), {"type": "null"}],
        }
        conditions = [
            {
                "if": {"required": ["name"], "properties": {"name": {"const": name}}},
                "then": _build_value_schema(criterion),
            }
            for name, criterion in rubric.criteria.items()
        ]
        if conditions:
            definitions["entry"]["allOf"] = conditions
    if rubric.metadata is not None:
        definitions["rubric_metadata"] = _rewrite_references(rubric.metadata, "#/definitions/rubric_metadata")
        definitions["metadata"]["anyOf"] = [{"$ref": "#/definitions/rubric_metadata"}, {"type": "null"}]
    return schema


def _build_enum_schema(descriptions: Mapping[str, str | None]) -> dict[str, Any]:
    """Build an enum schema. The YAML language server shows `enumDescriptions` next to each completion."""
    if not descriptions:
        return {"not": {}}
    return {"enum": list(descriptions), "enumDescriptions": [text or "" for text in descriptions.values()]}


def _build_value_schema(criterion: Criterion) -> dict[str, Any]:
    rules = {
        "description": criterion.description,
        "enum": criterion.values,
        "type": "number" if criterion.is_numeric else None,
        "minimum": criterion.min,
        "maximum": criterion.max,
    }
    value_schema: dict[str, Any] = {keyword: rule for keyword, rule in rules.items() if rule is not None}
    if criterion.not_applicable:
        value_schema = {"anyOf": [value_schema, {"enum": list(criterion.not_applicable)}]}
    return {"properties": {"value": value_schema}}


def _rewrite_references(node: Any, base_pointer: str) -> Any:
    """Return the schema `node` with its internal references rewritten for embedding at `base_pointer`."""
    if isinstance(node, list):
        return [_rewrite_references(item, base_pointer) for item in node]
    if not isinstance(node, dict):
        return node
    rebased = {
        key: _rewrite_references(value, base_pointer)
        for key, value in node.items()
        if not _is_schema_root_keyword(key, value)
    }
    reference = node.get("$ref")
    if isinstance(reference, str) and (reference == "#" or reference.startswith("#/")):
        rebased["$ref"] = base_pointer + reference.removeprefix("#")
    return rebased


def _is_schema_root_keyword(key: str, value: Any) -> bool:
    return key in ("$id", "$schema") and isinstance(value, str)
