"""Parses YAML into values that preserve the source text of scalars, within size limits.

The tree is built from libyaml's events. A composer would recurse in C, where deep nesting causes a crash, and
a constructor would convert `1.10` to a number before its field is known.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import yaml
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem
from reconciler.workspace.yaml.events import iterate_events, mask_surrogate_pairs
from reconciler.workspace.yaml.inline_comments import InlineCommentDetector
from reconciler.workspace.yaml.scalars import PlainScalar, TruncatedScalar, match_typed_scalar
from reconciler.workspace.yaml.syntax_errors import (
    MAX_NESTING,
    describe_reader_error,
    describe_syntax_error,
    find_merge_conflicts,
)

MAX_FILE_BYTES = 100_000_000
MAX_VALUES = 5_000_000  # keys, scalars and collections, including alias expansions
MAX_PROBLEMS = 10_000
TOO_MANY_PROBLEMS_MESSAGE = f"this file has more than {MAX_PROBLEMS:,} problems, and the rest are not listed"

# Aliases may expand to this many characters, plus a multiple of the file size.
_ALIAS_ALLOWANCE = 32_000_000
_ALIAS_FACTOR = 100
_CHARACTERS_PER_VALUE = 32  # the cost of each expanded value, in addition to its length

_TAG_PREFIX = "tag:yaml.org,2002:"
_STRING_TAGS = {"!", f"{_TAG_PREFIX}str"}
_TYPED_TAGS = {f"{_TAG_PREFIX}{name}" for name in ("null", "bool", "int", "float", "merge")}
_COLLECTION_TAGS = {None, "!", f"{_TAG_PREFIX}map", f"{_TAG_PREFIX}seq"}

KeyPath = Sequence[str | int]


class Anchor(NamedTuple):
    """An anchor's name, and the offsets of its value, which starts with the anchor."""

    name: str
    start: int
    end: int


@dataclass(frozen=True, slots=True, kw_only=True)
class SourceRange:
    """The source range of one member of a collection, from its key to the end of its value."""

    line: int
    column: int
    start: int  # offsets are in characters
    end: int
    key_end: int
    value_start: int
    value_line: int
    value_column: int
    anchor: Anchor | None  # set if the value is an alias


class YamlMapping(dict[str, Any]):
    """A YAML mapping with its source position."""

    __slots__ = ("column", "is_flow_style", "line", "merged_value", "source_ranges", "start")
    line: int
    column: int
    is_flow_style: bool  # written in braces
    merged_value: Any  # of its merge key, or None
    # Set only with `precise=True`:
    start: int
    source_ranges: dict[str | int, SourceRange]  # excludes merged keys

    @property
    def merged_mappings(self) -> list[Any]:
        if self.merged_value is None:
            return []
        return self.merged_value if type(self.merged_value) is YamlSequence else [self.merged_value]


class YamlSequence(list[Any]):
    """A YAML sequence with its source position."""

    __slots__ = ("column", "end", "is_flow_style", "line", "source_ranges", "start")
    line: int
    column: int
    is_flow_style: bool  # written in brackets
    # Set only with `precise=True`:
    start: int
    end: int
    source_ranges: dict[str | int, SourceRange]


YamlCollection = YamlMapping | YamlSequence


def parse_yaml(
    file_name: str, data: bytes, *, precise: bool = False, item_indexes: Container[object] | None = None
) -> tuple[list[Any], list[Problem]]:
    """Return the documents of a file, and its problems.

    `precise` also records the source range of every member. To limit the memory that this uses,
    `item_indexes` can select the items of a top-level list to keep; the other items become None.
    """
    if conflicts := find_merge_conflicts(file_name, data):
        return [], conflicts
    builder = _DocumentBuilder(file_name, data, precise=precise, item_indexes=item_indexes)
    try:
        builder.read_documents()
    except InvalidFiles as error:  # return no documents, so that no caller expands a rejected file
        return [], builder.problems + error.problems
    except yaml.reader.ReaderError as error:
        builder.problems.append(describe_reader_error(file_name, mask_surrogate_pairs(data), error))
    except yaml.MarkedYAMLError as error:
        builder.problems.append(describe_syntax_error(file_name, data, error))
    return builder.documents, builder.problems


def locate_key_path(document: Any, path: KeyPath, *, key: bool = False) -> tuple[int, int]:
    """Return the line and column of the value at `path`, or of its nearest existing ancestor.

    `key` selects the position of the key instead. `document` must have been parsed with `precise=True`.
    """
    node = document
    position = (node.line, node.column) if isinstance(node, YamlCollection) else (1, 1)
    for segment in path:
        # A list item, selected by value.
        if type(node) is YamlSequence and isinstance(segment, str) and segment in node:
            segment = node.index(segment)
        source_range = getattr(node, "source_ranges", {}).get(segment)
        if source_range is None:
            break
        node = node[segment]
        position = (
            (source_range.line, source_range.column)
            if key
            else (source_range.value_line, source_range.value_column)
        )
    return position


