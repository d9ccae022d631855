"""Serializes values to YAML that parses identically in YAML 1.1, in YAML 1.2 and in fbr."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from reconciler.workspace.yaml.events import require_libyaml
from reconciler.workspace.yaml.scalars import SURROGATE, PlainScalar

# PyYAML quotes what YAML 1.1 would misread. These are numbers or booleans only to other parsers.
_is_ambiguous = re.compile(r"[-+.]*[0-9_][0-9_.:eE+-]*|[-+]?0[xXoObB][0-9a-fA-F_]+|[yYnN]|[?:].*").fullmatch
_needs_escapes = re.compile("[\r\x85\u2028\u2029\ufeff\u202a-\u202e\u2066-\u2069]").search
_has_astral_character = re.compile("[\U00010000-\U0010ffff]").search
_TAG_PREFIX = "tag:yaml.org,2002:"


def dump_yaml(value: Any, *, indent: int = 0, inline: bool = False, quoted: bool = False) -> str:
    """Serialize a mapping or a list, without a trailing newline.

    `indent` applies to every line after the first. `inline` selects single-line flow style. `quoted` quotes
    every string except the keys.
    """
    require_libyaml()
    builder = _NodeBuilder(quoted=quoted)
    node = builder.build_node(value, inline=inline)
    # libyaml is several times faster, but escapes emoji.
    dumper = yaml.SafeDumper if builder.has_emoji else yaml.CSafeDumper
    text: str = yaml.serialize(node, Dumper=dumper, allow_unicode=True, width=2**30)
    return re.sub(r"\n(?=.)", "\n" + " " * indent, text.removesuffix("\n"))


def dump_entries(entries: Iterable[Mapping[str, Any]], indent: int = 2) -> str:
    """Serialize `entries` as the items of a `feedback:` list."""
    return "".join(f"{' ' * indent}- {dump_yaml(fields, indent=indent + 2)}\n" for fields in entries)


class _NodeBuilder:
    """Converts values to PyYAML nodes, each with its output style."""

    def __init__(self, *, quoted: bool) -> None:
        self._quoted = quoted
        self.has_emoji = False

    def build_node(self, value: Any, *, inline: bool) -> Node:
        if isinstance(
            value, PlainScalar
        ):  # from the parser: its type depends on the field, so it stays plain
            tag = yaml.resolver.Resolver().resolve(ScalarNode, value, (True, False))
            return ScalarNode(tag, str(value))
        if isinstance(value, str):
            return self._build_string_node(value, inline=inline, quoted=self._quoted)
        if isinstance(value, Mapping):
            keys = [self._build_string_node(key, inline=True, quoted=False) for key in value]
            values = [self.build_node(item, inline=inline) for item in value.values()]
            pairs = list(zip(keys, values, strict=True))
            return MappingNode(f"{_TAG_PREFIX}map", pairs, flow_style=inline)
        if isinstance(value, list):
            is_flat = not any(isinstance(item, dict | list) for item in value)
            items = [self.build_node(item, inline=inline or is_flat) for item in value]
            return SequenceNode(f"{_TAG_PREFIX}seq", items, flow_style=inline or is_flat)
        node: Node = yaml.representer.SafeRepresenter().represent_data(value)
        return node

    def _build_string_node(self, value: str, *, inline: bool, quoted: bool) -> Node:
        text = SURROGATE.sub("\ufffd", str(value))
        if _has_astral_character(text):
            self.has_emoji = True
        return ScalarNode(
            f"{_TAG_PREFIX}str", text, style=_choose_scalar_style(text, inline=inline, quoted=quoted)
        )


def _choose_scalar_style(text: str, *, inline: bool, quoted: bool) -> str | None:
    """Return the YAML scalar style for `text`, or None for PyYAML's default."""
    if _needs_escapes(text):
        return '"'
    if "\n" in text:
        return '"' if inline or text != text.strip() else "|"
    return "'" if quoted or _is_ambiguous(text) or not text else None
