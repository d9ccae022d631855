"""Starts a review session."""

from dataclasses import replace
from itertools import islice

from reconciler.api.context import ProjectContext
from reconciler.api.traces import create_run_service
from reconciler.authoring.review.queue_progress import QueueProgress
from reconciler.authoring.review.session import ReviewSession
from reconciler.authoring.review.store import EntryStore
from reconciler.authoring.review.tasks import list_tasks
from reconciler.authoring.review.writer import ReviewWriter
from reconciler.model.errors import UsageError, check_mutually_exclusive
from reconciler.query.indexed_entries import IndexedEntries
from reconciler.query.records import RecordQueryService
from reconciler.query.run_selector import RunSelector
from reconciler.workspace.index.entries import TargetIndex, scan_targets
from reconciler.workspace.queues.reader import read_queue


def start_review(context: ProjectContext, selector: RunSelector, *, partial: bool = False) -> ReviewSession:
    """Start a session. With `partial`, it has the runs that the reviewer judged without some criterion."""
    reviewer = selector.reviewer or context.default_reviewer
    if reviewer is None:
        raise UsageError("specify the reviewer with --reviewer NAME, or set git's `user.name`")
    task_limit = None
    if partial:
        check_mutually_exclusive({"--partial": partial, "--disputed": selector.disputed})
        task_limit, selector = selector.limit, replace(selector, limit=None)
    indexes = {target.name: TargetIndex(context.files, target) for target in context.targets}
    scan_targets(indexes.values())
    store = EntryStore(
        context.files,
        context.targets,
        indexes,
        create_files=lambda config: ProjectContext(config, (), context.runtime).files,
    )
    entries = {name: IndexedEntries(index) for name, index in indexes.items()}
    service = RecordQueryService(context.connections, entries)
    run_service = create_run_service(context, service, reviewer=reviewer)
    runs = run_service.find_runs_to_review(selector)
    if not runs:
        service.raise_if_failed()

    tasks = list_tasks(runs, selector, store, reviewer=reviewer, partial=partial)
    queue_progress = None
    if selector.queue:
        queue = read_queue(context.config, selector.queue)
        addresses = (*run.list_addresses() for run in queue.list_assigned_runs(reviewer))
        parent_ids = {address.parent_id for address in addresses}
        queued_entries = {name: index.list_entries(parent_ids) for name, index in indexes.items()}
        queue_progress = QueueProgress(queue, queued_entries, context.config.rubric, reviewer=reviewer)
    return ReviewSession(
        ReviewWriter(store, reviewer=reviewer),
        list(islice(tasks, task_limit)),
        run_service,
        failures=sorted(service.failures),
        queue_progress=queue_progress,
    )
