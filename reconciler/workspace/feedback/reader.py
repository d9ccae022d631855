"""Reads feedback files into entries."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any, NamedTuple

from reconciler.model.addresses import (
    ADDRESS_FIELDS,
    DEFAULT_EXPECTATION_NAME,
    MAX_TRACE_ID_LENGTH,
    Address,
    Identity,
    find_hex_trace_id_error,
)
from reconciler.model.agents import Agent
from reconciler.model.content import MAX_METADATA_DEPTH, POSITIVE, Content, canonicalize_comment
from reconciler.model.entries import NO_SOURCE_LOCATION, NO_TAGS, Entry, SourceLocation
from reconciler.model.errors import Problem, UsageError
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.json_values import TRUNCATED_SCALAR_MESSAGE, convert_json_node
from reconciler.workspace.schema import ValidationError, load_schema, locate_errors
from reconciler.workspace.yaml.parser import (
    MAX_PROBLEMS,
    TOO_MANY_PROBLEMS_MESSAGE,
    KeyPath,
    YamlMapping,
    YamlSequence,
    parse_yaml,
)
from reconciler.workspace.yaml.scalars import SURROGATE, PlainScalar, TruncatedScalar

TRIMMED_FIELDS = frozenset((*ADDRESS_FIELDS, "id", "name", "reviewer", "sentiment", "agent_id", "trace_time"))
_FREE_TEXT_FIELDS = frozenset(("comment", "key", "agent_version"))  # `null` is a string in these
_TYPED_FIELDS = frozenset(("value", "expected", "draft", "final"))  # parsed as JSON values, like metadata
_NO_RULES = EntryRules()

# An inline `#comment` after these fields cannot be a truncated part of the value.
_NON_PROSE_FIELDS = (TRIMMED_FIELDS - {"name", "reviewer"}) | {"agent_version", "metadata"}
# These defaults satisfy the schema's required fields. `EntryRules` checks completeness instead.
_PLACEHOLDER_DEFAULTS = {"sentiment": POSITIVE, "name": "any"}


class FeedbackFile(NamedTuple):
    """The parsed content of one feedback file."""

    entries: list[Entry]
    problems: list[Problem]
    has_list: bool = False  # True if it has a `feedback:` list, even an empty one
    defaults: Mapping[str, Any] = MappingProxyType({})  # the defaults of its last document


def format_duplicate_error(first: Entry, key: str) -> str:
    """Return the error for a duplicate of `first`. `key` names the field or flag that sets a key."""
    location = f"{first.source}:{first.source.column}"
    return f"{first.identity} already has an entry at {location}: edit it, or set a distinct {key}"


def read_feedback(name: str, data: bytes, rules: EntryRules = _NO_RULES) -> FeedbackFile:
    """Parse `data`, and return the entries that pass the schema and all problems."""
    documents, problems = parse_yaml(name, data)
    has_list = any(map(has_feedback_list, documents))
    entries: list[Entry] = []
    errors: list[tuple[int, ValidationError]] = []
    defaults: Mapping[str, Any] = {}
    for document_index, document in enumerate(documents):
        reader = _DocumentReader(name, rules)
        entries += reader.read_entries(document)
        defaults = reader.defaults
        errors += [(document_index, error) for error in reader.errors]
        if len(errors) > MAX_PROBLEMS:
            del errors[MAX_PROBLEMS:]
            problems.append(Problem(SourceLocation(name), TOO_MANY_PROBLEMS_MESSAGE))
            break
    del documents  # locating the errors parses the file again
    if errors:
        problems += locate_errors(name, data, errors)
    return FeedbackFile(entries, problems, has_list, defaults)


def has_feedback_list(document: Any) -> bool:
    return type(document) is YamlMapping and type(document.get("feedback")) is YamlSequence


def find_field_errors(fields: dict[str, Any]) -> list[ValidationError]:
    """Return the encoding and schema errors in an entry's `fields`."""
    if SURROGATE.search(json.dumps(fields, ensure_ascii=False)):
        return [ValidationError((), "a string in this entry is not valid Unicode")]
    return _list_schema_errors(fields)


def _list_schema_errors(fields: Any) -> list[ValidationError]:
    """Return the schema errors in `fields`, with paths relative to the entry."""
    feedback_schema = load_schema("feedback")
    document = {"defaults": _PLACEHOLDER_DEFAULTS, "feedback": [fields]}
    if feedback_schema.is_valid(document):
        return []
    return [error._replace(path=error.path[2:]) for error in feedback_schema.list_errors(document)]


def parse_address(ids: Mapping[str, Any]) -> Address:
    """Return the address for `ids`. Raise UsageError if one fails the feedback schema."""
    id_fields = {name: str(text).strip() for name, text in ids.items() if text is not None}
    required_fields = {"span": {"trace": "0" * 32}, "event": {"session": "-"}}  # to complete the address
    for name, text in id_fields.items():
        if errors := find_field_errors({name: text, **required_fields.get(name, {})}):
            raise UsageError(errors[0].message)
    return Address.from_dict(id_fields)