class _AnchoredValue(NamedTuple):
    """The value that an alias expands to, and its size."""

    value: Any
    anchor: Anchor
    value_count: int
    character_count: int


class _DocumentBuilder:
    """Builds the documents of one file. Raises InvalidFiles on an unrecoverable error."""

    def __init__(
        self, file_name: str, data: bytes, *, precise: bool, item_indexes: Container[object] | None
    ) -> None:
        self.documents: list[Any] = []
        self.problems: list[Problem] = []
        self._file_name = file_name
        self._data = data
        self._precise = precise
        self._item_indexes = item_indexes
        self._events = iterate_events(data)
        self._comment_detector = InlineCommentDetector(data)
        self._anchors: dict[str, _AnchoredValue] = {}
        self._alias_budget = _ALIAS_ALLOWANCE + _ALIAS_FACTOR * len(data)
        self._value_count = 0
        self._character_count = 0
        self._last_event: Any = None  # the event that ends the text parsed so far

    def read_documents(self) -> None:
        try:
            self._check_value_count()
            for event in self._events:
                if type(event) is DocumentStartEvent:
                    self._anchors = {}
                    self._last_event = event
                    self.documents.append(self._build_value(next(self._events), depth=1))
        except UnicodeDecodeError:  # libyaml does not validate the percent escapes in a tag
            message = "a tag at or after this position is invalid: put text that starts with `!` in quotes"
            raise self._make_error(self._last_event, message) from None

    def _check_value_count(self) -> None:
        """Raise InvalidFiles if the file has more than `MAX_VALUES` values.

        Counting uses constant memory, so a file with that many separators is counted before it is built.
        """
        if self._data.count(b",") + self._data.count(b"\n") <= MAX_VALUES:
            return
        values = (event for event in iterate_events(self._data) if isinstance(event, yaml.NodeEvent))
        if first_excess_event := next(islice(values, MAX_VALUES, None), None):
            raise self._make_value_limit_error(first_excess_event)

    def _build_value(self, event: Any, depth: int, key_event: Any = None) -> Any:
        """Build the value that starts with `event`."""
        self._last_event = event
        if event.anchor is not None:
            if type(event) is AliasEvent:
                return self._resolve_alias(event)
            return self._build_anchored_value(event, depth, key_event)
        self._value_count += 1
        if self._value_count > MAX_VALUES:
            raise self._make_value_limit_error(event)
        event_type = type(event)
        if event_type is MappingStartEvent:
            return self._build_mapping(event, depth)
        if event_type is not ScalarEvent:
            return self._build_sequence(event, depth)

        value = event.value
        self._character_count += len(value)
        if event.tag is not None:
            value = self._build_tagged_scalar(event)
        elif not event.style and match_typed_scalar(value):
            value = PlainScalar(value)
        if event.style or event.end_mark.index < self._comment_detector.next_offset:
            return value
        return TruncatedScalar(value) if self._comment_detector.is_truncated(event, key_event) else value

    def _build_anchored_value(self, event: Any, depth: int, key_event: Any) -> Any:
        """Build the value that starts with `event`, and store it under the event's anchor."""
        name, event.anchor = event.anchor, None
        values_before, characters_before = self._value_count, self._character_count
        value = self._build_value(event, depth, key_event)
        self._anchors[name] = _AnchoredValue(
            value=value,
            anchor=Anchor(name, event.start_mark.index, self._last_event.end_mark.index),
            value_count=self._value_count - values_before,
            character_count=self._character_count - characters_before,
        )
        return value

    def _build_mapping(self, start_event: Any, depth: int) -> YamlMapping:
        node = YamlMapping()
        node.merged_value = None
        self._init_collection(node, start_event, depth)
        for event in self._events:
            if type(event) is MappingEndEvent:
                break
            if type(event) is ScalarEvent and not (event.anchor or event.tag or event.value == "<<"):
                key = event.value  # Half of all values are such keys, whose type needs no resolution.
                self._last_event = event
                self._value_count += 1
                self._character_count += len(key)
            else:
                key = self._build_key(event, depth + 1)
            if key in node:
                self._add_problem(event, f"`{key}` appears twice in one mapping: keep one, or merge the two")
            value_event = next(self._events)
            node[key] = self._build_value(value_event, depth + 1, event)
            if self._precise:
                node.source_ranges[key] = self._make_source_range(event, value_event)
        if node.is_flow_style:  # a block collection ends with its last value
            self._last_event = event
        if "<<" in node:
            self._apply_merge_key(node, start_event)
        return node

    def _build_sequence(self, start_event: Any, depth: int) -> YamlSequence:
        node = YamlSequence()
        self._init_collection(node, start_event, depth)
        indexes_to_keep = self._item_indexes if depth == 2 else None
        for event in self._events:
            if type(event) is SequenceEndEvent:
                break
            item = self._build_value(event, depth + 1)
            if indexes_to_keep is not None and len(node) not in indexes_to_keep:
                item = None
            elif self._precise:
                node.source_ranges[len(node)] = self._make_source_range(event, event)
            node.append(item)
        if node.is_flow_style:
            self._last_event = event
        if self._precise:
            node.end = self._last_event.end_mark.index
        return node

    def _init_collection(self, node: YamlCollection, event: Any, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self._make_error(event, f"nested more than {MAX_NESTING} levels deep")
        if event.tag not in _COLLECTION_TAGS:
            self._report_unsupported_tag(event)
        node.line = event.start_mark.line + 1
        node.column = event.start_mark.column + 1
        node.is_flow_style = event.flow_style
        if self._precise:
            node.start = event.start_mark.index
            node.source_ranges = {}

    def _make_source_range(self, key_event: Any, value_event: Any) -> SourceRange:
        """Return the source range of the member that was just parsed."""
        key, value = key_event.start_mark, value_event.start_mark
        is_alias = type(value_event) is AliasEvent
        return SourceRange(
            line=key.line + 1,
            column=key.column + 1,
            start=key.index,
            end=self._last_event.end_mark.index,
            key_end=key_event.end_mark.index,
            value_start=value.index,
            value_line=value.line + 1,
            value_column=value.column + 1,
            anchor=self._anchors[value_event.anchor].anchor if is_alias else None,
        )

    def _build_tagged_scalar(self, event: Any) -> str:
        if event.tag in _TYPED_TAGS and match_typed_scalar(event.value):
            return PlainScalar(event.value)
        if event.tag not in _STRING_TAGS:
            self._report_unsupported_tag(event)
        return str(event.value)

    def _build_key(self, event: Any, depth: int) -> str:
        """Return the key as a string, even if it resembles another type.

        Only a merge key remains a `PlainScalar`.
        """
        value = self._build_value(event, depth)
        if not isinstance(value, str):
            raise self._make_error(event, "a key must be a string: put a value with braces in quotes")
        return value if value == "<<" else str(value)

    def _resolve_alias(self, event: Any) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            message = f"`*{event.anchor}` refers to an undefined anchor: if it is text, put it in quotes"
            raise self._make_error(event, message)
        self._alias_budget -= anchored.character_count + _CHARACTERS_PER_VALUE * anchored.value_count
        if self._alias_budget < 0:
            message = "aliases expand this file beyond the size limit: use `defaults:`, or inline the values"
            raise self._make_error(event, message)
        self._character_count += anchored.character_count
        self._value_count += anchored.value_count
        if self._value_count > MAX_VALUES:
            raise self._make_value_limit_error(event)
        return anchored.value

    def _apply_merge_key(self, node: YamlMapping, start_event: Any) -> None:
        if PlainScalar not in map(type, node):  # a quoted "<<" is an ordinary key
            return
        node.merged_value = node.pop("<<")
        for source in node.merged_mappings:
            if type(source) is not YamlMapping:
                self._add_problem(start_event, "`<<` can only merge mappings")
                continue
            for key, value in source.items():
                node.setdefault(key, value)

    def _report_unsupported_tag(self, event: Any) -> None:
        tag = event.tag.replace(_TAG_PREFIX, "!!")
        self._add_problem(
            event, f"the tag `{tag}` is not supported here: remove it, or put the text in quotes"
        )

    def _add_problem(self, event: Any, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            raise self._make_error(event, TOO_MANY_PROBLEMS_MESSAGE)
        self.problems.append(self._make_problem(event, message))

    def _make_value_limit_error(self, event: Any) -> InvalidFiles:
        return self._make_error(event, f"the file exceeds the limit of {MAX_VALUES:,} values: split it")

    def _make_error(self, event: Any, message: str) -> InvalidFiles:
        return InvalidFiles([self._make_problem(event, message)])

    def _make_problem(self, event: Any, message: str) -> Problem:
        line, column = (event.start_mark.line, event.start_mark.column) if event else (0, 0)
        return Problem(SourceLocation(self._file_name, line + 1, column + 1), message)
