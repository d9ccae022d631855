"""Computes the splices that add, replace or remove members of a YAML collection, and keep its comments."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

import yaml

from reconciler.workspace.yaml.events import iterate_tokens
from reconciler.workspace.yaml.parser import SourceRange, YamlCollection, YamlMapping, YamlSequence
from reconciler.workspace.yaml.serializer import dump_yaml
from reconciler.workspace.yaml.text import FileText, Splice

_COMMENT = re.compile(r"#[^\r\n]*")
_COMMENT_WITHOUT_SPACE = re.compile(r"\s*+#\S")
_COMMA = re.compile(r"(?:\s|#.*+)*+(?P<comma>,[ \t]*)")
_PROPERTIES = re.compile(r"(?:[&!]\S*+(?:\s|#.*+)++)*+")  # the anchor and the tag before a value


class MemberEditor:
    """Edits the collections of one file. With `inline`, every new value stays on one line."""

    def __init__(self, file: FileText, *, inline: bool = False) -> None:
        self.inline = inline
        self._file = file
        self._text = file.text

    def set_pair(
        self, node: YamlMapping, name: str, value: Any, *, removed_keys: Collection[str] = ()
    ) -> Splice:
        """Replace or add the pair `name`. `removed_keys` are those that other splices remove from `node`."""
        if name not in node.source_ranges:
            return self._add_pair(node, name, value, removed_keys)
        source_range = node.source_ranges[name]
        end = self._file.find_member_end(source_range)
        indent = source_range.column - 1
        was_flow = isinstance(node[name], YamlCollection) and node[name].is_flow_style
        inline = node.is_flow_style or was_flow or bool(self._get_line_remainder(end).strip())
        pair = self._dump_pair(node, name, value, indent=indent, inline=inline, end_offset=end)
        return Splice(source_range.start, end, self._extract_comments(source_range, indent) + pair)

    def add_item(self, node: YamlSequence, item: str) -> Splice:
        last_member = _get_last_member(node)
        if node.is_flow_style or last_member is None:
            is_json = last_member is not None and self._text[last_member.start] == '"'
            return self._add_flow_member(node, last_member, _dump_json(item) if is_json else _dump_item(item))
        dash = self._text.rindex("-", 0, last_member.start)
        indent = dash - self._file.find_line_start(dash)
        return self._add_line_below(last_member, f"{' ' * indent}- {_dump_item(item)}")

    def remove_members(self, node: YamlCollection, keys: Collection[str | int]) -> Iterator[Splice]:
        """Yield the splices that remove the members with `keys`, except for their comments."""
        if node.is_flow_style:
            yield from self._remove_flow_members(node, keys)
            return
        is_after_dash = False
        ranges = list(node.source_ranges.items())
        for index, (key, source_range) in enumerate(ranges):
            if key not in keys:
                is_after_dash = False
                continue
            is_after_dash |= type(node) is YamlMapping and not self._is_first_on_line(source_range.start)
            if is_after_dash and index + 1 < len(ranges):  # the next pair moves up to the dash
                yield self._remove_leading_pair(source_range)
            else:
                yield self._remove_lines(source_range)

    def replace_string(self, start: int, end: int, new_text: str) -> Splice:
        """Replace the scalar in [`start`, `end`), and keep its anchor and the style of its quotes."""
        start = self.skip_properties(start)
        style = self._text[start]
        if style in "|>":
            start = self._file.find_line_end(start)
            content = self._text[start:end]
            start, end = end - len(content.lstrip()), start + len(content.rstrip())
            return Splice(start, end, new_text)
        if style == '"':
            return Splice(start, end, _dump_json(new_text))
        quoted = style == "'" or _COMMENT_WITHOUT_SPACE.match(self._text, end) is not None
        return Splice(start, end, _dump_item(new_text, quoted=quoted))

    def skip_properties(self, offset: int) -> int:
        """Return the offset of the value that starts at `offset`, after its anchor and its tag."""
        properties = _PROPERTIES.match(self._text, offset)
        return properties.end() if properties else offset

    def _add_pair(self, node: YamlMapping, name: str, value: Any, removed_keys: Collection[str]) -> Splice:
        last_member = _get_last_member(node, omitted_keys=removed_keys if node.is_flow_style else ())
        if node.is_flow_style or last_member is None:
            end = last_member.end if last_member else node.start
            pair = self._dump_pair(node, name, value, indent=0, inline=True, end_offset=end)
            return self._add_flow_member(node, last_member, pair)
        indent = last_member.column - 1
        line_end = self._file.find_line_end(self._file.find_member_end(last_member))
        pair = self._dump_pair(node, name, value, indent=indent, inline=False, end_offset=line_end)
        return self._add_line_below(last_member, " " * indent + pair)

    def _add_flow_member(self, node: YamlCollection, last_member: SourceRange | None, text: str) -> Splice:
        if last_member is None:
            offset = self.skip_properties(node.start) + 1
            return Splice(offset, offset, text)
        separator = " "
        if self._is_first_on_line(last_member.start):
            separator = "\n" + self._text[self._file.find_line_start(last_member.start) : last_member.start]
        end = self._file.find_member_end(last_member)
        return Splice(end, end, f",{separator}{text}")

    def _add_line_below(self, source_range: SourceRange, line: str) -> Splice:
        offset = self._file.find_line_end(self._file.find_member_end(source_range))
        has_line_break = self._text[offset - 1] == "\n"
        return Splice(offset, offset, f"{line}\n" if has_line_break else f"\n{line}")

    def _remove_flow_members(self, node: YamlCollection, keys: Collection[str | int]) -> Iterator[Splice]:
        last_kept = _get_last_member(node, omitted_keys=keys)
        for source_range in (node.source_ranges[key] for key in keys):
            start, end = source_range.start, self._file.find_member_end(source_range)
            comma = _COMMA.match(self._text, end)
            if comma and self._text[end : comma.start("comma")].strip():  # a comment precedes the comma
                yield Splice(*comma.span("comma"))
            elif comma:
                end = comma.end()
            elif last_kept:  # JSON allows no trailing comma
                yield self._remove_comma(last_kept, next_end=end)
            comments = self._extract_comments(source_range, source_range.column - 1)
            if not comments and self._is_first_on_line(start) and self._is_last_on_line(end):
                start, end = self._file.find_line_start(start), self._file.find_line_end(end)
            elif (comments or self._text[end] == "#") and not self._text[start - 1].isspace():
                comments = f" {comments}"
            yield Splice(start, end, comments)

    def _remove_comma(self, source_range: SourceRange, *, next_end: int) -> Splice:
        """Remove the comma after a member, and its spaces unless a comment before `next_end` needs them."""
        comma = _COMMA.match(self._text, source_range.end)
        assert comma
        start, end = comma.span("comma")
        return Splice(start, start + 1 if self._find_comments(end, next_end) else end)

    def _remove_leading_pair(self, source_range: SourceRange) -> Splice:
        end = self._file.find_member_end(source_range)
        while self._text[end].isspace():
            end += 1
        return Splice(source_range.start, end, self._extract_comments(source_range, source_range.column - 1))

    def _remove_lines(self, source_range: SourceRange) -> Splice:
        start, end = self._file.find_line_start(source_range.start), self._file.find_member_end(source_range)
        indent = _count_leading_whitespace(self._text[start : source_range.start])
        comments = " " * indent + self._extract_comments(source_range, indent)
        line_remainder = self._get_line_remainder(end)
        if line_remainder.strip():  # a trailing comment, which moves to the member's indentation
            return Splice(start, end + _count_leading_whitespace(line_remainder), comments)
        return Splice(start, end + len(line_remainder), comments.removesuffix(" " * indent))

    def _dump_pair(
        self, node: YamlMapping, name: str, value: Any, *, indent: int, inline: bool, end_offset: int
    ) -> str:
        """Serialize `name: value`, as JSON if `node` is JSON.

        Strings are quoted before a `#note`, or they would be reported as truncated.
        """
        members = node.source_ranges.values()
        if node.is_flow_style and members and all(self._text[member.start] == '"' for member in members):
            return _dump_json({name: value})[1:-1]
        quoted = _COMMENT_WITHOUT_SPACE.match(self._text, end_offset) is not None
        if inline or self.inline:
            return dump_yaml({name: value}, inline=True, quoted=quoted)[1:-1]
        return dump_yaml({name: value}, indent=indent, quoted=quoted)

    def _is_first_on_line(self, offset: int) -> bool:
        """Scan only the adjacent whitespace, because a whole JSON file may be on one line."""
        while offset and self._text[offset - 1] in " \t":
            offset -= 1
        return not offset or self._text[offset - 1] == "\n"

    def _is_last_on_line(self, offset: int) -> bool:
        return not self._get_line_remainder(offset).strip()

    def _get_line_remainder(self, offset: int) -> str:
        return self._text[offset : self._file.find_line_end(offset)]

    def _extract_comments(self, source_range: SourceRange, indent: int) -> str:
        """Return the comments inside a member to be removed, as lines to insert before its successor."""
        comments = self._find_comments(source_range.start, self._file.find_member_end(source_range))
        return "".join(f"{comment[0]}\n{' ' * indent}" for comment in comments)

    def _find_comments(self, start: int, end: int) -> list[re.Match[str]]:
        if "#" not in self._text[start:end]:
            return []
        start_index = bisect_left(self.comments, start, key=re.Match.start)
        return self.comments[start_index : bisect_left(self.comments, end, key=re.Match.start)]

    @cached_property
    def comments(self) -> list[re.Match[str]]:
        """Return the comments. A `#` outside a scalar starts one; a block scalar starts below its header."""
        comments: list[re.Match[str]] = []
        gap_start = 0
        for token in iterate_tokens(self._file.data):
            if type(token) in (yaml.ScalarToken, yaml.StreamEndToken):
                gap_end = token.start_mark.index
                if getattr(token, "style", None) in ("|", ">"):
                    gap_end = self._file.find_line_end(gap_end)
                comments += _COMMENT.finditer(self._text, gap_start, gap_end)
                gap_start = token.end_mark.index
        return comments


def _get_last_member(node: YamlCollection, omitted_keys: Collection[str | int] = ()) -> SourceRange | None:
    return next(
        (member for key, member in reversed(node.source_ranges.items()) if key not in omitted_keys), None
    )


def _dump_item(text: str, *, quoted: bool = False) -> str:
    return dump_yaml([text], inline=True, quoted=quoted)[1:-1]


def _dump_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


def _count_leading_whitespace(text: str) -> int:
    return len(text) - len(text.lstrip())