def parse_entry(fields: Mapping[str, Any], source: SourceLocation = NO_SOURCE_LOCATION) -> Entry:
    """Build an entry from `fields`, which must pass the schema."""
    categories, sentiment = fields.get("categories"), fields.get("sentiment")
    content = Content.from_fields(
        sentiment=sentiment.lower() if sentiment else None,
        value=fields.get("value"),
        expected=fields.get("expected"),
        comment=canonicalize_comment(fields.get("comment") or ""),
        categories=[categories] if categories and isinstance(categories, str) else categories,
        metadata=fields.get("metadata"),
    )
    identity, trace_tags = Identity.from_dict(fields), fields.get("trace_tags")
    if identity.name is None and content.is_expectation:
        identity = replace(identity, name=DEFAULT_EXPECTATION_NAME)
    return Entry(
        identity=identity,
        content=content,
        source=source,
        agent=Agent.from_dict(fields),
        id=fields.get("id") or None,
        trace_time=fields.get("trace_time") or None,
        trace_tags=frozendict(trace_tags) if trace_tags else NO_TAGS,
        draft=fields.get("draft") is True,
    )


class _DocumentReader:
    """Converts one YAML document to entries, and collects validation errors in `errors`."""

    def __init__(self, name: str, rules: EntryRules) -> None:
        self.errors: list[ValidationError] = []
        self.defaults: dict[str, Any] = {}
        self._name = name
        self._rules = rules
        self._schema = load_schema("feedback")

    def read_entries(self, document: Any) -> Iterator[Entry]:
        header = self._read_header(document)
        if not self._schema.is_valid(header):
            self.errors += self._schema.list_errors(header)
        if not has_feedback_list(document):
            return
        defaults = self.defaults = header["defaults"] if type(header.get("defaults")) is dict else {}
        defaults_are_valid = self._schema.is_valid({"defaults": defaults})
        items = document["feedback"]
        for index, item in enumerate(items):
            item_path = ("feedback", index)
            fields = self._read_fields(item, item_path) if type(item) is YamlMapping else _read_shallow(item)
            errors = _list_schema_errors(fields)
            if not errors and defaults_are_valid:
                entry = parse_entry(defaults | fields, SourceLocation(self._name, item.line, item.column))
                entry = self._rules.rubric.annotate_entry(entry)
                errors = self._rules.validate_entry(entry)
                yield entry
            for error in errors:
                is_inherited = bool(error.path) and error.path[0] in defaults and error.path[0] not in fields
                path_prefix = ("defaults",) if is_inherited else item_path
                self.errors.append(error._replace(path=(*path_prefix, *error.path)))
            if len(self.errors) > MAX_PROBLEMS:
                return
            items[index] = None  # a large file should not be in memory twice

    def _read_header(self, document: Any) -> Any:
        """Return `document` with its defaults and without its entries."""
        if type(document) is not YamlMapping:
            return _read_shallow(document)
        header = {key: _read_shallow(value) for key, value in document.items()}
        if type(document.get("defaults")) is YamlMapping:
            header["defaults"] = self._read_fields(document["defaults"], ("defaults",))
        return header

    def _read_fields(self, node: YamlMapping, path: KeyPath) -> dict[str, Any]:
        """Convert `node` to plain values: strings, except in `metadata` and `_TYPED_FIELDS`."""
        fields = {}
        for name, value in node.items():
            if name == "session" and type(value) is TruncatedScalar and "event" not in node:
                value = self._read_string(value, (*path, name))  # such as `ticket #12`
            elif type(value) is not str:
                value = self._read_field(name, value, (*path, name))
            if name in TRIMMED_FIELDS and type(value) is str:
                value = value.strip()
                if name == "trace" and len(value) <= MAX_TRACE_ID_LENGTH:
                    self.errors += self._rules.validate_trace_id(value, path)
            if value and name in self._rules.unsupported_fields:
                self.errors.append(
                    ValidationError((*path, name), self._rules.unsupported_fields[name], at_key=True)
                )
            fields[name] = value
        return fields

    def _read_field(self, name: str, value: Any, path: KeyPath) -> Any:
        if name in _TYPED_FIELDS:  # they may be nested one level deep in a record's metadata
            return convert_json_node(value, path, self.errors, max_depth=MAX_METADATA_DEPTH - 1)
        if name == "metadata" and type(value) is YamlMapping:
            return convert_json_node(value, path, self.errors)
        if name == "trace_tags" and type(value) is YamlMapping:
            return {key: self._read_string(text, (*path, key)) for key, text in value.items()}
        if name == "categories" and type(value) is YamlSequence:
            return [self._read_string(item, (*path, index)) for index, item in enumerate(value)]
        if type(value) is TruncatedScalar and name not in _NON_PROSE_FIELDS:
            return self._read_string(value, path)
        if name == "trace" and type(value) is TruncatedScalar and find_hex_trace_id_error(value):
            return self._read_string(value, path)  # such as `ticket #12`
        if name in _FREE_TEXT_FIELDS and isinstance(value, PlainScalar):
            return str(value)
        return _read_shallow(value)

    def _read_string(self, value: Any, path: KeyPath) -> Any:
        if type(value) is TruncatedScalar:
            self.errors.append(ValidationError(path, TRUNCATED_SCALAR_MESSAGE))
        return str(value) if isinstance(value, str) else _read_shallow(value)


def _read_shallow(value: Any) -> Any:
    """Return a scalar as its source string, and a collection as an empty one of the same type."""
    if isinstance(value, PlainScalar):
        return None if value.is_null else str(value)
    if type(value) is YamlMapping:
        return {}
    if type(value) is YamlSequence:
        return []
    return value
