"""Looks up the runs of a queue in a service, and records those that have expired."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from reconciler.backends.base import Backend
from reconciler.model.config import Config
from reconciler.model.queues import Queue, QueuedRun
from reconciler.model.runs import Run, RunQuery
from reconciler.query.run_lookup import fetch_session_runs
from reconciler.workspace.paths import QUEUE_DIRECTORY
from reconciler.workspace.queues.expiry_markers import update_expiry_markers


class QueueLookup(NamedTuple):
    """The queued runs that a service still has. A whole session has one `Run` for each of its turns."""

    runs: dict[QueuedRun, list[Run]]
    notices: list[str]


def fetch_queued_runs(
    config: Config, queue: Queue, backend: Backend, queued_runs: Sequence[QueuedRun]
) -> QueueLookup:
    """Fetch `queued_runs`, which are all on the target of `backend`, and update their expiry markers.

    A ServiceError propagates before any marker is written.
    """
    found_runs = _fetch_runs(queue, backend, queued_runs)
    missing_runs = [run for run in queued_runs if run not in found_runs]
    if missing_runs and not (found_runs or _is_queue_source(queue, backend, missing_runs)):
        notice = (
            f"target `{missing_runs[0].target}` has none of the runs of {queue.file}, and nothing shows that "
            "they expired: check its URL and credential, or delete the queue"
        )
        return QueueLookup({}, [notice])
    has_changed = update_expiry_markers(config, queue, expired_runs=missing_runs, found_runs=found_runs)
    notices = [f"runs of {queue.file} that have expired: {len(missing_runs):,}"] if missing_runs else []
    if has_changed:
        notices.append(f"the record of expired runs in {QUEUE_DIRECTORY}/ has changed: commit it")
    return QueueLookup(found_runs, notices)


def _fetch_runs(
    queue: Queue, backend: Backend, queued_runs: Sequence[QueuedRun]
) -> dict[QueuedRun, list[Run]]:
    sessions = {run.address.parent_id: run for run in queued_runs if run.address.is_whole_session}
    found_runs = {sessions[id]: runs for id, runs in fetch_session_runs(backend, sessions).items()}
    single_runs = [run for run in queued_runs if not run.address.is_whole_session]
    parent_ids = list(dict.fromkeys(run.address.parent_id for run in single_runs))
    for run in backend.get_runs_by_id(parent_ids) if parent_ids else ():
        if queued_run := queue.find_run(single_runs[0].target, run.address):
            found_runs[queued_run] = [run]
    return {run: found_runs[run] for run in queued_runs if run in found_runs}


def _is_queue_source(queue: Queue, backend: Backend, missing_runs: Sequence[QueuedRun]) -> bool:
    """Return True if there is evidence that `backend` is the service that `queue` was created from.

    A wrong URL or credential can also make every lookup empty. The evidence is another run of the queue, or
    the effect of a retention period: the service has runs, and all of them are newer than `missing_runs`.
    """
    missing = set(missing_runs)
    other_runs = [run for run in queue.runs if run.target == missing_runs[0].target and run not in missing]
    if _fetch_runs(queue, backend, other_runs):
        return True
    newest_time = max((run.time for run in missing_runs if run.time), default=None)
    if newest_time is None:
        return False
    older_query = RunQuery(before=newest_time + timedelta(milliseconds=1), page_size_hint=1)
    has_older_run = any(map(older_query.matches_run, backend.list_runs(older_query)))
    return not has_older_run and any(backend.list_runs(RunQuery(page_size_hint=1)))
