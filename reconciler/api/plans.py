"""Makes, saves and applies plans."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from reconciler.api.context import ProjectContext
from reconciler.engine.plan_builder import PlanOptions, plan_targets
from reconciler.model.config import PROJECT_FILE
from reconciler.model.errors import Refused, UsageError, check_mutually_exclusive
from reconciler.plan.plans import PLAN_FORMAT_VERSION, Plan
from reconciler.workspace.history.diff import read_revision_diffs
from reconciler.workspace.state import locks
lazy from reconciler.api.checkout import Checkout
lazy from reconciler.engine.approval import Approval
lazy from reconciler.engine.plan_execution import apply_plan, match_plan_targets
lazy from reconciler.engine.results import Result
lazy from reconciler.render.common.json import format_json
lazy from reconciler.workspace.output.output_file import OutputFile


@dataclass(frozen=True, kw_only=True)
class ExpectedPlan:
    """The digest that a plan must have to be applied, and the plan file that it was read from, if any."""

    digest: str
    file: Path | None = None


class PreparedApply:
    """A plan that can be executed once, while `Project.prepare_apply` holds the apply lock."""

    def __init__(
        self,
        context: ProjectContext,
        plan: Plan,
        *,
        approval: Approval,
        expected: ExpectedPlan | None,
        branch: str | None,
        is_fresh: bool,
    ) -> None:
        self.plan = plan
        self._context = context
        self._approval = approval
        self._expected = expected
        self._branch = branch
        self._is_fresh = is_fresh
        self._is_executable = True

    def check_digest(self) -> None:
        """Raise Refused if the plan differs from the expected one. `execute_plan` always calls this."""
        expected = self._expected
        if expected is None or expected.digest == self.plan.digest:
            return
        if expected.file:
            raise Refused(
                f"the plan is no longer the one in {expected.file}, so nothing was written: review a new one"
            )
        raise Refused(
            f"the plan's digest is now {self.plan.digest}, so nothing was written: review this plan"
        )

    def execute_plan(
        self,
        *,
        yes: bool = False,
        force: bool = False,
        reviewed_fingerprints: Collection[str] = (),
        hint: str | None = None,
    ) -> Result:
        """Apply the plan. `reviewed_fingerprints` approves single changes; `hint` explains a held one."""
        if not self._is_executable:
            raise Refused("`execute_plan` can be called only once, and only inside the `prepare_apply` block")
        if self._branch is not None:  # After planning, because the branch may advance concurrently.
            working_copy = self._context.working_copy
            Checkout(working_copy, working_copy.git.env).check_matches_tip(self._branch)
        self.check_digest()
        self.invalidate_plan()
        approval = replace(
            self._approval,
            yes=yes,
            force=force or self._approval.force,
            reviewed_fingerprints=reviewed_fingerprints,
            hint=hint,
        )
        return apply_plan(self.plan, self._context.connections, approval, is_fresh=self._is_fresh)

    def invalidate_plan(self) -> None:
        self._is_executable = False


def build_plan(
    context: ProjectContext,
    *,
    changed_since: str | None = None,
    include_context: bool = False,
    max_deletes: int | None = None,
    out: Path | None = None,
) -> Plan:
    plan_file = OutputFile(out, context.config) if out else None
    if changed_since:
        diffs, files = read_revision_diffs(context.files, context.targets, changed_since)
    else:
        diffs, files = {}, context.files.read_targets(context.targets, may_be_partial=True)
    errors = context.working_copy.get_precondition_errors(context.targets)
    options = PlanOptions(
        diffs=diffs, precondition_errors=errors, context=include_context, max_deletes=max_deletes
    )
    plan = plan_targets(context.connections, context.working_copy, files, options)
    if plan_file:
        plan_file.write_text(format_json(plan.to_json()))
    return plan


def write_plan(plan: Plan, path: Path, *, include_context: bool) -> None:
    if not include_context:
        plan = replace(plan, targets=[replace(target, prompt_responses={}) for target in plan.targets])
    OutputFile(path, plan.config).write_text(format_json(plan.to_json()))


@contextmanager
def prepare_apply(
    context: ProjectContext,
    plan: Plan | None,
    *,
    force: bool,
    include_context: bool,
    max_deletes: int | None,
    digest: str | None,
    plan_file: Path | None,
    branch: str | None,
    on_long_wait: Callable[[], None] | None,
) -> Iterator[PreparedApply]:
    """Acquire the apply lock. Then validate `plan`, or make a new plan if it is None."""
    check_mutually_exclusive({"`digest`": digest, "`plan_file`": plan_file})
    expected = None if digest is None else ExpectedPlan(digest=digest)
    if plan_file:
        expected = ExpectedPlan(digest=_read_plan_digest(plan_file), file=plan_file)
    get_errors = partial(context.working_copy.get_precondition_errors, context.targets)
    errors = get_errors()
    if errors and not force:
        raise Refused(f"nothing was written, because {'; and '.join(errors)} (or use --force)")
    is_fresh = plan is None
    read_files = partial(context.files.read_targets, context.targets, may_be_partial=True)
    files = read_files() if is_fresh else {}  # Before locking, so that invalid files create no lock file.
    with locks.lock_apply(context.config.root, on_long_wait) as has_waited:
        if plan is None:
            if has_waited:
                errors, files = get_errors(), read_files()
            options = PlanOptions(
                diffs={}, precondition_errors=errors, context=include_context, max_deletes=max_deletes
            )
            plan = plan_targets(context.connections, context.working_copy, files, options)
        else:
            if plan.changes and not context.connections.is_open:
                context.connections.connect_targets()
            _check_plan_is_current(context, plan)
        approval = Approval(force=force, max_deletes=max_deletes)
        prepared = PreparedApply(
            context, plan, approval=approval, expected=expected, branch=branch, is_fresh=is_fresh
        )
        try:
            yield prepared
        finally:
            prepared.invalidate_plan()


def _check_plan_is_current(context: ProjectContext, plan: Plan) -> None:
    """Raise Refused if fbr.yaml or a feedback file differs from what `plan` was made from."""
    match_plan_targets(plan, context.connections)
    if replace(plan.config, root=context.config.root) != context.config:
        raise Refused(f"{PROJECT_FILE} has changed since the plan was made: make a new plan")
    digests = {target_plan.name: target_plan.files_digest for target_plan in plan.targets}
    for target in context.config.targets:
        if target.name in digests and not context.files.has_digest(target, digests[target.name]):
            raise Refused(
                f"the files under `{target.path}` have changed since the plan was made: make a new plan"
            )


def _read_plan_digest(path: Path) -> str:
    """Read the digest from the plan file that `plan --out` wrote to `path`."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] == PLAN_FORMAT_VERSION and isinstance(saved["digest"], str) and saved["digest"]:
            return saved["digest"]
    except OSError as error:
        raise UsageError(f"the plan {path} cannot be read: {error.strerror}") from None
    except ValueError, LookupError, TypeError, RecursionError:
        pass
    raise UsageError(f"{path} is not a plan of format {PLAN_FORMAT_VERSION}: write one with `fbr plan --out`")
