"""Edits fbr.yaml and preserves every other byte. The result is verified by parsing it again."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reconciler.model.addresses import DEFAULT_EXPECTATION_NAME
from reconciler.model.config import PROJECT_FILE, Config
from reconciler.model.entries import NO_SOURCE_LOCATION
from reconciler.model.errors import FbrError, InvalidFiles, UsageError
from reconciler.model.rubric import Criterion, Rubric
from reconciler.workspace.atomic_write import read_optional_file
from reconciler.workspace.config.editor_schemas import SCHEMA_DIRECTORY, build_editor_schemas
from reconciler.workspace.config.loader import read_config
from reconciler.workspace.paths import read_file
from reconciler.workspace.transaction import FileChange
from reconciler.workspace.yaml.aliases import Alias, find_affected_aliases
from reconciler.workspace.yaml.members import MemberEditor
from reconciler.workspace.yaml.parser import YamlMapping, YamlSequence, parse_yaml
from reconciler.workspace.yaml.renaming import ANY_ITEM, ANY_KEY, rename_scalars
from reconciler.workspace.yaml.text import FileText, Splice

_CATEGORIES_PATH = ("rubric", "categories")
_CRITERIA_PATH = ("rubric", "criteria")


class ConfigEditor:
    """Applies each edit to the text of fbr.yaml, and to `config`, which the text must then parse to."""

    def __init__(self, root: Path) -> None:
        self._old_data = self._data = read_file(root, PROJECT_FILE)
        self.config = self._old_config = read_config(root, self._data)

    def create_categories(self, descriptions: Mapping[str, str | None]) -> None:
        """Add `categories` to a rubric that has none."""
        value = dict(descriptions) if any(descriptions.values()) else list(descriptions)
        self._set_value(_CATEGORIES_PATH, value)
        self._update_rubric(categories=descriptions)

    def set_category(self, name: str, description: str | None) -> None:
        """Add a category to the existing `categories`, or set the description of one."""
        if description and type(self._get_node(_CATEGORIES_PATH)) is YamlSequence:
            self._edit_node(_CATEGORIES_PATH, _convert_list_to_mapping)
        categories = self._get_node(_CATEGORIES_PATH)
        if type(categories) is YamlSequence:
            self._edit_node(_CATEGORIES_PATH, lambda file, node: [MemberEditor(file).add_item(node, name)])
        elif type(categories.get(name)) is YamlMapping:
            self._set_value((*_CATEGORIES_PATH, name, "description"), description)
        else:
            self._set_value((*_CATEGORIES_PATH, name), description)
        self._update_rubric(categories={**(self.config.rubric.categories or {}), name: description})

    def rename_category(self, old: str, new: str) -> None:
        """Rename `old`, or remove it if `new` exists, which then gets its description if it has none."""
        rubric = self.config.rubric
        categories = rubric.categories or {}
        if old not in categories:
            return
        self._rename_member(_CATEGORIES_PATH, old, new, is_merge=new in categories)
        hidden = rubric.hidden_categories - {old}
        if old in rubric.hidden_categories and new not in categories:
            hidden |= {new}
        self._update_rubric(categories=_rename_key(categories, old, new), hidden_categories=hidden)
        if new in categories and categories[old] and not categories[new]:
            self.set_category(new, categories[old])

    def rename_criterion(self, old: str, new: str) -> None:
        """Rename `old`, or remove it if `new` exists."""
        criteria = self.config.rubric.criteria
        if criteria is None:
            return
        if old in criteria:
            self._rename_member(_CRITERIA_PATH, old, new, is_merge=new in criteria)
            self._update_rubric(criteria=_rename_key(criteria, old, new))
        elif old == DEFAULT_EXPECTATION_NAME and new not in criteria:  # only that name needs no definition
            self._set_value((*_CRITERIA_PATH, new), {"hidden": True})
            self._update_rubric(criteria={**criteria, new: Criterion(hidden=True)})

    def record_rename(self, section: str, old: str, new: str) -> None:
        """Append `old: new` to the `section` of `renamed`, and drop the pair that it reverts."""
        new_names = dict(getattr(self.config.renames, section))
        if old in list(new_names)[:-1]:  # The pairs are in the order of the renames.
            del new_names[old]
            self._remove_key(("renamed", section), old)
        new_names[old] = new
        self._set_value(("renamed", section, old), new)
        if new_names.get(new) == old:
            del new_names[new]
            self._remove_key(("renamed", section), new)
        self.config = replace(self.config, renames=replace(self.config.renames, **{section: new_names}))

    def build_file_changes(self) -> list[FileChange]:
        """Return the changes to fbr.yaml and, if the project has them, to the editor schemas."""
        root = self.config.root
        try:
            parsed_config = read_config(root, self._data)
        except InvalidFiles as error:
            raise UsageError(f"{PROJECT_FILE} would be invalid: {error.problems[0].message}") from None
        if _omit_sources(parsed_config) != _omit_sources(self.config):
            raise FbrError(f"the layout of {PROJECT_FILE} does not allow this edit: remove its merge keys")
        self.config = parsed_config
        changes = [FileChange(PROJECT_FILE, self._old_data, self._data)]
        if (root / SCHEMA_DIRECTORY).is_dir() and self.config.rubric != self._old_config.rubric:
            for path, data in build_editor_schemas(root, self.config.rubric).items():
                old_data = read_optional_file(path)
                if old_data and b"\r\n" in old_data:  # git converted its line endings
                    data = data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
                changes.append(FileChange(path.relative_to(root).as_posix(), old_data, data))
        return changes

    def _update_rubric(self, **fields: Any) -> None:
        rubric: Rubric = replace(self.config.rubric, **fields)
        self.config = replace(self.config, rubric=rubric)

    def _rename_member(self, path: tuple[str, ...], old: str, new: str, *, is_merge: bool) -> None:
        if is_merge and type(self._get_node(path)) is YamlMapping:
            self._remove_key(path, old)
            return
        patterns = {(*path, ANY_ITEM), (*path, ANY_KEY)}
        self._data = rename_scalars(
            PROJECT_FILE, self._data, old=old, new=new, matches=lambda pattern, _: pattern in patterns
        )

    def _remove_key(self, path: Sequence[str], key: str) -> None:
        self._edit_node(
            path,
            lambda file, node: MemberEditor(file).remove_members(node, node.source_ranges.keys() & {key}),
        )

    def _set_value(self, path: Sequence[str], value: Any) -> None:
        """Set the value at `path`, and create the mappings above it that are missing."""
        *parent_path, key = path
        if type(self._get_node(parent_path)) is YamlMapping:
            self._edit_node(parent_path, lambda file, node: [MemberEditor(file).set_pair(node, key, value)])
        else:
            self._set_value(parent_path, {key: value})

    def _edit_node(self, path: Sequence[str], build: Callable[[FileText, Any], Iterable[Splice]]) -> None:
        """Apply the splices that `build` returns for the node at `path`. Affected aliases become copies."""
        while True:
            file, document = FileText(self._data), self._get_node(())
            node = document
            aliases: list[Alias] = []
            for key in path:
                if (source_range := node.source_ranges.get(key)) and source_range.anchor and not aliases:
                    aliases.append(Alias(source_range, node[key]))
                node = node[key]
            splices = sorted(build(file, node))
            if not aliases:
                aliases = [*group for group in find_affected_aliases(file, document, splices).values()]
            self._data = file.apply_splices([alias.build_inlining_splice() for alias in aliases] or splices)
            if not aliases:
                return

    def _get_node(self, path: Sequence[str]) -> Any:
        """Return the parsed node at `path`, or None."""
        documents, problems = parse_yaml(PROJECT_FILE, self._data, precise=True)
        if problems:
            raise UsageError(f"{PROJECT_FILE} would be invalid: {problems[0].message}")
        node: Any = next(document for document in documents if document != "")
        for key in path:
            node = node.get(key) if type(node) is YamlMapping else None
        return node


def _convert_list_to_mapping(file: FileText, node: YamlSequence) -> Iterable[Splice]:
    """Yield the splices that turn each name into a key with no value."""
    editor = MemberEditor(file)
    if node.is_flow_style:
        start = editor.skip_properties(node.start)
        yield from (Splice(start, start + 1, "{"), Splice(node.end - 1, node.end, "}"))
    for index, item in node.source_ranges.items():
        if node[int(index)] in node[: int(index)]:
            yield from editor.remove_members(node, [index])
        elif node.is_flow_style:
            yield Splice(item.end, item.end, ": null")
        else:
            dash = file.text.rindex("-", 0, item.start)
            yield Splice(dash, item.start, "  ")  # the dash may be in the column of `categories`
            yield Splice(item.end, item.end, ":")


def _rename_key[T](values: Mapping[str, T], old: str, new: str) -> dict[str, T]:
    return {new: values[old]} | {name: value for name, value in values.items() if name != old}


def _omit_sources(config: Config) -> Config:
    targets = tuple(replace(target, source=NO_SOURCE_LOCATION) for target in config.targets)
    return replace(config, targets=targets)
