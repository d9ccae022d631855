"""Fenced Markdown code blocks that contain untrusted text and fit a size limit.

Inside a code block, on lines that cannot close the fence, text cannot become markup, a link or a mention.
Sizes are in UTF-8 bytes, which are never fewer than the characters that GitHub counts.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple
from urllib.parse import quote

from reconciler.render.common.lines import (
    Line,
    Style,
    escape_control_characters,
    format_count,
    truncate_line,
    truncate_text,
)

COMMENT_MAX_BYTES = 65_536
_MAX_FENCE_LENGTH = 10
_LONG_BACKTICK_RUN = re.compile("`{9}(?=`)")
_LINK_SEPARATOR = " · "
_MAX_MESSAGE_LENGTH = 1000
_BLOCK_OVERHEAD_BYTES = 200  # reserved for the fences and the omission note


class Fragment(NamedTuple):
    """Lines of a block that are included or omitted together, such as one change."""

    text: str
    omits_removal: bool = False  # True if truncation dropped a line that shows a removal
    link: str | None = None  # Markdown; rendered below the block, where it is clickable


class SizeBudget:
    """The number of bytes that remain. Fragments are rendered lazily, until one does not fit."""

    def __init__(self, max_bytes: int) -> None:
        self._remaining_bytes = max_bytes

    @property
    def remaining_bytes(self) -> int:
        return self._remaining_bytes

    def allocate_fragments(
        self, fragments: Iterable[Fragment], *, share: float = 1.0, overhead: int = 0
    ) -> list[Fragment]:
        """Return the leading `fragments` that fit into the fraction `share` of the remaining bytes.

        Each fragment costs its own size plus `overhead` bytes.
        """
        reserved = self._remaining_bytes * (1 - share)
        allocated = []
        for fragment in fragments:
            cost = (
                count_bytes(fragment.text)
                + count_bytes(fragment.link + _LINK_SEPARATOR if fragment.link else "")
                + overhead
            )
            if self._remaining_bytes - cost < reserved:
                break
            self._remaining_bytes -= cost
            allocated.append(fragment)
        return allocated

    def allocate_all_fragments(
        self, fragments: Iterable[Fragment], *, count: int, overhead: int
    ) -> list[Fragment] | None:
        """Return all `count` fragments. If they do not all fit, allocate nothing and return None."""
        initial_bytes = self._remaining_bytes
        allocated = self.allocate_fragments(fragments, overhead=overhead)
        if len(allocated) == count:
            return allocated
        self._remaining_bytes = initial_bytes
        return None


def count_bytes(text: str) -> int:
    return len(text.encode())


def build_fragment(lines: Sequence[Line], max_length: int) -> Fragment:
    """Truncate `lines` to about `max_length` characters.

    Each value is truncated separately, so that later fields remain visible.
    """
    truncated_lines = list(_truncate_values(lines, max_lines=max_length // 200))
    max_line_length = max(max_length // 4, 300)
    rows: list[str] = []
    remaining_length = max_length
    for line in truncated_lines:
        if remaining_length <= 0:
            break
        text = _escape_line(truncate_text(line.text, max_line_length))
        if len(line.text) > max_line_length:
            text += f" ({len(line.text):,} characters)"
        rows.append(text)
        remaining_length -= len(text)

    omitted_lines = truncated_lines[len(rows) :]
    omits_removal = any(line.style is Style.DANGER for line in omitted_lines)
    if omits_removal:
        rows.append("!   … shortened; more is removed than is shown")
    elif omitted_lines:
        rows.append("    … shortened; `fbr plan` shows the rest")
    return Fragment("".join(f"{row}\n" for row in rows), omits_removal)


def join_lines(lines: Iterable[str]) -> Fragment:
    """Return `lines` as a fragment, escaped but not truncated."""
    return Fragment("".join(f"{_escape_line(line)}\n" for line in lines))


def format_excerpt(text: str, max_bytes: int) -> str:
    """Return the start of `text` as one escaped line of at most `max_bytes`."""
    data = escape_control_characters(truncate_line(text, max_bytes)).encode()
    if len(data) <= max_bytes:
        return data.decode()
    return f"{data[: max_bytes - count_bytes('…')].decode(errors='ignore').rstrip()}…"


def format_link(url: str, label: str) -> str:
    """Return a Markdown link, escaped so that neither `url` nor `label` can end it or start markup."""
    return f"[`{re.sub(r'[^0-9A-Za-z_.-]', '_', label)}`]({quote(url, safe=':/?#&=%@+,;~')})"


def build_message_fragment(text: str) -> Fragment:
    return build_fragment([Line(text)], _MAX_MESSAGE_LENGTH)


def render_block(fragments: Sequence[Fragment], *, total_count: int, noun: str) -> str:
    """Return `fragments` in a code block, with an omission note if there are fewer than `total_count`."""
    body = "".join(fragment.text for fragment in fragments).rstrip("\n")
    fence = next("`" * length for length in range(3, _MAX_FENCE_LENGTH + 1) if "`" * length not in body)
    text = f"{fence}diff\n{body}\n{fence}\n" if fragments else ""
    if links := dict.fromkeys(fragment.link for fragment in fragments if fragment.link):
        text += f"\nTraces: {_LINK_SEPARATOR.join(links)}\n"
    if len(fragments) < total_count:
        text += f"\n{format_omission_note(total_count - len(fragments), noun)}"
    return text


def format_omission_note(count: int, noun: str) -> str:
    return f"_Omitted to fit the size limit: {format_count(count, noun)}._\n"


def render_message_block(messages: Sequence[str], max_bytes: int) -> str:
    """Return a code block with as many of `messages` as fit into `max_bytes`."""
    fragments = SizeBudget(max_bytes - _BLOCK_OVERHEAD_BYTES).allocate_fragments(
        map(build_message_fragment, messages)
    )
    return render_block(fragments, total_count=len(messages), noun="line")


def _escape_line(text: str) -> str:
    return _LONG_BACKTICK_RUN.sub("\\g<0>\u200b", escape_control_characters(text))


def _truncate_values(lines: Sequence[Line], *, max_lines: int) -> Iterator[Line]:
    """Keep only the first `max_lines` lines of each multi-line value."""
    for (style, indent), value_lines in groupby(lines, key=lambda line: (line.style, line.indent)):
        rows = list(value_lines)
        if indent is None or len(rows) <= max_lines:
            yield from rows
        else:
            yield from rows[:max_lines]
            yield Line(f"{indent}… {format_count(len(rows) - max_lines, 'more line')}", style)
