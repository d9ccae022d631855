"""The options that select runs by ID or by their entries, and which runs a plain review offers."""

import pytest

from tests.helpers.runs import (
    add_run,
    create_local_project,
    expire_run,
    get_run_time,
    list_review_runs,
    list_runs,
    make_job_key,
)
from tests.helpers.service_drivers import make_trace_id

DRAFT = {"sentiment": None, "draft": True, "comment": "Unsure"}
POSITIVE = {"sentiment": "positive"}

all_backends = pytest.mark.parametrize("service", ["uipath", "google", "local"], indirect=True)


@pytest.fixture
def service(request):
    return request.getfixturevalue(getattr(request, "param", "uipath"))


@all_backends
def test_entries_select_their_runs(fbr, service):
    runs = [add_run(fbr, service, number) for number in range(6)]
    qa1, qa2 = {"reviewer": "qa-1"}, {"reviewer": "qa-2"}
    fbr.write_entries(
        runs[1] | qa1 | DRAFT,
        runs[2] | qa2 | DRAFT | {"categories": ["Tone"]},
        runs[3] | qa1 | {"categories": ["Tone"]},
        runs[3] | qa2 | POSITIVE,
        runs[4] | qa1 | {"categories": ["Facts"]},
        runs[4] | qa2 | POSITIVE,
        runs[4] | qa1 | {"final": True},
    )
    assert list_runs(fbr, "--reviewed") == [4, 3, 2, 1]
    assert list_runs(fbr, "--reviewed", "--reviewer", "qa-1") == [4, 3, 1]
    assert list_runs(fbr, "--reviewed", "--limit", 1) == [4]
    assert list_runs(fbr, "--drafts") == [2, 1]
    assert list_runs(fbr, "--drafts", "--category", "Tone") == [2]
    assert list_runs(fbr, "--category", "Tone", "--category", "Facts", "--reviewer", "qa-1") == [4, 3]
    assert list_runs(fbr, "--disputed") == [3]
    assert list_review_runs(fbr, reviewer="qa-1") == [5, 2, 0]
    assert list_review_runs(fbr, reviewer="qa-1", drafts=True) == [1]
    assert list_review_runs(fbr, reviewer="lead", disputed=True, category="Tone") == [3]


@all_backends
def test_an_expired_run_is_skipped_with_a_notice(fbr, service):
    fbr.write_entries(*(add_run(fbr, service, number) | DRAFT for number in (1, 2)))
    expire_run(fbr, service, 2)
    assert list_runs(fbr, "--drafts") == [1]
    assert "whose trace no longer exists: 1" in fbr("traces", "--drafts").stderr


@all_backends
def test_trace_ids_select_runs_even_if_reviewed(fbr, service):
    addresses = [add_run(fbr, service, number) for number in range(3)]
    fbr.write_entries(addresses[0] | {"reviewer": "qa-1"})
    ids = [next(iter(address.values())) for address in addresses]
    options = ["--trace-id", ids[0], "--trace-id", ids[2], "--trace-id", make_trace_id(9)]
    assert list_runs(fbr, *options) == [2, 0]
    assert f"--trace-id {make_trace_id(9)} was not found" in fbr("traces", *options).stderr
    assert list_review_runs(fbr, reviewer="qa-1", trace=ids[0]) == [0]


def test_urls_and_job_keys_are_trace_ids(fbr, service):
    for number in range(3):
        add_run(fbr, service, number)
    url = f"http://127.0.0.1/#/experiments/1/traces?selectedEvaluationId=tr-{make_trace_id(1)}"
    assert list_runs(fbr, "--trace-id", url, "--trace-id", make_job_key(2)) == [2, 1]
    assert "32 hex digits" in fbr("traces", "--trace-id", "abc", exit_code=2).stderr


def test_entries_on_jobs_select_runs_without_a_listing(fbr, service, server):
    for number in range(4):
        add_run(fbr, service, number)
    fbr.write_entries({"job": make_job_key(1)}, {"trace": make_trace_id(2), "span": "agent"})
    for option in ("--reviewed", "--negative"):
        assert list_runs(fbr, option) == [2, 1]
    assert not [request for request in server.requests if request.path.endswith("/Jobs")]


@pytest.mark.parametrize("service", ["google"], indirect=True)
def test_an_entry_on_any_event_of_a_turn_selects_that_turn(fbr, service, server):
    add_run(fbr, service, 1)
    server.add_event("s1", "ask-2", "user", {"text": "Question 2"})
    server.add_event("s1", "answer-2", "Support", {"text": "Answer 2"})
    fbr.write_entries({"session": "s1", "event": "ask-2"})
    assert list_runs(fbr, "--reviewed") == [2]


def test_the_default_limit_hides_no_draft(tmp_path):
    fbr = create_local_project(tmp_path, 25)
    fbr.write_entries(*({"trace": make_trace_id(n), "reviewer": "qa-1"} | DRAFT for n in range(1, 26)))
    assert len(list_runs(fbr, "--drafts")) == len(list_review_runs(fbr, reviewer="qa-1", drafts=True)) == 25


def test_a_review_offers_a_run_whose_verdict_lacks_a_required_criterion(tmp_path):
    fbr = create_local_project(tmp_path, 4, rubric={"criteria": {"tone": {"max": 5, "required": True}}})
    runs = {number: {"trace": make_trace_id(number), "reviewer": "qa-1"} for number in (1, 2, 3)}
    fbr.write_entries(runs[1], runs[2] | {"name": "tone", "value": 3, "sentiment": None}, runs[3] | DRAFT)
    assert list_review_runs(fbr, reviewer="qa-1") == [4, 1]


def test_an_entry_from_before_the_period_causes_no_lookup(fbr, service, server):
    fbr.write_entries(add_run(fbr, service, 1) | {"trace_time": get_run_time(1)})
    assert list_runs(fbr, "--reviewed", "--after", get_run_time(1)) == [1]
    server.requests.clear()
    assert list_runs(fbr, "--reviewed", "--after", "2026-03-01") == []
    assert not [request for request in server.requests if make_trace_id(1) in request.target]
