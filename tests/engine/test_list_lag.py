"""Eventually consistent lists, which include a new record only after a delay."""

import pytest

from reconciler.cli.session import Session
from reconciler.runtime.clock import Clock
from tests.fakes.server import FakeResponse
from tests.helpers.apply_helpers import apply_and_get_outcomes
from tests.helpers.cli_runner import FastClock, Project

pytestmark = pytest.mark.slow

LIST_BY_TRACE_PATTERN = r"Feedback\?.*traceId"


@pytest.fixture
def entries(fbr, service):
    entries = [service.make_address(number) for number in range(6)]
    fbr.write_entries(*entries)
    return entries


@pytest.mark.parametrize("has_late_response", [False, True])
def test_an_apply_waits_until_its_records_are_listed(
    fbr, service, server, entries, tmp_path, monkeypatch, has_late_response
):
    monkeypatch.setattr(FastClock, "SPEED", 20)
    server.list_lag = 20
    if has_late_response:  # One create is stored first and answered last; another is stored just before that.
        server.inject_fault(lambda: server.clock.sleep(12), server.CREATE, skip=1, after_processing=True)
        server.inject_fault(lambda: server.clock.sleep(10), server.CREATE, skip=1)
    assert "does not list" not in fbr("apply").stdout
    other_project = Project.from_service(service, tmp_path / "other")
    other_project.write_entries(*entries)
    assert other_project.get_planned_actions() == []


def test_unlisted_records_produce_a_notice_and_the_next_run_fetches_them_by_id(fbr, server, entries):
    server.list_lag = 10**6
    assert "does not list the new records yet" in fbr("apply").stdout
    fbr.write_entries(entries[0] | {"comment": "new"}, *entries[2:])
    assert fbr.get_planned_actions() == [("update", False), ("delete", True)]
    fbr.apply_and_verify("--yes")
    assert len(server.rows) == 5


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("create_index", [0, 3, 5])
@pytest.mark.parametrize("lag", [0, 5, 20])
@pytest.mark.parametrize("status", [502, 503])
def test_an_indeterminate_create_results_in_one_record(
    fbr, server, entries, lag, create_index, stored, status
):
    server.list_lag = lag
    server.inject_fault(status, server.CREATE, skip=create_index, after_processing=stored)
    assert apply_and_get_outcomes(fbr, exit_code=0) == ["done"] * 6
    assert (len(server.rows), len(server.get_requests(server.CREATE))) == (6, 6 if stored else 7)


@pytest.mark.parametrize("status", [502, 503])
def test_an_indeterminate_create_is_not_resent_while_the_list_lag_is_unknown(fbr, server, entries, status):
    server.list_lag = 10**6
    server.inject_fault(status, server.CREATE, skip=2, after_processing=True)
    assert sorted(apply_and_get_outcomes(fbr, exit_code=1)) == ["done"] * 5 + ["unknown"]
    assert len(server.rows) == 6


def test_a_timed_out_create_is_not_resent_even_if_the_list_is_current(fbr, server, entries):
    server.inject_fault(504, server.CREATE, skip=2)
    assert sorted(apply_and_get_outcomes(fbr, exit_code=1)) == ["done"] * 5 + ["unknown"]
    assert len(server.get_requests(server.CREATE)) == 6


def test_a_create_is_sent_three_times_at_most(fbr, server, entries):
    server.inject_fault(502, server.CREATE, skip=5, times=99)
    assert sorted(apply_and_get_outcomes(fbr, exit_code=1)) == ["done"] * 5 + ["unknown"]
    assert len(server.get_requests(server.CREATE)) == 8


@pytest.mark.parametrize("edited", [False, True])
def test_a_run_after_a_kill_waits_for_the_create_that_was_in_flight(
    fbr, service, server, monkeypatch, edited
):
    monkeypatch.setattr(FastClock, "SPEED", 10)
    server.list_lag = 15
    fbr.write_entries(service.make_address(1))
    server.inject_fault(lambda: process.kill(), server.CREATE, after_processing=True)
    process = fbr.start_process("apply")
    process.communicate()
    fbr.write_entries(service.make_address(1) | {"comment": "edited" * edited})
    fbr("apply", exit_code=None)
    fbr.apply_and_verify()
    assert len(server.rows) == 1


def test_a_service_without_lag_is_polled_once_and_the_next_plan_reads_no_record(fbr, server, entries):
    fbr("apply")
    assert (
        len(server.get_requests(f"{LIST_BY_TRACE_PATTERN}.*skip=0")) <= 2
    )  # one poll: a page, then an empty page
    server.remove_row(next(iter(server.rows)))
    server.requests.clear()
    fbr("plan")
    assert server.get_requests(server.GET) == []


def test_an_update_that_a_stale_list_hides_is_not_a_conflict(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    fbr.apply_and_verify()
    stale_rows = [dict(row) for row in server.rows.values()]
    fbr.write_entries(service.make_address(1) | {"comment": "new"})
    fbr.apply_and_verify()
    server.inject_fault(FakeResponse(200, stale_rows), r"Feedback\?.*skip=0", times=2)
    assert (apply_and_get_outcomes(fbr, exit_code=0), len(server.get_requests(server.UPDATE))) == (
        ["done"],
        1,
    )


def test_a_list_error_during_polling_does_not_fail_the_apply(fbr, server, entries):
    server.inject_fault(403, LIST_BY_TRACE_PATTERN)
    assert apply_and_get_outcomes(fbr, exit_code=0) == ["done"] * 6


def test_an_apply_without_creates_does_not_poll_and_keeps_unlisted_record_ids(fbr, server, entries):
    server.list_lag = 10**6
    fbr("apply")
    fbr.write_entries(entries[0] | {"comment": "new"}, *entries[1:])
    assert "does not list" not in fbr.apply_and_verify().stdout


class SteppedClock(Clock):
    """A clock that advances only in `sleep`, so the order of events is deterministic."""

    time = 0.0

    def get_time(self):
        return self.time

    def sleep(self, seconds, wake_event=None):
        self.time += seconds


def test_an_indeterminate_create_is_awaited_for_the_measured_list_lag(fbr, service, server):
    server.clock, server.list_lag = SteppedClock(), 20
    fbr.write_entries(service.make_address(1), service.make_address(2))
    server.inject_fault(lambda: server.clock.sleep(10), server.GET)  # between the two creates
    server.inject_fault(502, server.CREATE, skip=1, after_processing=True)
    assert "2 created" in fbr("apply", session=Session(server.clock)).stdout
    assert len(server.rows) == 2


def test_a_slow_response_does_not_reduce_the_measured_list_lag(fbr, server, entries):
    fbr.write_entries(*entries[:2])
    server.list_lag = 30
    server.inject_fault(502, server.CREATE, skip=1, after_processing=True)
    server.inject_fault(lambda: server.clock.sleep(30), server.CREATE, after_processing=True)
    assert apply_and_get_outcomes(fbr, exit_code=0) == ["done"] * 2
    assert len(server.rows) == 2
