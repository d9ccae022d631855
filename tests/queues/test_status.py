"""`queue status`, and expired runs."""

import pytest

from reconciler import open_project
from tests.helpers.runs import add_local_run, create_local_project, expire_run, make_job_key
from tests.helpers.service_drivers import make_trace_id

BOTH_REVIEWERS = ("--assign", "qa-1", "--assign", "qa-2", "--overlap", 1)


def get_status(fbr, *options):
    return fbr("queue", "status", "week", "--format", "json", *options).json


def get_counts(fbr, *options):
    status = get_status(fbr, *options)
    return status["done"], status["open"], status["expired"]


def test_progress_is_derived_from_the_entries(tmp_path):
    fbr = create_local_project(tmp_path, 6, rubric={"criteria": {"score": {"required": True}, "tone": {}}})
    fbr("queue", "create", "week", *BOTH_REVIEWERS)

    def make_score(number, reviewer, **fields):
        return {"trace": make_trace_id(number), "reviewer": reviewer, "name": "score", "value": 1} | fields

    fbr.write_entries(
        make_score(1, "qa-1"),
        make_score(1, "qa-2", sentiment="positive"),
        make_score(2, "qa-1", span="00000000000000b2"),
        make_score(3, "qa-1", name="tone"),
        make_score(4, "qa-1", draft=True),
        make_score(5, "qa-3"),
        make_score(99, "qa-2"),
    )
    fbr.write_entries(make_score(6, "qa-1"), name="archive/main/a.yaml")
    expected = {"name": "week", "runs": 6, "done": 1, "expired": 0, "open": 5, "disputed": 1}
    expected["reviewers"] = [
        {"reviewer": "qa-1", "assigned": 6, "done": 3, "expired": 0, "open": 3},
        {"reviewer": "qa-2", "assigned": 6, "done": 1, "expired": 0, "open": 5},
    ]
    assert get_status(fbr) == expected
    with open_project(fbr.root) as project:
        assert (
            project.get_queue_status().to_json()
            == fbr("queue", "status", "--format", "json").json
            == [expected]
        )
    assert fbr("queue", "status").stdout.splitlines()[:3] == [
        "Queue week: 1 of 6 runs done, 5 open, 1 disputed",
        "  reviewer  assigned  done  open  expired",
        "  qa-1             6     3     3        0",
    ]


def test_any_reviewer_completes_an_unassigned_run_but_an_expected_answer_does_not(tmp_path):
    fbr = create_local_project(tmp_path, 3)
    fbr("queue", "create", "week")
    fbr.write_entries(
        {"trace": make_trace_id(1), "reviewer": "qa-7"},
        {"trace": make_trace_id(2), "reviewer": "qa-7", "sentiment": None, "expected": "42"},
    )
    assert get_counts(fbr) == (1, 2, 0)
    assert [(row["reviewer"], row["done"]) for row in get_status(fbr)["reviewers"]] == [("qa-7", 1)]


@pytest.mark.parametrize(
    ("service", "address"),
    [
        ("uipath", {"job": make_job_key(2), "span": "agent"}),
        ("google", {"session": "s2", "event": "ask"}),
    ],
    indirect=["service"],
)
def test_jobs_and_events_count_with_no_request_and_no_credential(fbr, service, addresses, address):
    fbr("queue", "create", "week", "--assign", "qa-1")
    fbr.write_entries(address | {"reviewer": "qa-1"})
    service.server.requests.clear()
    fbr.env = {}
    assert (get_counts(fbr), service.server.requests) == ((1, 5, 0), [])


@pytest.mark.parametrize("command", ["queue status week --check", "traces --queue week"])
def test_an_expired_run_is_counted_apart_and_stays_known_offline(fbr, service, addresses, command):
    fbr("queue", "create", "week", "--assign", "qa-1")
    fbr.write_entries(*(addresses[number] | {"reviewer": "qa-1"} for number in (1, 3, 4, 5, 6)))
    expire_run(fbr, service, 1)
    expire_run(fbr, service, 2)
    assert get_counts(fbr) == (5, 1, 0)
    assert "expired" in fbr(*command.split()).stderr
    fbr.env = {}
    assert get_counts(fbr) == (5, 0, 1)


@pytest.mark.parametrize("service", ["uipath", "google"], indirect=True)
@pytest.mark.parametrize("status", [401, 403, 404, 500])
def test_a_service_error_marks_no_run_as_expired(fbr, service, addresses, status):
    fbr("queue", "create", "week")
    service.server.inject_fault(status, "GET ", times=9999)
    fbr("queue", "status", "--check", exit_code=None)
    assert get_counts(fbr) == (0, 6, 0)


@pytest.mark.parametrize(("other_numbers", "expired_count"), [([], 0), ([0, 9], 0), ([9], 3)])
def test_a_service_with_none_of_the_runs_marks_them_only_if_all_its_runs_are_newer(
    tmp_path, other_numbers, expired_count
):
    fbr = create_local_project(tmp_path, 3)
    fbr("queue", "create", "week")
    traces = fbr.read_file("traces.jsonl")
    fbr.write_file("traces.jsonl", "")
    for number in other_numbers:
        add_local_run(fbr, number)
    assert get_counts(fbr, "--check") == (0, 3 - expired_count, expired_count)
    fbr.write_file("traces.jsonl", traces)
    assert get_counts(fbr, "--check") == (0, 3, 0)


def test_a_whole_session_is_not_done_by_a_turn_and_expires_with_its_last_run(tmp_path, local):
    fbr = create_local_project(tmp_path / "sessions", 0)
    for number, session in enumerate(["s1", "s2", "s2"], 1):
        add_local_run(fbr, number, session=session)
    fbr("queue", "create", "week", "--sessions")
    fbr.write_entries({"trace": make_trace_id(3)})
    expire_run(fbr, local, 1)
    expire_run(fbr, local, 2)
    assert get_counts(fbr, "--check") == (0, 1, 1)
    fbr.write_entries({"session": "s2"})
    assert get_counts(fbr) == (1, 0, 1)
