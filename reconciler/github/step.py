"""One step of the Action: validate, plan, apply or drift."""

import html
import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path

from reconciler import (
    STATE_DIRECTORY,
    ExitCode,
    FbrError,
    InvalidFiles,
    Plan,
    PreparedApply,
    Project,
    ProjectNotFoundError,
    QueueStatus,
    Refused,
    Result,
    Runtime,
    SourceLocation,
    UsageError,
    open_project,
)
from reconciler.github.api import GitHubClient, MergedPullRequest
from reconciler.github.comments import BYTES_PER_FINGERPRINT, PlanCommentStore
from reconciler.github.git_auth import build_git_environment
from reconciler.github.inputs import read_inputs
from reconciler.github.reviews import PullRequestReviews
from reconciler.github.runner import Runner
from reconciler.render.common.blocks import COMMENT_MAX_BYTES, render_message_block
from reconciler.render.common.lines import Line, escape_control_characters, format_count, truncate_text
from reconciler.render.plan.markdown import (
    RESULT_MAX_BYTES,
    SUMMARY_MAX_BYTES,
    render_plan_markdown,
    render_result_markdown,
)
from reconciler.render.plan.text import format_result_summary, render_plan, render_result
lazy from reconciler.render.analytics.statistics import build_statistics_tables
lazy from reconciler.render.common.tables import render_markdown_tables
lazy from reconciler.render.queues import build_queue_table

_HEADER_MAX_BYTES = 3000  # for a comment's hidden lines, its title and its link to the job
_STATISTICS_MAX_BYTES = 64_000
_QUEUES_MAX_BYTES = 32_000
# The statistics and the queues, or a failure may follow the plan.
_PLAN_MAX_BYTES = (
    SUMMARY_MAX_BYTES - 2 * _HEADER_MAX_BYTES - RESULT_MAX_BYTES - _STATISTICS_MAX_BYTES - _QUEUES_MAX_BYTES
)
_MAX_ANNOTATIONS = 10  # per level; the runner drops the rest
_MANUAL_APPLY_HINT = "to apply it, run the manual workflow with the digest of a full plan"


def run_step(runtime: Runtime, write: Callable[[str], None], begin_writing: Callable[[], None]) -> ExitCode:
    runner = Runner(runtime, write)
    try:
        with ExitStack() as resources:
            return _Step(runtime, runner, resources, begin_writing).run_command()
    except FbrError as error:
        runner.add_annotation("error", str(error))
        return error.exit_code


