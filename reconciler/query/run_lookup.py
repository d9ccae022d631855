"""Fetches runs by their addresses, with no listing of the service."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from reconciler.backends.base import Backend
from reconciler.model.addresses import Address, is_guid, normalize_guid, parse_trace_id
from reconciler.model.runs import Run, create_session_run


def fetch_runs_by_address(backend: Backend, addresses: Iterable[Address]) -> dict[Address, Run]:
    """Return the run that each of `addresses` refers to. An address whose run has expired is omitted."""
    addresses = list(dict.fromkeys(addresses))
    sessions = fetch_whole_sessions(backend, (item.parent_id for item in addresses if item.is_whole_session))
    run_addresses = [address for address in addresses if not address.is_whole_session]
    return {run.address: run for run in sessions} | _fetch_single_runs(backend, run_addresses)


def _fetch_single_runs(backend: Backend, addresses: Sequence[Address]) -> dict[Address, Run]:
    """Return the runs of `addresses` in the service's order, which decides between equal times."""
    job_ids = list(dict.fromkeys(address.job for address in addresses if address.job and not address.trace))
    trace_ids_by_job = backend.get_job_trace_ids(job_ids)
    addresses_by_parent = defaultdict(list)
    for address in addresses:
        if parent_id := trace_ids_by_job.get(address.parent_id, address.parent_id):
            addresses_by_parent[parent_id].append(address)
    runs: dict[Address, Run] = {}
    for run in backend.get_runs_by_id(list(addresses_by_parent)):
        candidates = addresses_by_parent[run.address.parent_id]
        jobs = run.jobs.union(filter(None, (address.job for address in candidates)))
        run_with_jobs = replace(run, jobs=jobs)  # Its spans may not name a child job.
        runs |= {address: run_with_jobs for address in candidates if run_with_jobs.has_address(address)}
    return runs


def fetch_runs_by_user_id(backend: Backend, ids: Sequence[str]) -> dict[str, list[Run]]:
    """Return the runs of each of `ids`: a trace ID, a job key, or the ID of a session that has events."""
    spec = backend.spec
    has_traces = "trace" in spec.fields
    parent_ids = {id: parse_trace_id(id) if has_traces else id for id in ids}
    valid_ids = [id for id in parent_ids.values() if not has_traces or spec.can_have_trace(id)]
    runs_by_parent = defaultdict(list)
    for run in backend.get_runs_by_id(list(dict.fromkeys(valid_ids))):
        runs_by_parent[run.address.parent_id].append(run)
    runs_by_id = {id: runs_by_parent[parent_id] for id, parent_id in parent_ids.items()}
    if "job" not in spec.fields:
        return runs_by_id
    jobs = {id: Address(job=normalize_guid(id)) for id in ids if is_guid(id) and not runs_by_id[id]}
    job_runs = fetch_runs_by_address(backend, jobs.values())
    return runs_by_id | {id: [job_runs[address]] for id, address in jobs.items() if address in job_runs}


def fetch_session_runs(backend: Backend, session_ids: Iterable[str]) -> dict[str, list[Run]]:
    """Return the runs of each of `session_ids` that exists, oldest first. IDs may be repeated."""
    ids = list(dict.fromkeys(session_ids))
    return backend.get_session_runs(ids) if ids else {}


def fetch_whole_sessions(backend: Backend, session_ids: Iterable[str]) -> list[Run]:
    """Return one run for each of `session_ids` that exists, in order."""
    ids = list(dict.fromkeys(session_ids))
    runs_by_session = fetch_session_runs(backend, ids)
    return [create_session_run(runs_by_session[id]) for id in ids if id in runs_by_session]


def fetch_stub_runs(backend: Backend, runs: Sequence[Run]) -> list[Run]:
    """Return `runs` with each stub replaced by its run, or omitted if that has expired."""
    addresses = [run.address for run in runs if run.is_stub]
    return replace_stubs(runs, fetch_runs_by_address(backend, addresses) if addresses else {})


def replace_stubs(runs: Iterable[Run], found_runs: Mapping[Address, Run]) -> list[Run]:
    """Return `runs` with each stub replaced by its run in `found_runs`, or omitted if there is none."""
    return list(filter(None, (found_runs.get(run.address) if run.is_stub else run for run in runs)))
