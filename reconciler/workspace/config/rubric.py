"""Parses the rubric in fbr.yaml, and checks it for contradictions."""

from collections.abc import Iterator, Mapping
from typing import Any

import jsonschema_rs

from reconciler.model.content import format_value, is_number
from reconciler.model.rubric import Criterion, Rubric, is_in_values
from reconciler.workspace.json_values import convert_json_node
from reconciler.workspace.schema import ValidationError
from reconciler.workspace.yaml.parser import KeyPath, YamlMapping, YamlSequence
from reconciler.workspace.yaml.scalars import PlainScalar

_RUBRIC_PATH = ("rubric",)
_REFERENCE_KEYWORDS = ("$ref", "$dynamicRef", "$recursiveRef")


def convert_rubric_node(node: Any, errors: list[ValidationError]) -> Any:
    """Convert the rubric node to JSON. Values are typed as in metadata, but category names stay strings."""
    fields = convert_json_node(node, _RUBRIC_PATH, errors)
    if type(node) is YamlMapping and type(node.get("categories")) is YamlSequence:
        fields["categories"] = [
            str(name) if isinstance(name, PlainScalar) else json_name
            for name, json_name in zip(node["categories"], fields["categories"], strict=True)
        ]
    return fields


def parse_rubric(fields: Mapping[str, Any] | None) -> Rubric:
    """Build the rubric from `fields`, which must have passed schema validation."""
    fields = fields or {}
    categories, criteria = fields.get("categories"), fields.get("criteria")
    definitions = _parse_category_definitions(categories or ())
    descriptions = {name: definition.get("description") for name, definition in definitions.items()}
    return Rubric(
        categories=None if categories is None else descriptions,
        hidden_categories=frozenset(name for name in definitions if definitions[name].get("hidden")),
        criteria=None
        if criteria is None
        else {name: _parse_criterion(rules or {}) for name, rules in criteria.items()},
        negative_needs=tuple(fields.get("negative_needs", ())),
        metadata=fields.get("metadata"),
    )


def validate_rubric(rubric: Rubric) -> Iterator[ValidationError]:
    by_casefold: dict[str, str] = {}
    for name in rubric.categories or ():
        first_name = by_casefold.setdefault(name.casefold(), name)
        if first_name != name:
            message = f"the categories `{first_name}` and `{name}` differ only in case: keep one"
            yield ValidationError((*_RUBRIC_PATH, "categories", name), message, at_key=True)
    if rubric.categories is not None and not rubric.categories and "categories" in rubric.negative_needs:
        message = "`negative_needs` requires a category, but `categories` is empty: add a category"
        yield ValidationError((*_RUBRIC_PATH, "negative_needs"), message)
    for name, criterion in (rubric.criteria or {}).items():
        for subpath, message in _validate_criterion(criterion):
            yield ValidationError((*_RUBRIC_PATH, "criteria", name, *subpath), f"`{name}`: {message}")
    if rubric.metadata is not None:
        yield from _validate_metadata_schema(rubric.metadata, (*_RUBRIC_PATH, "metadata"))


def compile_metadata_validator(schema: Any) -> Any:
    """Compile `schema` without fetching anything: a reference to another file or to a URL is an error."""

    def reject_reference(uri: str) -> None:
        raise ValueError("external references are not allowed")

    return jsonschema_rs.validator_for(schema, retriever=reject_reference)


def _parse_category_definitions(categories: Any) -> dict[str, Mapping[str, Any]]:
    """Return each category as a mapping. `categories` is a list of names, or a mapping by name."""
    if not isinstance(categories, dict):
        return {name: {} for name in categories}
    return {
        name: definition if isinstance(definition, dict) else {"description": definition}
        for name, definition in categories.items()
    }


def _parse_criterion(fields: Mapping[str, Any]) -> Criterion:
    return Criterion(
        description=fields.get("description"),
        values=fields.get("values"),
        passing_values=fields.get("pass"),
        min=fields.get("min"),
        max=fields.get("max"),
        pass_from=fields.get("pass_from"),
        not_applicable=tuple(fields.get("not_applicable", ())),
        level=fields.get("level"),
        required=fields.get("required", False),
        hidden=fields.get("hidden", False),
    )


def _validate_criterion(criterion: Criterion) -> Iterator[tuple[KeyPath, str]]:
    minimum, maximum, pass_from = criterion.min, criterion.max, criterion.pass_from
    if minimum is not None and maximum is not None and minimum > maximum:
        yield ("min",), f"`min` ({minimum}) is greater than `max` ({maximum}): swap them"
        return
    if criterion.passing_values is not None and pass_from is not None:
        yield ("pass_from",), "`pass` and `pass_from` are mutually exclusive: keep one"
    values = criterion.values or ()
    for index, value in enumerate(values):
        if is_in_values(value, values[:index]):
            yield ("values", index), f"{format_value(value)} appears twice in `values`: keep one"
        elif not criterion.is_allowed_value(value):
            reason = "is not a number within `min` and `max`: change it or the limits"
            yield ("values", index), f"{format_value(value)} {reason}"
    for index, value in enumerate(criterion.passing_values or ()):
        if criterion.is_not_applicable(value):
            yield ("pass", index), f"{format_value(value)} is in both `pass` and `not_applicable`: keep one"
        elif not criterion.is_allowed_value(value):
            reason = "is in `pass` but is not an allowed value: allow it, or remove it"
            yield ("pass", index), f"{format_value(value)} {reason}"
    scale = [value for value in values if not criterion.is_not_applicable(value)]
    if criterion.level == "interval" and not all(map(is_number, scale)):
        yield ("level",), "`level: interval` requires numbers, and `values` has others: use `ordinal`"
    if criterion.required and criterion.hidden:
        yield ("required",), "`required` and `hidden` are mutually exclusive: keep one"
    max_value = max(filter(is_number, values), default=maximum)
    if pass_from is not None and max_value is not None and pass_from > max_value:
        message = f"`pass_from` ({pass_from}) is greater than the maximum value ({max_value}): lower it"
        yield ("pass_from",), message
    if pass_from is not None and minimum is not None and pass_from < minimum:
        yield ("pass_from",), f"`pass_from` ({pass_from}) is less than `min` ({minimum}): raise it"


def _validate_metadata_schema(schema: Any, path: KeyPath) -> Iterator[ValidationError]:
    if reference_errors := list(_find_external_references(schema, path)):
        yield from reference_errors
        return
    try:
        compile_metadata_validator(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).partition("\n")[0][:200]
        subpath = getattr(error, "instance_path", ())
        yield ValidationError((*path, *subpath), f"`metadata` is not a valid JSON Schema: {reason}")


def _find_external_references(node: Any, path: KeyPath) -> Iterator[ValidationError]:
    members = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, value in members:
        if key in _REFERENCE_KEYWORDS and isinstance(value, str) and not value.startswith("#"):
            yield ValidationError(
                (*path, key), "external references are not allowed: move the referenced schema to `$defs`"
            )
        else:
            yield from _find_external_references(value, (*path, key))
