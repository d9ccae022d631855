"""Failures of individual writes, and service outages."""

import pytest

from tests.fakes.server import FakeResponse
from tests.fakes.uipath import FOLDER, OTHER_FOLDER, format_guid
from tests.helpers.apply_helpers import apply_and_get_outcomes

pytestmark = pytest.mark.slow


def test_one_failure_does_not_stop_the_others(fbr, service, server):
    fbr.write_entries(*(service.make_address(number) for number in range(5)))
    server.inject_fault(400, server.CREATE)
    assert sorted(apply_and_get_outcomes(fbr, exit_code=1)) == ["done"] * 4 + ["failed"]


def test_an_outage_during_planning_limits_the_request_count(fbr, service, server):
    fbr.write_entries(*(service.make_address(number) for number in range(300)))
    server.inject_fault(503, "spans", times=10_000)
    assert fbr.get_plan(exit_code=1)["summary"]["blocked"] == 300
    assert len(server.requests) < 600


@pytest.mark.parametrize("fault", [500, FakeResponse(429, {}, {"Retry-After": "3600"})], ids=["500", "429"])
def test_consecutive_write_failures_open_the_circuit(fbr, service, server, fault):
    fbr.write_entries(*(service.make_address(number) for number in range(200)))
    server.inject_fault(fault, server.CREATE, times=10**6)
    assert "not sent: the last 20 writes" in fbr("apply", "--concurrency", 8, exit_code=1).stdout
    assert server.write_count <= 3 * 28


@pytest.mark.parametrize("fault", [500, FakeResponse(429, {}, {"Retry-After": "3600"})], ids=["500", "429"])
@pytest.mark.parametrize("success_count", [0, 1])
def test_the_circuit_opens_after_exactly_twenty_consecutive_failures(
    fbr, service, server, fault, success_count
):
    fbr.write_entries(*(service.make_address(number) for number in range(22)))
    server.inject_fault(fault, server.CREATE, times=10**6, skip=success_count)
    assert (
        fbr("apply", "--concurrency", 1, exit_code=1).stdout.count("not sent: the last 20 writes")
        == 2 - success_count
    )


def test_a_category_that_cannot_be_created_fails_only_the_writes_that_use_it(fbr, service, server):
    fbr.write_entries(service.make_address(1) | {"categories": "Tone"}, service.make_address(2))
    server.inject_fault(403, "POST .*/category")
    first, second = fbr("apply", "--format", "json", exit_code=1).json["changes"]
    assert (first["outcome"], second["outcome"]) == ("failed", "done")
    assert "the category `Tone` could not be created" in first["message"]
    assert "403" in first["message"]


def test_the_result_has_every_targets_outcomes_backups_and_notices(fbr, service, server):
    folders = {"a": FOLDER, "b": OTHER_FOLDER, "c": format_guid("c")}
    server.folders["Third"] = folders["c"]
    fbr.update_config({name: service.target | {"folder": key, "path": name} for name, key in folders.items()})
    for name in folders:
        fbr.write_entries(service.make_address(1), service.make_address(2), name=f"{name}/a.yaml")
    fbr.apply_and_verify()
    server.list_lag = 10**6
    fbr.write_entries(service.make_address(1), service.make_address(3) | {"comment": "new"}, name="a/a.yaml")
    fbr.write_entries(service.make_address(1), name="b/a.yaml")
    fbr.write_entries(name="c/a.yaml")
    result = fbr("apply", "--yes", "--max-deletes=1", "--format", "json", exit_code=1).json
    assert [change["outcome"] for change in result["changes"]] == ["done"] * 3 + ["held"] * 2
    assert len(result["backups"]) == 2
    assert [notice["target"] for notice in result["notices"] if "does not list" in notice["message"]] == ["a"]


def test_a_category_that_can_be_neither_created_nor_listed_again_fails_its_write(fbr, service, server):
    fbr.write_entries(service.make_address(1) | {"categories": "Tone"})
    server.inject_fault(403, "/category", skip=1, times=2)
    assert apply_and_get_outcomes(fbr, exit_code=1) == ["failed"]


def test_the_first_run_after_an_outage_converges(fbr, service, server):
    fbr.write_entries(*(service.make_address(number) for number in range(60)))
    server.inject_fault(500, server.CREATE, times=10**6)
    fbr("apply", "--concurrency", 1, exit_code=1)
    server.faults.clear()
    assert apply_and_get_outcomes(fbr, "--concurrency", 1, exit_code=None) == ["done"] * 60


def test_empty_responses_and_list_lag_do_not_open_the_circuit(fbr, service, server):
    server.empty_write_responses, server.list_lag = True, 40
    fbr.write_entries(*(service.make_address(number) for number in range(60)))
    assert apply_and_get_outcomes(fbr, exit_code=None) == ["done"] * 60
