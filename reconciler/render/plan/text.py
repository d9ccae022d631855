"""Renders a plan and an apply result for a terminal."""

from collections import Counter
from collections.abc import Iterator

from reconciler.plan.changes import Action
from reconciler.plan.plans import Notice, NoticeKind, Plan
from reconciler.render.common.lines import BLANK_LINE, Line, Style, format_count
from reconciler.render.plan.shared_edits import SharedEdit, group_changes
from reconciler.render.plan.summary import render_overview
lazy from reconciler.engine.results import Outcome, Result, Status
lazy from reconciler.render.plan.diff import format_location, render_change

_NOTICE_LABELS = {
    NoticeKind.ERROR: ("! error", Style.DANGER),
    NoticeKind.BLOCKED: ("! blocked", Style.DANGER),
    NoticeKind.CATEGORY: ("+ category", Style.SUCCESS),
    NoticeKind.NOTICE: ("  notice", Style.WARNING),
}


def render_plan(plan: Plan) -> Iterator[Line]:
    if overview := list(render_overview(plan.changes)):
        yield from (*overview, BLANK_LINE)
    for target in plan.targets:
        if target.failure:  # the error message is printed to stderr
            yield from (Line(f"Target {target.title} has no plan.", Style.DANGER), BLANK_LINE)
            continue
        if target.changes or target.notices:
            yield from (Line(f"Target {target.title}", Style.HEADING), BLANK_LINE)
        for item in group_changes(target.changes, only_renames=bool(target.prompt_responses)):
            if isinstance(item, SharedEdit):
                yield from item.render_lines()
            else:
                yield from render_change(
                    item, target.prompt_responses.get(item.address), link=target.trace_urls.get(item.address)
                )
            yield BLANK_LINE
        if target.notices:
            yield from (*map(render_notice, target.notices), BLANK_LINE)
    yield Line(format_plan_summary(plan), Style.HEADING)


def render_notice(notice: Notice) -> Line:
    label, style = _NOTICE_LABELS[notice.kind]
    location = f" {notice.entry.source} ({notice.entry.identity})" if notice.entry else ""
    return Line(f"{label}{location}: {notice.message}", style)


def format_plan_summary(plan: Plan) -> str:
    summary, failed_count = plan.summary, sum(bool(target.failure) for target in plan.targets)
    drafts = f" {format_count(summary['drafts'], 'draft')} not applied." if summary["drafts"] else ""
    if not (plan.changes or plan.problems):
        return f"No changes. {format_count(summary['unchanged'], 'record')} up to date.{drafts}"
    if failed_count == len(plan.targets):
        return f"No plan: {format_count(failed_count, 'target')} failed."
    parts = [f"{summary[action]:,} to {action}" for action in Action]
    parts += [f"{summary[name]:,} {name}" for name in ("unchanged", "blocked") if summary[name]]
    text = f"Plan: {', '.join(parts)}.{drafts}"
    if needs_yes_count := sum(change.needs_yes for change in plan.changes):
        text += f" {format_count(needs_yes_count, 'change needs', 'changes need')} --yes."
    if needs_force_count := sum(change.needs_force for change in plan.changes):
        text += f" {format_count(needs_force_count, 'change needs', 'changes need')} --force."
    return f"{text} {format_count(failed_count, 'target')} failed." if failed_count else text


def render_result(result: Result) -> Iterator[Line]:
    """Yield the lines that are printed after the plan has been applied."""
    if not result.outcomes:
        return
    yield BLANK_LINE
    yield from render_apply_problems(result)
    for path in result.backups:
        yield Line(f"Backup: {path}", Style.MUTED)
    yield Line(format_result_summary(result), Style.HEADING)


def render_apply_problems(result: Result) -> Iterator[Line]:
    for target_name, reason in result.refusals.items():
        yield Line(f"! refused: nothing was written to the target `{target_name}`: {reason}", Style.DANGER)
    for outcome in result.outcomes:
        if outcome.status is not Status.DONE and outcome.change.target not in result.refusals:
            yield _render_outcome(outcome, include_target=len(result.plan.targets) > 1)
    for notice in result.notices:
        yield Line(f"! target `{notice.target}`: {notice.message}", Style.WARNING)


def format_result_summary(result: Result) -> str:
    done_counts = Counter(
        outcome.change.action for outcome in result.outcomes if outcome.status is Status.DONE
    )
    text = ", ".join(f"{done_counts[action]:,} {action}d" for action in Action)
    other_counts = {status: count for status, count in result.summary.items() if status != Status.DONE}
    other_counts["blocked"] = result.plan.summary["blocked"]
    other_text = ", ".join(f"{number:,} {name}" for name, number in other_counts.items() if number)
    return f"Applied: {text}" + (f"; {other_text}." if other_text else ".")


def _render_outcome(outcome: Outcome, *, include_target: bool) -> Line:
    change = outcome.change
    location = format_location(change, include_target=include_target)
    style = Style.WARNING if outcome.status is Status.HELD else Style.DANGER
    return Line(
        f"! {outcome.status}: {change.action} {change.identity} ({location}): {outcome.message}", style
    )
