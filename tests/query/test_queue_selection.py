"""`--queue` selects a queue's runs or a reviewer's share, and hides the verdicts on an overlap."""

import json
import os
from unittest import mock

import pytest

from reconciler import open_project
from tests.helpers.runs import (
    add_local_run,
    add_run,
    create_local_project,
    expire_run,
    fetch_review_traces,
    list_review_runs,
    list_runs,
)
from tests.helpers.service_drivers import make_trace_id

all_backends = pytest.mark.parametrize("service", ["uipath", "google", "local"], indirect=True)
FULL_OVERLAP = ("--assign", "qa-1", "--assign", "qa-2", "--overlap", 1)


@pytest.fixture
def service(request):
    return request.getfixturevalue(getattr(request, "param", "uipath"))


def write_queue(fbr, *runs):
    fbr("queue", "create", "q")
    header = fbr.read_file("queues/q.yaml").partition("\nruns:")[0]
    fbr.write_file("queues/q.yaml", f"{header}\nruns: {json.dumps(runs)}\n")


@all_backends
def test_a_reviewer_gets_their_share_in_the_order_of_the_file(fbr, service):
    runs = [add_run(fbr, service, number, failed=number == 3) for number in range(5)]
    qa1, qa2 = {"reviewers": ["qa-1"]}, {"reviewers": ["qa-2"]}
    write_queue(fbr, runs[1] | qa1, runs[4] | qa2, runs[0] | qa1, runs[3] | qa1)
    draft = {"draft": True, "sentiment": None, "comment": "Unsure"}
    fbr.write_entries(runs[0] | {"reviewer": "qa-1"}, runs[3] | {"reviewer": "qa-1"} | draft)
    assert list_runs(fbr, "--queue", "q") == [1, 4, 0, 3]
    assert list_runs(fbr, "--queue", "q", "--reviewer", "qa-1") == [1, 0, 3]
    assert list_runs(fbr, "--queue", "q", "--reviewer", "qa-1", "--unreviewed") == [1]
    assert list_runs(fbr, "--queue", "q", "--negative") == [0]
    assert list_review_runs(fbr, queue="q", reviewer="qa-1") == [1, 3]
    assert list_review_runs(fbr, queue="q", reviewer="qa-1", errored=True) == [3]
    assert list_review_runs(fbr, queue="q", reviewer="qa-1", reviewed=True) == [0, 3]
    stderr = fbr("traces", "--queue", "q", "--reviewer", "QA-1", exit_code=2).stderr
    assert "assigns no run to `QA-1`: pass --reviewer with one of `qa-1`, `qa-2`" in stderr


@all_backends
def test_expired_runs_are_skipped_and_do_not_hold_the_queue_open(fbr, service):
    for number in range(25):
        add_run(fbr, service, number)
    fbr("queue", "create", "q", "--assign", "qa-1")
    for number in (0, 24):
        expire_run(fbr, service, number)
    assert list_review_runs(fbr, queue="q", reviewer="qa-1") == list(range(23, 0, -1))
    assert fbr("queue", "status", "q", "--format", "json").json["expired"] == 2
    assert len(fetch_review_traces(fbr, queue="q", reviewer="qa-1")) == 23
    assert "that have expired: 2" in fbr("traces", "--queue", "q").stderr


def test_starting_a_review_looks_up_only_the_first_runs(fbr, service, server):
    request_counts = []
    for size in (10, 40):
        for number in range(size):
            add_run(fbr, service, number)
        fbr("queue", "create", f"q{size}")
        server.requests.clear()
        with mock.patch.dict(os.environ, fbr.env), open_project(fbr.root) as project:
            assert project.start_review(queue=f"q{size}", reviewer="qa-1").trace_count == size
        request_counts.append(len(server.requests))
    assert request_counts[0] == request_counts[1]


@all_backends
def test_an_overlap_hides_the_other_verdicts_until_the_reviewer_is_done(fbr, service):
    run = add_run(fbr, service, 1)
    fbr("queue", "create", "q", *FULL_OVERLAP)
    service.add_unmanaged_record(1, "From an end user")
    other_entry = run | {"reviewer": "qa-2", "comment": "Secret"}
    fbr.write_entries(
        other_entry, run | {"reviewer": "qa-1", "draft": True, "sentiment": None, "comment": "Hm"}
    )
    fbr("apply")
    for selection in ({"queue": "q"}, {"drafts": True}):
        (trace,) = fetch_review_traces(fbr, reviewer="qa-1", **selection)
        assert [entry.content.comment for entry in trace.entries] == ["Hm"]
        assert [record.content.comment for record in trace.feedback] == ["From an end user"]
        assert trace.hides_verdicts
    options = ("traces", "--queue", "q", "--reviewer", "qa-1", "--format")
    assert not any("Secret" in fbr(*options, name).stdout for name in ("json", "csv"))
    assert "Secret" in fbr("traces", "--queue", "q", "--format", "json").stdout
    fbr.write_entries(other_entry, run | {"reviewer": "qa-1"})
    assert "Secret" in fbr(*options, "json").stdout


def test_the_selection_does_not_reveal_a_hidden_verdict(tmp_path):
    fbr = create_local_project(tmp_path, 1)
    fbr("queue", "create", "q", *FULL_OVERLAP)
    run = {"trace": make_trace_id(1)}
    fbr.write_entries(run | {"reviewer": "qa-2"}, run | {"reviewer": "lead", "sentiment": "positive"})
    fbr("apply")
    for option in ("negative", "disputed"):
        assert list_review_runs(fbr, reviewer="qa-1", **{option: True}) == []
        assert list_review_runs(fbr, reviewer="qa-3", **{option: True}) == [1]
    fbr.write_entries()  # Only the records remain, as when the entries are on another branch.
    assert [list_review_runs(fbr, reviewer=name, negative=True) for name in ("qa-1", "qa-3")] == [[], [1]]
    fbr.run_git("init")
    fbr.run_git("config", "user.name", "qa-1")
    assert fbr("traces", "--queue", "q", "--format", "json").json[0]["feedback"] == []


def test_a_queue_of_sessions_yields_whole_sessions(tmp_path):
    fbr = create_local_project(tmp_path, 0)
    for number in range(12):
        add_local_run(fbr, number, session=f"s{number % 6}", input=f"Question {number}", output="Answer")
    fbr("queue", "create", "q", "--sessions", "--assign", "qa-1")
    fbr.write_entries({"session": "s4", "reviewer": "qa-1"})
    traces = fetch_review_traces(fbr, queue="q", reviewer="qa-1")
    assert [(trace.session, len(trace.conversation.turns)) for trace in traces] == [
        (f"s{number}", 4) for number in (5, 3, 2, 1, 0)
    ]
