"""Fits the runs of the Markdown plan into a size limit: excerpts shrink before any run is omitted."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from reconciler.plan.changes import Change
from reconciler.render.common.blocks import Fragment, count_bytes
from reconciler.render.common.lines import format_count
from reconciler.render.plan.run_blocks import RunBlock, render_run_block
from reconciler.render.plan.run_groups import RunClass, RunGroup

_MIN_EXCERPT_BYTES = 16
_MAX_EXCERPT_BYTES = 2000
_PRIORITY_WEIGHT = 3  # how much faster the excerpts of disputed and negative runs grow


@dataclass(frozen=True, kw_only=True)
class RunSectionRenderer:
    """Renders the sections of runs in `max_bytes`, less `bytes_per_diff` for each existing record."""

    max_bytes: int
    bytes_per_diff: int
    diff_length: int
    with_target: bool

    def render_sections(self, groups: Sequence[RunGroup]) -> tuple[list[str], dict[Change, Fragment]]:
        """Return the sections, and the diffs of existing records that they contain."""
        # If runs must be omitted, those that overwrite content are kept first.
        by_priority = sorted(
            groups,
            key=lambda group: (not any(change.is_destructive for change in group.changes), group.run_class),
        )
        extra_sizes = range(_MAX_EXCERPT_BYTES - _MIN_EXCERPT_BYTES, 0, -1)
        blocks = self._fit_blocks(by_priority, 0)
        if len(blocks) == len(groups):
            index = bisect_left(
                extra_sizes, True, key=lambda size: len(self._fit_blocks(by_priority, size)) == len(groups)
            )
            blocks = self._fit_blocks(by_priority, extra_sizes[index]) if index < len(extra_sizes) else blocks
        diffs = {change: diff for block in blocks.values() for change, diff in block.diffs.items()}
        return list(_join_sections(groups, blocks)), diffs

    def _fit_blocks(self, groups: Sequence[RunGroup], extra_bytes: int) -> dict[RunGroup, RunBlock]:
        """Render the leading `groups` that fit, with excerpts that exceed the minimum by `extra_bytes`."""
        blocks, remaining_bytes = {}, self.max_bytes
        for group in groups:
            weight = 1 if group.run_class is RunClass.OTHER else _PRIORITY_WEIGHT
            block = render_run_block(
                group,
                excerpt_bytes=min(_MIN_EXCERPT_BYTES + weight * extra_bytes, _MAX_EXCERPT_BYTES),
                diff_length=self.diff_length,
                with_target=self.with_target,
            )
            size = count_bytes(block.markdown) + self.bytes_per_diff * len(block.diffs)
            if size > self.max_bytes // 2 and size > remaining_bytes:  # It must not displace all later runs.
                continue
            if size > remaining_bytes:
                break
            remaining_bytes -= size
            blocks[group] = block
        return blocks


def _join_sections(groups: Sequence[RunGroup], blocks: Mapping[RunGroup, RunBlock]) -> Iterator[str]:
    for run_class in RunClass:
        members = [group for group in groups if group.run_class is run_class]
        if not members:
            continue
        body = "".join(blocks[group].markdown for group in members if group in blocks)
        if omitted_groups := [group for group in members if group not in blocks]:
            changes = format_count(sum(len(group.changes) for group in omitted_groups), "change")
            runs = format_count(len(omitted_groups), "run")
            body += f"\n_Omitted to fit the size limit: {changes} on {runs}._\n"
        if run_class is RunClass.OTHER:
            runs = format_count(len(members), "run" if len(members) == len(groups) else "other run")
            yield f"<details><summary>{runs}</summary>\n\n{body}\n</details>\n"
        else:
            yield f"#### {run_class.name.capitalize()} runs ({len(members):,})\n\n{body}"
