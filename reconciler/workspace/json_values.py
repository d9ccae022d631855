"""Converts YAML nodes that contain JSON values, such as metadata, using the types of YAML 1.2."""

from typing import Any

from reconciler.model.content import MAX_METADATA_DEPTH
from reconciler.workspace.schema import ValidationError
from reconciler.workspace.yaml.parser import KeyPath, YamlMapping
from reconciler.workspace.yaml.scalars import PlainScalar, TruncatedScalar

TRUNCATED_SCALAR_MESSAGE = (
    "a `#` starts a YAML comment, so part of this string would be lost: put the text in quotes "
    "(or, if it is a comment, put a space after the `#`)"
)


def convert_json_node(
    node: Any, path: KeyPath, errors: list[ValidationError], *, max_depth: int = MAX_METADATA_DEPTH
) -> Any:
    """Convert `node`, which is at `path`, to a JSON value. Append any validation errors to `errors`."""
    return _JsonConverter(str(path[-1]), errors, max_depth).convert_node(node, path, depth=1)


class _JsonConverter:
    """Converts the nodes of one field to a JSON value."""

    def __init__(self, field_name: str, errors: list[ValidationError], max_depth: int) -> None:
        self._max_depth = max_depth
        self._field_name = field_name
        self._errors = errors
        self._invalid_node_ids: set[int] = set()  # by `id()`, so that an alias does not duplicate an error

    def convert_node(self, node: Any, path: KeyPath, *, depth: int) -> Any:
        if type(node) is str:
            return node
        if isinstance(node, PlainScalar):
            return self._convert_scalar(node, path)
        if depth > self._max_depth:
            message = f"{self._field_name} is nested more than {self._max_depth} levels deep"
            self._add_error(node, path, message)
            return None
        if type(node) is YamlMapping:
            return {
                key: member if type(member) is str else self._convert_member(node, key, path, depth)
                for key, member in node.items()
            }
        return [self._convert_member(node, index, path, depth) for index in range(len(node))]

    def _convert_member(self, parent: Any, key: str | int, path: KeyPath, depth: int) -> Any:
        node = parent[key]
        if type(node) is str:
            return node
        # `{a:1}` and `{a: one, two}` are valid YAML.
        if node == "" and type(parent) is YamlMapping and parent.is_flow_style:
            hint = "put a space after each colon, and text with a comma in quotes; for no value, write `null`"
            self._add_error(node, (*path, key), f"`{key}` has no value: {hint}", at_key=True)
        return self.convert_node(node, (*path, key), depth=depth + 1)

    def _convert_scalar(self, node: PlainScalar, path: KeyPath) -> Any:
        if type(node) is TruncatedScalar:
            self._add_error(node, path, TRUNCATED_SCALAR_MESSAGE)
        try:
            return node.resolve_value()
        except ValueError:
            message = f"`{node[:40]}` is not a number that JSON can represent: put it in quotes"
            self._add_error(node, path, message)
            return str(node)

    def _add_error(self, node: Any, path: KeyPath, message: str, *, at_key: bool = False) -> None:
        if id(node) not in self._invalid_node_ids:
            self._invalid_node_ids.add(id(node))
            self._errors.append(ValidationError(path, message, at_key=at_key))
