"""Rewrites anchors and aliases, with no change of meaning, so that an edit affects one use of a value."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from reconciler.workspace.yaml.parser import Anchor, SourceRange, YamlCollection, YamlMapping
from reconciler.workspace.yaml.serializer import dump_yaml
from reconciler.workspace.yaml.text import FileText, Splice

_ANCHOR_NAME = re.compile(r"&([\w-]+)")
_WHITESPACE = re.compile(r"[ \t]*(?P<line_break>\r?\n[ \t]*)?")


class Alias(NamedTuple):
    """A member whose value is an alias, and the value that it expands to."""

    source_range: SourceRange
    value: Any

    @property
    def anchor(self) -> Anchor:
        assert self.source_range.anchor
        return self.source_range.anchor

    def build_inlining_splice(self) -> Splice:
        """Return the splice that replaces the alias by a copy of its value."""
        text = dump_yaml([self.value], inline=True, quoted=isinstance(self.value, str))[1:-1]
        return Splice(self.source_range.value_start, self.source_range.end, text)


def iterate_members(node: YamlCollection) -> Iterator[tuple[str | int, SourceRange, Any]]:
    """Yield the key, range and value of each member that is written in `node`, a merge key included."""
    values: Any = node
    merged_value = getattr(node, "merged_value", None)
    for key, source_range in node.source_ranges.items():
        yield key, source_range, merged_value if key == "<<" and merged_value is not None else values[key]


def iterate_aliases(node: Any) -> Iterator[Alias]:
    """Yield the aliases that are written in `node`, in source order."""
    if isinstance(node, YamlCollection):
        for _, source_range, value in iterate_members(node):
            if source_range.anchor:
                yield Alias(source_range, value)
            else:
                yield from iterate_aliases(value)


def find_affected_aliases(file: FileText, node: Any, edits: Sequence[Splice]) -> dict[Anchor, list[Alias]]:
    """Return the aliases of each anchor whose value the sorted `edits` touch, unless they remove them all."""
    aliases_by_anchor: dict[Anchor, list[Alias]] = defaultdict(list)
    for alias in iterate_aliases(node):
        aliases_by_anchor[alias.anchor].append(alias)

    def is_edited(start: int, end: int) -> bool:
        index = bisect_right(edits, start, key=lambda edit: edit.end)
        return index < len(edits) and edits[index].start <= end

    def is_affected(anchor: Anchor, aliases: list[Alias]) -> bool:
        value = aliases[0].value
        is_block = isinstance(value, YamlCollection) and not value.is_flow_style
        end = file.find_line_end(anchor.end - 1) if is_block else anchor.end - 1  # a new line may extend it
        offsets = (alias.source_range.value_start for alias in aliases)
        return is_edited(anchor.start, end) and not all(is_edited(offset, offset) for offset in offsets)

    return {anchor: aliases for anchor, aliases in aliases_by_anchor.items() if is_affected(anchor, aliases)}


class AnchorHoister:
    """Moves anchors to copies of their values, under top-level `x-` keys."""

    def __init__(self, file: FileText) -> None:
        self._file = file
        self._name_counts = Counter(_ANCHOR_NAME.findall(file.text))

    def build_splices(self, document: YamlMapping, edits: Sequence[Splice], *, key: str) -> Iterator[Splice]:
        """Hoist each anchor of `document` whose aliases the sorted `edits` would change, to above `key`."""
        key_range = document.source_ranges[key]
        indent = key_range.column - 1
        separator = ", " if document.is_flow_style else "\n" + " " * indent
        for anchor, aliases in find_affected_aliases(self._file, document, edits).items():
            name = self._choose_name(anchor, document)
            pair = dump_yaml({f"x-{name}": aliases[0].value}, indent=indent, inline=document.is_flow_style)
            pair = (pair[1:-1] if document.is_flow_style else pair).replace(":", f": &{name}", count=1)
            yield Splice(key_range.start, key_range.start, pair + separator)
            yield self._remove_anchor(anchor)
            for source_range, _ in aliases if name != anchor.name else ():
                yield Splice(source_range.value_start, source_range.end, f"*{name}")

    def _choose_name(self, anchor: Anchor, document: YamlMapping) -> str:
        """Return the anchor's name, or a new one if it is defined again or its `x-` key exists."""
        if self._name_counts[anchor.name] == 1 and f"x-{anchor.name}" not in document:
            return anchor.name
        names = (f"{anchor.name}-{number}" for number in count(self._name_counts[anchor.name] + 1))
        name = next(name for name in names if not self._name_counts[name] and f"x-{name}" not in document)
        self._name_counts.update((anchor.name, name))
        return name

    def _remove_anchor(self, anchor: Anchor) -> Splice:
        text = self._file.text
        start = text.index(f"&{anchor.name}", anchor.start)
        end = start + 1 + len(anchor.name)
        whitespace = _WHITESPACE.match(text, end)
        assert whitespace
        if whitespace["line_break"]:
            is_aligned = whitespace.end() - self._file.find_line_start(whitespace.end()) == (
                start - self._file.find_line_start(start)
            )
            if not (is_aligned and text.endswith("- ", 0, start)):  # else the next line moves up to the dash
                return Splice(start - text.endswith(" ", 0, start), end)
        return Splice(start, whitespace.end())
