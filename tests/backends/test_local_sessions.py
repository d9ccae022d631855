"""Whole sessions in the local store."""

import json

import pytest


@pytest.fixture
def fbr(local_project):
    rows = [
        {"trace": f"t{number}", "session": "007", "input": f"q{number}", "output": "a"}
        | {"time": f"2026-01-31T12:0{number}:00Z", "agent_version": f"v{number}"}
        for number in (1, 2)
    ]
    local_project.write_file("traces.jsonl", "\n".join(map(json.dumps, rows)))
    local_project.update_target(traces="traces.jsonl")
    local_project.write_file("feedback/a.yaml", "feedback:\n  - {session: 007, sentiment: negative}\n")
    local_project.apply_and_verify()
    return local_project


def test_a_session_has_the_version_of_its_last_turn(fbr):
    records = [fbr("list", "--agent-version", version, "--format", "json").json for version in ("v1", "v2")]
    assert [[record["session"] for record in page] for page in records] == [[], ["007"]]


def test_an_export_of_sessions_is_a_traces_file(fbr):
    fbr.write_entries({"session": "007"}, {"session": "expired"})
    export = fbr("export").stdout
    fbr.write_file("traces.jsonl", export)
    assert fbr("export").stdout == export


def test_the_session_of_an_event_cannot_be_a_resource_name(fbr):
    fbr.write_entries({"session": "sessions/1", "event": "answer"})
    assert "not its resource name" in fbr("validate", exit_code=None).text
