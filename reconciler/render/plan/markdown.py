"""Renders a plan and an apply result as Markdown within a size limit."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reconciler.engine.results import Result
from reconciler.plan.changes import Action, Change
from reconciler.plan.plans import Notice, NoticeKind, Plan
from reconciler.render.common.blocks import (
    COMMENT_MAX_BYTES,
    Fragment,
    SizeBudget,
    build_fragment,
    build_message_fragment,
    count_bytes,
    format_link,
    join_lines,
    render_block,
    render_message_block,
)
from reconciler.render.common.lines import Line, truncate_line
from reconciler.render.plan.diff import format_location, render_change, render_headline
from reconciler.render.plan.run_blocks import render_exchange
from reconciler.render.plan.run_groups import RunGroup, get_run_address, group_by_run
from reconciler.render.plan.run_sections import RunSectionRenderer
from reconciler.render.plan.shared_edits import SharedEdit, group_changes
from reconciler.render.plan.summary import render_overview
from reconciler.render.plan.text import (
    format_plan_summary,
    format_result_summary,
    render_apply_problems,
    render_notice,
)

# In bytes:
SUMMARY_MAX_BYTES = 1024 * 1024
RESULT_MAX_BYTES = 4000  # reserved in a comment for the apply result, which is appended later
_PAGE_OVERHEAD_BYTES = 2000  # reserved for headings, fences and omission notes

_SHORT_DIFF_LENGTH = 600  # characters per change when the full diffs do not fit
_DESTRUCTIVE_EXCERPT_BYTES = 200  # of the question and of the answer, beside a change that needs approval


class MarkdownPlan(NamedTuple):
    """A plan rendered as Markdown."""

    text: str
    # The changes that overwrite or delete content, if that loss is visible in `text`.
    visible_changes: Sequence[Change]


def render_plan_markdown(
    plan: Plan, max_bytes: int = COMMENT_MAX_BYTES, *, bytes_per_visible_change: int = 0
) -> MarkdownPlan:
    """Render `plan` in at most `max_bytes`, less `bytes_per_visible_change` for each visible change."""
    return _PlanRenderer(plan, max_bytes, bytes_per_visible_change).render_page()


def render_result_markdown(result: Result, max_bytes: int) -> str:
    summary = f"**{format_result_summary(result)}**\n"
    lines = [*map(render_notice, result.plan.problems), *render_apply_problems(result)]
    if not lines:
        return summary
    body = render_message_block([line.text for line in lines], max_bytes - count_bytes(summary))
    return f"{summary}\n{body}"


class _PlanRenderer:
    """Allocates the size budget: to destructive changes before other changes, and to deletes first."""

    def __init__(self, plan: Plan, max_bytes: int, bytes_per_visible_change: int) -> None:
        self._plan = plan
        self._budget = SizeBudget(max_bytes - _PAGE_OVERHEAD_BYTES)
        self._bytes_per_visible_change = bytes_per_visible_change
        self._long_diff_length = max_bytes // 16
        self._targets = {target.name: target for target in plan.targets}
        self._has_multiple_targets = len(plan.targets) > 1
        self._visible_changes: list[Change] = []

    def render_page(self) -> MarkdownPlan:
        plan = self._plan
        destructive = [change for change in plan.changes if change.needs_approval]
        destructive.sort(key=lambda change: change.action is not Action.DELETE)
        shared_edits, run_groups = self._group_other_changes()
        info_notices = [
            notice for notice in plan.notices if notice.kind in (NoticeKind.CATEGORY, NoticeKind.NOTICE)
        ]

        # Sections are allocated bytes in this order:
        overview_section = self._render_overview_section()
        problems_section = self._render_notice_section(
            "Cannot be applied", plan.problems, noun="problem", share=0.1
        )
        destructive_section = self._render_destructive_section(destructive, run_groups)
        notices_section = self._render_notice_section(
            "Notices", info_notices, noun="notice", share=0.05 if run_groups else 0.2
        )
        shared_edit_section = self._render_shared_edit_section(shared_edits)
        run_sections = self._render_run_sections(run_groups)

        sections = [
            f"**{re.sub('--[a-z]+', _format_flag_as_code, format_plan_summary(plan))}**\n",
            overview_section,
            destructive_section,
            problems_section,
            notices_section,
            shared_edit_section,
            *run_sections,
            f"<sub>Digest: `{plan.digest}`</sub>\n" if plan.changes else None,
        ]
        return MarkdownPlan("\n".join(filter(None, sections)), self._visible_changes)

    def _render_overview_section(self) -> str | None:
        lines = [line.text for line in render_overview(self._plan.changes)]
        fragments = self._budget.allocate_fragments(map(build_message_fragment, lines), share=0.1)
        return render_block(fragments, total_count=len(lines), noun="line") if lines else None

    def _render_destructive_section(
        self, changes: Sequence[Change], groups: Sequence[RunGroup]
    ) -> str | None:
        if not changes:
            return None
        fragments = None
        for diffs in (
            self._build_long_diffs(changes, groups),
            (self._build_diff_fragment(change, self._long_diff_length) for change in changes),
            (self._build_diff_fragment(change, _SHORT_DIFF_LENGTH) for change in changes),
        ):
            fragments = fragments or self._allocate_all_diffs(diffs, len(changes))
        note = ""
        if fragments is None:
            fragments = self._budget.allocate_fragments(
                map(self._build_compact_fragment, changes), overhead=self._bytes_per_visible_change
            )
            if changes[0].action is Action.DELETE:
                note = "\n_To fit the size limit, each delete has one line._\n"
        self._track_visible_changes(changes, fragments)
        flags = "`--yes` or `--force`" if any(change.needs_force for change in changes) else "`--yes`"
        body = render_block(fragments, total_count=len(changes), noun="change")
        return f"#### Needs {flags} ({len(changes):,})\n\n{body}{note}"

    def _render_notice_section(
        self, title: str, notices: Sequence[Notice], *, noun: str, share: float
    ) -> str | None:
        if not notices:
            return None
        texts = (render_notice(notice).text + self._format_target_suffix(notice.target) for notice in notices)
        fragments = self._budget.allocate_fragments(map(build_message_fragment, texts), share=share)
        body = render_block(fragments, total_count=len(notices), noun=noun)
        return f"#### {title} ({len(notices):,})\n\n{body}"

    def _group_other_changes(self) -> tuple[list[SharedEdit], list[RunGroup]]:
        """Split the changes that need no approval into shared edits and runs."""
        shared_edits: list[SharedEdit] = []
        run_groups: list[RunGroup] = []
        for target in self._plan.targets:
            changes = [change for change in target.changes if not change.needs_approval]
            items = group_changes(changes, only_renames=bool(target.prompt_responses))
            shared_edits += [item for item in items if isinstance(item, SharedEdit)]
            run_groups += group_by_run(target, (item for item in items if isinstance(item, Change)))
        return shared_edits, run_groups

    def _render_shared_edit_section(self, edits: Sequence[SharedEdit]) -> str | None:
        if not edits:
            return None
        fragments: list[Fragment] = []
        for edit in edits:
            fragment = self._build_change_fragment(
                edit.render_lines(), edit.changes[0], self._long_diff_length
            )
            overhead = self._bytes_per_visible_change * len(edit.listed_changes)
            if not self._budget.allocate_fragments([fragment], overhead=overhead):
                break
            fragments.append(fragment)
            self._track_visible_changes(edit.listed_changes, [fragment] * len(edit.listed_changes))
        omitted_count = sum(len(edit.changes) for edit in edits[len(fragments) :])
        body = render_block(fragments, total_count=len(fragments) + omitted_count, noun="change")
        return f"#### Shared edits ({len(edits):,})\n\n{body}"

    def _render_run_sections(self, groups: Sequence[RunGroup]) -> list[str]:
        renderer = RunSectionRenderer(
            max_bytes=self._budget.remaining_bytes,
            bytes_per_diff=self._bytes_per_visible_change,
            diff_length=self._long_diff_length,
            with_target=self._has_multiple_targets,
        )
        sections, diffs = renderer.render_sections(groups)
        self._track_visible_changes(list(diffs), list(diffs.values()))
        return sections

    def _track_visible_changes(self, changes: Sequence[Change], fragments: Sequence[Fragment]) -> None:
        """Add to `_visible_changes` each destructive change, unless its fragment omits a removal.

        An ordinary update counts too: after a squash merge, the overwritten content may be in no commit.
        """
        for change, fragment in zip(changes, fragments, strict=False):
            # A delete removes the entire record, so its headline is sufficient.
            if change.is_destructive and (change.action is Action.DELETE or not fragment.omits_removal):
                self._visible_changes.append(change)

    def _allocate_all_diffs(self, diffs: Iterable[Fragment], count: int) -> list[Fragment] | None:
        return self._budget.allocate_all_fragments(
            diffs, count=count, overhead=self._bytes_per_visible_change
        )

    def _build_long_diffs(self, changes: Sequence[Change], groups: Sequence[RunGroup]) -> Iterator[Fragment]:
        """Yield the diffs of `changes`. Add a run's question and answer once, unless `groups` show them."""
        shown_runs = {(group.target.name, group.address) for group in groups}
        for change in changes:
            fragment = self._build_diff_fragment(change, self._long_diff_length)
            run = (change.target, get_run_address(change.address))
            exchange = self._targets[change.target].prompt_responses.get(change.address)
            if exchange and run not in shown_runs:
                shown_runs.add(run)
                headline, _, diff = fragment.text.partition("\n")
                context = join_lines(render_exchange(exchange, _DESTRUCTIVE_EXCERPT_BYTES)).text
                fragment = fragment._replace(text=f"{headline}\n{context}{diff}")
            yield fragment

    def _build_diff_fragment(self, change: Change, max_length: int) -> Fragment:
        fragment = self._build_change_fragment(render_change(change), change, max_length)
        url = self._targets[change.target].trace_urls.get(change.address)
        return fragment._replace(link=format_link(url, change.address.parent_id[:8])) if url else fragment

    def _build_change_fragment(self, lines: Iterable[Line], change: Change, max_length: int) -> Fragment:
        first_line, *other_lines = lines
        fragment = build_fragment(
            [Line(first_line.text + self._format_target_suffix(change.target)), *other_lines], max_length
        )
        return fragment._replace(text=fragment.text + "\n")

    def _build_compact_fragment(self, change: Change) -> Fragment:
        """Return a one-line fragment for a delete, and a short diff for any other change."""
        if change.desired or not change.record:
            return self._build_diff_fragment(change, _SHORT_DIFF_LENGTH)
        old_content = change.record.content
        location = format_location(change, include_target=self._has_multiple_targets)
        verdict, comment = truncate_line(old_content.verdict_text, 40), truncate_line(old_content.comment, 40)
        text = f"{render_headline(change).text} ({location}) was {verdict} {comment}"
        return build_fragment([Line(text)], _SHORT_DIFF_LENGTH)

    def _format_target_suffix(self, target: str) -> str:
        return f" (target {target})" if self._has_multiple_targets else ""


def _format_flag_as_code(flag: re.Match[str]) -> str:
    return f"`{flag[0]}`"
