"""Renames a string wherever it is written for certain key paths, including behind aliases and merge keys."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from reconciler.workspace.yaml.aliases import Alias, iterate_members
from reconciler.workspace.yaml.members import MemberEditor
from reconciler.workspace.yaml.parser import YamlCollection, YamlMapping, YamlSequence, parse_yaml
from reconciler.workspace.yaml.scalars import PlainScalar
from reconciler.workspace.yaml.text import FileText, Splice

# In a path pattern:
ANY_ITEM = 0  # any index of a list
ANY_KEY = 1  # the keys of a mapping, rather than their values

type PathPattern = tuple[str | int, ...]
# Returns True if the scalar at the path is to be renamed.
type ScalarMatcher = Callable[[PathPattern, str], bool]


class _Use(NamedTuple):
    """One path at which a scalar appears once aliases are expanded."""

    is_renamed: bool
    alias: Alias | None  # the outermost one on the path
    parent: YamlCollection
    key: str | int


def rename_scalars(file_name: str, data: bytes, *, old: str, new: str, matches: ScalarMatcher) -> bytes:
    """Replace `old` by `new` in each scalar that `matches`. A list that has `new` already loses `old`.

    The caller must verify the result by parsing it.
    """
    file = FileText(data)
    uses_by_range = _find_uses(file_name, data, old, matches)
    if inlinings := {alias.build_inlining_splice() for alias in _find_conflicting_aliases(uses_by_range)}:
        file = FileText(file.apply_splices(inlinings))
        uses_by_range = _find_uses(file_name, file.data, old, matches)
    editor = MemberEditor(file)
    splices: list[Splice] = []
    anchor_starts = {use.alias.anchor.start for uses in uses_by_range.values() for use in uses if use.alias}
    removed_indexes: dict[int, tuple[YamlSequence, set[str | int]]] = {}  # by the list's offset
    for (start, end), uses in uses_by_range.items():
        is_removed = False
        for is_renamed, _, parent, key in uses:
            if is_renamed and type(parent) is YamlSequence and new in parent:
                is_own_text = parent.source_ranges[key].anchor is None
                if not (is_own_text and start in anchor_starts):  # an anchor must remain
                    removed_indexes.setdefault(parent.start, (parent, set()))[1].add(key)
                    is_removed |= is_own_text
        if uses[0].is_renamed and not is_removed:
            splices.append(editor.replace_string(start, end, new))
    for parent, indexes in removed_indexes.values():
        splices += editor.remove_members(parent, indexes)
    return file.apply_splices(splices)


def _find_conflicting_aliases(uses_by_range: dict[tuple[int, int], list[_Use]]) -> Iterator[Alias]:
    """Yield each alias that must become a copy, because only some uses of its scalar are renamed."""
    for uses in uses_by_range.values():
        direct_use = next((use for use in uses if use.alias is None), None)
        is_renamed = direct_use.is_renamed if direct_use else any(use.is_renamed for use in uses)
        yield from (use.alias for use in uses if use.alias and use.is_renamed != is_renamed)


def _find_uses(
    file_name: str, data: bytes, text: str, matches: ScalarMatcher
) -> dict[tuple[int, int], list[_Use]]:
    """Return the uses of each scalar that equals `text`, by its offsets. An `x-` key is not a use."""
    uses: dict[tuple[int, int], list[_Use]] = defaultdict(list)
    text = text.strip()

    def visit_collection(node: YamlCollection, path: PathPattern, alias: Alias | None) -> None:
        for key, source_range, value in iterate_members(node):
            if key == text:
                use = _Use(matches((*path, ANY_KEY), str(key)), alias, node, key)
                uses[source_range.start, source_range.key_end].append(use)
            if not path and str(key).startswith("x-"):
                continue
            value_alias = alias or (Alias(source_range, value) if source_range.anchor else None)
            if isinstance(value, YamlCollection):
                is_merged = type(node) is YamlMapping and value is node.merged_value
                is_merged |= type(node) is YamlSequence and id(node) in merge_list_ids
                if is_merged and type(value) is YamlSequence:
                    merge_list_ids.add(id(value))
                visit_collection(value, path if is_merged else _extend_path(path, key), value_alias)
            elif value.strip() == text:
                is_null = isinstance(value, PlainScalar) and value.is_null and type(node) is YamlMapping
                use = _Use(not is_null and matches(_extend_path(path, key), value), value_alias, node, key)
                anchor = source_range.anchor
                offsets = (
                    (anchor.start, anchor.end) if anchor else (source_range.value_start, source_range.end)
                )
                uses[offsets].append(use)

    merge_list_ids: set[int] = set()
    documents: list[Any] = parse_yaml(file_name, data, precise=True)[0]
    for document in documents:
        if isinstance(document, YamlCollection):
            visit_collection(document, (), None)
    return uses


def _extend_path(path: PathPattern, key: str | int) -> PathPattern:
    return (*path, ANY_ITEM if isinstance(key, int) else key)
