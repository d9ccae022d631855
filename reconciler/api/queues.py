"""Creates queues, and reports their progress."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from reconciler.api.context import ProjectContext
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.queue_assignment import assign_reviewers
from reconciler.model.queue_status import QueueStatus, compute_queue_status
from reconciler.model.queues import Population, Queue, QueuedRun, is_run_done
from reconciler.model.results import ResultList
from reconciler.workspace.queues.expiry_markers import read_expired_runs
from reconciler.workspace.queues.reader import get_queue_file, read_queue, read_queues
lazy from reconciler.api.traces import create_run_service
lazy from reconciler.authoring.entry_writer import resolve_file_name
lazy from reconciler.query.queue_runs import fetch_queued_runs
lazy from reconciler.query.records import RecordQueryService
lazy from reconciler.query.run_selector import RunSelector, RunSelectorOptions
lazy from reconciler.query.runs import TargetRun, draw_runs
lazy from reconciler.workspace.queues.writer import write_queue

_MAX_REVIEWER_LENGTH = 250  # as in the schemas
_TIME_RESOLUTION = timedelta(milliseconds=1)  # of the times in a file


@dataclass(frozen=True, kw_only=True)
class CreatedQueue:
    """The result of `create_queue`. `is_new` is False if an equal queue already existed."""

    file: str
    is_new: bool
    population_size: int
    status: QueueStatus
    notices: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        fields = {"file": self.file, "created": self.is_new, "population": self.population_size}
        return self.status.to_json() | fields


def create_queue(
    context: ProjectContext,
    name: str,
    options: RunSelectorOptions,
    *,
    assign: str | Iterable[str],
    overlap: float,
) -> CreatedQueue:
    file = get_queue_file(name)
    reviewers = _parse_reviewers(assign, overlap=overlap)
    if len(reviewers) != 1:
        _check_targets_are_directories(context)
    selector = RunSelector.from_options(**(options | RunSelectorOptions(limit=options.get("limit"))))
    if selector.reviewer and not selector.depends_on_feedback:
        raise UsageError("--reviewer only narrows --unreviewed or --reviewed here: assign runs with --assign")
    entries_by_target = context.files.read_with_archived(context.targets)
    service = RecordQueryService(context.connections, entries_by_target)
    run_service = create_run_service(context, service)
    population = run_service.list_population(selector)
    service.raise_if_failed()
    if not population:
        raise service.create_error(f"no run matches the selection, so {file} was not written")
    runs = draw_runs(population, selector)
    queue = Queue(
        name=name,
        file=file,
        targets=tuple(target.name for target in context.targets),
        selection=_encode_selection(selector, since=options.get("since")),
        population=_describe_population(population),
        runs=list(
            map(_convert_run, runs, assign_reviewers(len(runs), reviewers, overlap=overlap), strict=True)
        ),
    )
    is_new = write_queue(context.config, queue)
    notices = sorted(run_service.notices)
    if selector.sample and selector.sample > len(population):
        notices.append(f"--sample is {selector.sample:,}, but only {len(population):,} runs match")
    return CreatedQueue(
        file=file,
        is_new=is_new,
        population_size=len(population),
        status=_compute_status(context, queue, entries_by_target),
        notices=notices,
    )


def get_queue_status(
    context: ProjectContext, name: str | None = None, *, check: bool = False
) -> QueueStatus | ResultList[QueueStatus]:
    """Return the status of the queue `name`, or else of all queues on the selected targets."""
    if name is None:
        return list_queue_statuses(context, check=check)
    statuses = _compute_statuses(context, [read_queue(context.config, name)], check=check)
    return replace(statuses[0], notices=statuses.notices)


def list_queue_statuses(context: ProjectContext, *, check: bool = False) -> ResultList[QueueStatus]:
    selected_names = {target.name for target in context.targets}
    queues = [queue for queue in read_queues(context.config) if selected_names.intersection(queue.targets)]
    return _compute_statuses(context, queues, check=check)


def _parse_reviewers(assign: str | Iterable[str], *, overlap: float) -> list[str]:
    reviewers = [name.strip() for name in ([assign] if isinstance(assign, str) else assign)]
    if not all(0 < len(name) <= _MAX_REVIEWER_LENGTH for name in reviewers):
        raise UsageError(f"--assign must be a name of 1 to {_MAX_REVIEWER_LENGTH} characters")
    if duplicates := [name for name in reviewers if reviewers.count(name) > 1]:
        raise UsageError(f"--assign names `{duplicates[0]}` twice")
    if not 0 <= overlap <= 1:
        raise UsageError(f"--overlap must be a share from 0 to 1, such as 0.2, not {overlap:g}")
    if overlap and len(reviewers) < 2:
        raise UsageError("--overlap needs at least two reviewers: repeat --assign")
    return reviewers


def _check_targets_are_directories(context: ProjectContext) -> None:
    for target in context.targets:
        if resolve_file_name(context.files, target, None):
            raise UsageError(
                f"target `{target.name}` has the single file `{target.path}` as its path, so reviewers' "
                "branches would have merge conflicts: move the file into a directory, and set `path` to that"
            )


def _encode_selection(selector: RunSelector, *, since: timedelta | str | None) -> dict[str, Any]:
    """Return the options to store. The start that `since` yields depends on the clock, so it is omitted."""
    options = {name: value for name, value in selector.to_options().items() if value is not None}
    if since is None:
        return options
    del options["after"]
    return {"since": str(since).strip(), **options}


def _describe_population(population: Sequence[TargetRun]) -> Population:
    """Bound `population` by the times of its own runs, so that the file does not depend on the clock."""
    times = [run.time for _, run in population if run.time]
    if len(times) < len(population):
        return Population(size=len(population))
    return Population(size=len(population), after=min(times), before=max(times) + _TIME_RESOLUTION)


def _convert_run(target_run: TargetRun, reviewers: tuple[str, ...]) -> QueuedRun:
    target, run = target_run
    return QueuedRun(
        target=target.name,
        address=run.address,
        time=run.time,
        reviewers=reviewers,
        jobs=run.jobs,
        events=run.events - {run.address.event} if run.address.event else frozenset(),
    )


def _compute_statuses(
    context: ProjectContext, queues: Sequence[Queue], *, check: bool
) -> ResultList[QueueStatus]:
    """Compute the status of `queues`. A queue is counted whole, even if only some targets are selected."""
    target_names = {name for queue in queues for name in queue.targets}
    targets = [target for target in context.config.targets if target.name in target_names]
    entries_by_target = context.files.read_with_archived(targets)
    notices = _check_open_runs(context, queues, entries_by_target) if check else []
    return ResultList(
        (_compute_status(context, queue, entries_by_target) for queue in queues), notices=notices
    )


def _compute_status(
    context: ProjectContext, queue: Queue, entries_by_target: Mapping[str, Sequence[Entry]]
) -> QueueStatus:
    expired_runs = read_expired_runs(context.config, queue)
    return compute_queue_status(queue, entries_by_target, context.config.rubric, expired_runs=expired_runs)


def _check_open_runs(
    context: ProjectContext, queues: Sequence[Queue], entries_by_target: Mapping[str, Sequence[Entry]]
) -> list[str]:
    """Look up the runs that are not done, which updates their expiry markers. Return the notices."""
    config, service = context.config, RecordQueryService(context.connections, {})

    def check_target(target: Target) -> list[str]:
        backend, notices = context.connections.get_backend(target), []
        for queue in queues:
            open_runs = [
                run
                for run, entries in queue.group_entries(entries_by_target).items()
                if run.target == target.name and not is_run_done(run, entries, config.rubric)
            ]
            notices += fetch_queued_runs(config, queue, backend, open_runs).notices
        return notices

    results = service.query_targets(check_target)
    service.raise_if_failed()
    return [*service.notices, *(notice for _, notices in results for notice in notices)]
