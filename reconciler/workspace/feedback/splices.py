"""Computes the minimal splices that update an entry's content and preserve its YAML comments."""

from collections.abc import Iterator, Mapping
from typing import Any

from reconciler.model.content import are_values_equal
from reconciler.model.entries import Entry
from reconciler.workspace.yaml.members import MemberEditor
from reconciler.workspace.yaml.parser import YamlCollection, YamlMapping, YamlSequence
from reconciler.workspace.yaml.text import FileText, Splice

# The values that clear an inherited field. For the other fields it is null.
_EMPTY_VALUES: dict[str, Any] = {
    **dict.fromkeys(("comment", "key", "agent_version", "id"), ""),
    **dict.fromkeys(("draft", "final"), False),
    "categories": [],
    "metadata": {},
    "trace_tags": {},
}


class EntryEditor:
    """Edits the entries of one file. With `inline`, every new value stays on one line."""

    def __init__(self, file: FileText, *, inline: bool) -> None:
        self._members = MemberEditor(file, inline=inline)

    def change_entry(self, node: YamlMapping, *, defaults: Any, old: Entry, new: Entry) -> Iterator[Splice]:
        old_fields, new_fields = old.to_json(), new.to_json()
        if old.identity.name != new.identity.name:  # `to_json` omits an expectation's default name
            old_fields["name"] = old.identity.name
        sources = [source for source in (defaults, *node.merged_mappings) if type(source) is YamlMapping]
        for name in old_fields.keys() - new_fields.keys():
            if any(name in source for source in sources):
                new_fields[name] = _EMPTY_VALUES.get(name)
        return self._edit_mapping(node, old=old_fields, new=new_fields)

    def _edit_mapping(
        self, node: YamlMapping, *, old: Mapping[str, Any], new: Mapping[str, Any]
    ) -> Iterator[Splice]:
        removed_keys = [key for key in old if key not in new and key in node.source_ranges]
        if removed_keys:
            yield from self._members.remove_members(node, removed_keys)
        for key, new_value in new.items():
            if key in old and are_values_equal(old[key], new_value):
                continue
            value, old_value = node.get(key), old.get(key)
            by_member = bool(new_value) and self._is_editable_by_member(node, key)
            if by_member and type(value) is YamlMapping and type(new_value) is type(old_value) is dict:
                yield from self._edit_mapping(value, old=old[key], new=new_value)
            elif (
                by_member and type(value) is YamlSequence and type(new_value) is list and key == "categories"
            ):
                yield from self._edit_categories(value, new=new_value)
            else:
                yield self._members.set_pair(node, key, new_value, removed_keys=removed_keys)

    def _is_editable_by_member(self, node: YamlMapping, name: str) -> bool:
        """Return True for a block collection of its own, which may have comments between its members."""
        value = node.get(name)
        return (
            isinstance(value, YamlCollection)
            and not (value.is_flow_style or self._members.inline or "<<" in value.source_ranges)
            and name in node.source_ranges
            and node.source_ranges[name].anchor is None
        )

    def _edit_categories(self, node: YamlSequence, *, new: list[str]) -> Iterator[Splice]:
        yield from self._members.remove_members(
            node, [index for index, name in enumerate(node) if name not in new]
        )
        for name in new:
            if name not in node:
                yield self._members.add_item(node, name)
