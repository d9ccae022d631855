"""Adds synthetic runs to each service. Run N starts N minutes after noon, with the input `Question N`."""

import json
import os
from datetime import UTC, datetime, timedelta
from unittest import mock

from reconciler import open_project
from tests.fakes.uipath import format_guid
from tests.helpers.cli_runner import Project
from tests.helpers.service_drivers import GoogleDriver, LocalDriver, UiPathDriver, make_trace_id


def get_run_time(number):
    return f"{datetime(2026, 2, 3, 12, tzinfo=UTC) + timedelta(minutes=number):%Y-%m-%dT%H:%M:%SZ}"


def make_job_key(number):
    return format_guid(f"{0xB0 << 120 | number:032x}")


def add_run(fbr, service, number, *, failed=False, version="1.2.0", tag="a"):
    """Add run `number` to `service` and return its address. `tag` is the value of the tag `process`."""
    prompt, output, start_time = f"Question {number}", f"Answer {number}", get_run_time(number)
    match service:
        case UiPathDriver(server=server):
            server.add_trace(make_trace_id(number), job=make_job_key(number), prompt=prompt, output=output)
            server.spans[make_trace_id(number)][1]["AgentVersion"] = version
            state = "Faulted" if failed else "Successful"
            server.job_overrides[make_job_key(number)] = {
                "CreationTime": start_time,
                "State": state,
                "ReleaseName": tag,
            }
        case GoogleDriver(server=server):
            server.add_session(f"s{number}", prompt=prompt, output=output)
            for event in server.events[f"s{number}"]:
                event["timestamp"] = start_time
            server.events[f"s{number}"][-1] |= {"errorCode": "TIMEOUT"} if failed else {}
            server.session_overrides[f"s{number}"] = {"labels": {"process": tag}}
            return {"session": f"s{number}", "event": "answer"}
        case LocalDriver():
            row = {"input": prompt, "output": output, "agent_version": version, "tags": {"process": tag}}
            add_local_run(fbr, number, status="error" if failed else "ok", **row)
    return {"trace": make_trace_id(number)}


def expire_run(fbr, service, number):
    match service:
        case UiPathDriver(server=server):
            server.expire_trace(make_trace_id(number))
            del server.jobs[make_job_key(number)]
        case GoogleDriver(server=server):
            del server.events[f"s{number}"]
        case LocalDriver():
            lines = fbr.read_file("traces.jsonl").splitlines(keepends=True)
            fbr.write_file(
                "traces.jsonl", "".join(line for line in lines if make_trace_id(number) not in line)
            )


def add_local_run(fbr, number, **fields):
    if "traces" not in fbr.config["targets"]["main"]:
        fbr.update_target(traces="traces.jsonl")
    with (fbr.root / "traces.jsonl").open("a") as file:
        file.write(
            json.dumps({"trace": make_trace_id(number), "time": get_run_time(number), **fields}) + "\n"
        )


def create_local_project(root, run_count, **settings):
    """Create a project on the local store with the runs 1 to `run_count`."""
    fbr = Project(root, {"main": {"backend": "local"}})
    fbr.update_config(**settings)
    for number in range(1, run_count + 1):
        add_local_run(fbr, number, input=f"Question {number}", output=f"Answer {number}")
    return fbr


def get_run_numbers(rows):
    return [int(row["input"].removeprefix("Question ")) for row in rows]


def list_runs(fbr, *options):
    """Return the numbers of the runs that `traces` selects."""
    return get_run_numbers(fbr("traces", "--format", "json", *options).json)


def fetch_review_traces(fbr, **selection):
    """Return the traces that a review offers. An expired run's is None."""
    with mock.patch.dict(os.environ, fbr.env), open_project(fbr.root) as project:
        session = project.start_review(**selection)
        traces = []
        while not session.is_at_end:
            traces.append(session.fetch_trace().result())
            session.move_index(1)
        return traces


def list_review_runs(fbr, **selection):
    return get_run_numbers(trace.to_json() for trace in fetch_review_traces(fbr, **selection) if trace)


def load_entry_fields(fbr):
    """Return the JSON fields of each entry, sorted by identity."""
    with open_project(fbr.root) as project:
        return [
            entry.to_json() for entry in sorted(project.entries(), key=lambda entry: entry.identity.sort_key)
        ]