class _Step:
    """Runs the command that the inputs name, and reports on it."""

    def __init__(
        self, runtime: Runtime, runner: Runner, resources: ExitStack, begin_writing: Callable[[], None]
    ) -> None:
        self._runtime = runtime
        self._runner = runner
        self._resources = resources
        self._begin_writing = begin_writing
        self._inputs = read_inputs(runtime)
        self._published_plan: Plan | None = None
        self._root = self._inputs.directory.resolve()
        self._directory = Path(os.path.relpath(self._root, runner.workspace)).as_posix()

    def run_command(self) -> ExitCode:
        commands = {
            "validate": self._run_validate,
            "plan": self._run_plan,
            "apply": self._run_apply,
            "drift": self._run_drift,
        }
        # First, so that a step that is killed midway still has its backups uploaded.
        self._runner.set_outputs({"backups": self._root / STATE_DIRECTORY / "backups"})
        try:
            git_environment = build_git_environment(self._runtime, self._inputs.token)
            self._checkout = self._project.open_checkout(git_environment)
            exit_code = commands[self._inputs.command]()
            self._summarize_statistics()
            self._summarize_queues()
            if self._inputs.context and self._published_plan and exit_code != ExitCode.FAILED:
                self._project.write_plan(self._published_plan, self._plan_path, context=True)
            return exit_code
        except ProjectNotFoundError as error:
            raise UsageError(f"{error}: check the input `directory`") from None
        except InvalidFiles as error:
            for problem in error.problems[:_MAX_ANNOTATIONS]:
                self._annotate_source("error", problem.message, problem.source)
            self._runner.log_lines(Line(str(problem)) for problem in error.problems)
            return self._report_failure(
                f"The files have {format_count(len(error.problems), 'problem')}.", error, error.problems
            )
        except FbrError as error:
            self._runner.add_annotation("error", str(error))
            return self._report_failure("The step failed.", error, [error])

    # The commands

    def _run_validate(self, suffix: str = "") -> ExitCode:
        self._project.validate_files()
        self._runner.log_lines([Line(f"The files are valid.{suffix}")])
        self._write_summary(f"The files are valid.{suffix}\n")
        return ExitCode.DONE

    def _run_plan(self) -> ExitCode:
        if reason := self._runner.no_secrets_reason:
            return self._run_validate(
                f" There is no plan, because this pull request {reason}: GitHub passes its jobs no secrets "
                "and a read-only token. After the merge, no destructive change in it counts as reviewed."
            )
        pull = self._runner.pull
        if pull:  # A plan reads neither the archives nor the queues, but they must not be merged if invalid.
            self._project.validate_files()
        base = (
            self._checkout.resolve_base_commit(head=pull["head"]["sha"], base=pull["base"]["sha"])
            if pull
            else None
        )
        if pull and not base:
            self._runner.add_annotation(
                "notice", "The base commit cannot be fetched, so this is a full plan."
            )
        plan = self._make_plan(base)
        self._write_summary(render_plan_markdown(plan, _PLAN_MAX_BYTES).text)
        page = render_plan_markdown(
            plan,
            COMMENT_MAX_BYTES - RESULT_MAX_BYTES - _HEADER_MAX_BYTES,
            bytes_per_visible_change=BYTES_PER_FINGERPRINT,
        )
        self._post_plan(
            page.text,
            [change.fingerprint for change in page.visible_changes],
            should_post=bool(plan.changes or plan.problems) or self._inputs.comment_if_empty,
        )
        return plan.exit_code(expect_no_changes=False)

    def _run_drift(self) -> ExitCode:
        plan = self._make_plan()
        self._write_summary(render_plan_markdown(plan, _PLAN_MAX_BYTES).text)
        if plan.changes:
            self._runner.add_annotation(
                "error", f"The service and the files differ: {format_count(len(plan.changes), 'change')}."
            )
        return plan.exit_code(expect_no_changes=True)

    def _run_apply(self) -> ExitCode:
        branch = self._runner.branch
        if not branch:
            raise UsageError("`apply` runs only on a branch, not on a tag or an open pull request")
        inputs = self._inputs
        with self._project.prepare_apply(
            context=inputs.context, max_deletes=inputs.max_deletes, digest=inputs.digest
        ) as prepared:
            self._publish_plan(prepared.plan)
            return self._apply_plan(branch, prepared)

    def _apply_plan(self, branch: str, prepared: PreparedApply) -> ExitCode:
        plan = prepared.plan
        try:
            prepared.check_digest()
        except Refused:
            self._write_summary(render_plan_markdown(plan, _PLAN_MAX_BYTES).text)
            raise
        reviews = self._find_reviews(plan, branch)
        # As late as possible: planning takes time, and the branch may advance concurrently.
        if changed_paths := self._checkout.list_files_changed_at_tip(branch):
            message = "Nothing was applied: the branch has newer project files, and their run applies them."
            self._runner.add_annotation("warning", message)
            self._write_summary(f"{message}\n\n{render_message_block(changed_paths, RESULT_MAX_BYTES)}")
            self._runner.set_outputs({"applied": "false"})
            self._post_outcome(f"**{message}**\n", should_post=False)
            return ExitCode.DONE

        self._begin_writing()
        result = self._execute_plan(prepared, reviews)
        self._runner.log_lines(render_result(result))
        self._runner.set_outputs({"applied": "true", **result.summary})
        max_bytes = _PLAN_MAX_BYTES // 2
        self._write_summary(
            f"{render_result_markdown(result, max_bytes)}\n{render_plan_markdown(plan, max_bytes).text}"
        )
        if result.exit_code:
            self._runner.add_annotation("error", format_result_summary(result))
        if reviews:
            reviews.restore_reviews(
                {outcome.change.fingerprint for outcome in result.outcomes if outcome.had_no_effect}
            )
        should_post = bool(plan.changes or result.exit_code)
        self._post_outcome(
            render_result_markdown(result, RESULT_MAX_BYTES),
            reviews.pull_numbers if reviews else (),
            should_post=should_post,
        )
        return result.exit_code

    # Review

    def _find_reviews(self, plan: Plan, branch: str) -> PullRequestReviews | None:
        """Return the reviews of the changes in `plan` that require one, or None if none does."""
        confirm = self._inputs.confirm
        if self._inputs.digest or confirm == "never":
            return None
        changes = [
            change
            for change in plan.changes
            if change.needs_force or (change.needs_yes and confirm == "reviewed")
        ]
        if not changes:
            return None
        reviews = PullRequestReviews(self._github, self._comment_store, self._checkout, self._project)
        reviews.load_reviews(changes, just_merged=self._merged_pulls, branch=branch)
        return reviews

    def _execute_plan(self, prepared: PreparedApply, reviews: PullRequestReviews | None) -> Result:
        """Execute the plan with the approvals of the inputs and of `reviews`, which this consumes."""
        inputs = self._inputs
        reason = (
            "`confirm` is `never`"
            if inputs.confirm == "never"
            else "no merged pull request showed this change"
        )
        return prepared.execute_plan(
            yes=inputs.confirm == "always",
            force=inputs.digest is not None,
            reviewed_fingerprints=reviews.consume_reviews() if reviews else (),
            hint=f"{reason}; {_MANUAL_APPLY_HINT}",
        )

    def _post_outcome(self, outcome: str, reviewed_pulls: Collection[int] = (), *, should_post: bool) -> None:
        """Post `outcome` on the merged pull request and on `reviewed_pulls`."""
        if self._inputs.comment:
            text = f"{outcome}\n{self._runner.run_link} has the details.\n"
            for pull in sorted({*(pull.number for pull in self._merged_pulls), *reviewed_pulls}):
                self._comment_store.publish_outcome(pull, text, should_post=should_post)

    def _post_plan(self, text: str, shown: Collection[str] = (), *, should_post: bool = True) -> None:
        pull = self._runner.pull
        if not (pull and self._inputs.comment) or self._runner.no_secrets_reason:
            return
        if self._github.is_open_at_commit(pull["number"], pull["head"]["sha"]):
            link = f"<sub>{self._runner.run_link} has a longer form.</sub>\n"
            self._comment_store.publish_plan(
                pull["number"], pull["head"]["sha"], f"{text}\n{link}", shown, should_post=should_post
            )
        else:
            self._runner.add_annotation(
                "notice", "The pull request has newer commits or is closed, so its comment was not updated."
            )

    # Reporting

    def _make_plan(self, base_commit: str | None = None) -> Plan:
        plan = self._project.plan(
            changed_since=base_commit, context=self._inputs.context, max_deletes=self._inputs.max_deletes
        )
        self._publish_plan(plan)
        return plan

    def _publish_plan(self, plan: Plan) -> None:
        """Write `plan` to the log, the annotations and the outputs."""
        self._runner.log_lines(render_plan(plan))
        for notice in plan.problems[:_MAX_ANNOTATIONS]:
            if notice.entry:
                self._annotate_source("error", f"Blocked: {notice.message}", notice.entry.source)
            else:
                self._runner.add_annotation("error", f"target `{notice.target}`: {notice.message}")
        # Customers' text is added last, by `run_command`, so a failed or killed step leaves none on disk.
        self._published_plan = plan
        self._project.write_plan(plan, self._plan_path, context=False)
        changes = str(bool(plan.changes)).lower()
        self._runner.set_outputs(
            {**plan.summary, "changes": changes, "digest": plan.digest, "plan": self._plan_path}
        )

    def _summarize_statistics(self) -> None:
        """Append the statistics to the job summary. An error is only a warning, and does not fail the job."""
        tables = []
        for by in self._inputs.stats:
            try:
                statistics = self._project.stats(by=by)
            except FbrError as error:
                self._runner.add_annotation("warning", f"There are no statistics by {by}: {error}")
                continue
            tables += build_statistics_tables(statistics)
        if tables:
            self._runner.append_summary(
                f"<h3>Statistics</h3>\n\n{render_markdown_tables(tables, _STATISTICS_MAX_BYTES)}\n"
            )

    def _summarize_queues(self) -> None:
        """Append the progress of the queues to the job summary. An error is only a warning."""
        statuses: list[QueueStatus] = []
        for name in self._inputs.queues:
            try:
                result = self._project.get_queue_status(None if name == "*" else name)
            except FbrError as error:
                self._runner.add_annotation("warning", f"The progress of queue {name} is unknown: {error}")
                continue
            statuses += [result] if isinstance(result, QueueStatus) else result
        if statuses:
            tables = render_markdown_tables(list(map(build_queue_table, statuses)), _QUEUES_MAX_BYTES)
            self._runner.append_summary(f"<h3>Queues</h3>\n\n{tables}\n")

    def _report_failure(self, headline: str, error: FbrError, reasons: Collection[object]) -> ExitCode:
        """Report `error` in the summary and the comment, replacing the plan of an earlier push."""
        details = render_message_block([str(reason) for reason in reasons], RESULT_MAX_BYTES - 100)
        text = f"**{headline}**\n\n{details}"
        self._write_summary(text)
        if self._inputs.command == "plan":
            self._post_plan(text)
        elif self._inputs.command == "apply" and self._runner.branch:
            self._post_outcome(text, should_post=False)
        return error.exit_code

    def _annotate_source(self, level: str, message: str, source: SourceLocation) -> None:
        file = Path(self._directory, source.file).as_posix()
        self._runner.add_annotation(level, message, file=file, line=source.line, col=source.column)

    def _write_summary(self, markdown: str) -> None:
        self._runner.append_summary(f"{self._title}{markdown}\n")

    @cached_property
    def _title(self) -> str:
        """Return the title as one line of HTML, in which Markdown is not interpreted."""
        names = [name for name in (self._directory, *self._inputs.targets) if name != "."]
        label = html.escape(escape_control_characters(truncate_text(", ".join(names), 200)))
        return f"<h3>Feedback{label and f': <code>{label}</code>'}</h3>\n\n"

    # Lazily created resources

    @cached_property
    def _project(self) -> Project:
        return self._resources.enter_context(
            open_project(
                self._root, targets=self._inputs.targets, runtime=self._runtime, search_parents=False
            )
        )

    @cached_property
    def _plan_path(self) -> Path:
        directory = tempfile.mkdtemp(prefix="fbr-", dir=self._runtime.get_setting("RUNNER_TEMP") or None)
        return Path(directory, "plan.json")

    @cached_property
    def _github(self) -> GitHubClient:
        # A separate runtime, so that a cancelled job can still post its outcome.
        runtime = Runtime(self._runtime.env, clock=self._runtime.clock)
        return self._resources.enter_context(closing(GitHubClient(runtime, self._inputs.token)))

    @cached_property
    def _comment_store(self) -> PlanCommentStore:
        return PlanCommentStore(self._github, self._directory, self._inputs.targets, self._title)

    @cached_property
    def _merged_pulls(self) -> list[MergedPullRequest]:
        """Return the pull requests whose merge triggered this job; [] for a manual or scheduled run."""
        branch = self._runner.branch
        if branch is None or self._runtime.get_setting("GITHUB_EVENT_NAME") in (
            "workflow_dispatch",
            "schedule",
        ):
            return []
        return self._github.list_pulls_for_commit(self._runtime.get_setting("GITHUB_SHA"), branch)
