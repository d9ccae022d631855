"""Writes whose response is lost create no duplicates."""

import pytest

from tests.fakes.server import FakeResponse
from tests.helpers.apply_helpers import apply_and_get_outcomes, create_applied_entries, get_comments
from tests.helpers.cli_runner import Project

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("fault", [502, "drop", "html", "cut", "hang"])
def test_an_indeterminate_create_leaves_exactly_one_record(fbr, service, server, fault, stored):
    server.list_lag = 1
    fbr.env["FBR_TIMEOUT"] = "0.5" if fault == "hang" else "20"
    fbr.write_entries(service.make_address(1))
    server.inject_fault(fault, server.CREATE, after_processing=stored)
    if not stored and fault != "cut":  # nothing shows that the list is current, so only the next run sends it
        assert apply_and_get_outcomes(fbr, exit_code=1) == ["unknown"]
    fbr.apply_and_verify()
    assert len(server.rows) == 1


def test_empty_responses_are_resolved_by_a_read(fbr, service, server):
    server.empty_write_responses = True
    for comment in ("one", "two"):
        fbr.write_entries(service.make_address(1) | {"comment": comment})
        fbr.apply_and_verify()
        assert get_comments(service) == [comment]


def test_a_create_whose_lookup_fails_is_unknown_and_not_resent(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    service.lose_response("create")
    server.inject_fault(500, r"Feedback\?.*traceId", times=5)
    assert apply_and_get_outcomes(fbr, exit_code=1) == ["unknown"]
    fbr.apply_and_verify()
    assert server.write_count == 1


def test_a_create_that_timed_out_or_whose_retry_was_rejected_is_unknown(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    server.list_lag = 10**6
    server.inject_fault(504, server.CREATE, after_processing=True)
    assert (apply_and_get_outcomes(fbr, exit_code=1), len(server.rows)) == (["unknown"], 1)
    server.inject_fault(502, server.CREATE, after_processing=True)
    server.inject_fault(403, server.CREATE)
    assert apply_and_get_outcomes(fbr, exit_code=1) == ["unknown"]


def test_many_lost_responses_do_not_open_the_circuit(fbr, service, server):
    fbr.write_entries(*(service.make_address(number) for number in range(60)))
    server.inject_fault(502, server.CREATE, times=10**6, after_processing=True)
    assert "60 created" in fbr.apply_and_verify().stdout


@pytest.mark.parametrize("route", ["UPDATE", "DELETE"])
@pytest.mark.parametrize(
    ("responses", "outcome"),
    [([502, 502, "lost"], "done"), ([502, 502, 502], "unknown"), ([502, 403], "unknown")],
    ids=str,
)
def test_an_indeterminate_update_or_delete_is_unknown_unless_a_read_confirms_it(
    fbr, service, server, route, responses, outcome
):
    (entry,) = create_applied_entries(fbr, service, 1)
    fbr.write_entries(*[entry | {"comment": "new"}] if route == "UPDATE" else [])
    for response in responses:
        server.inject_fault(
            502 if response == "lost" else response,
            getattr(server, route),
            after_processing=response == "lost",
        )
    assert apply_and_get_outcomes(fbr, "--yes", exit_code=None) == [outcome]
    assert len(server.get_requests(getattr(server, route))) == len(responses)


def test_a_pending_update_is_unknown_and_not_resent(google, tmp_path):
    fbr = Project.from_service(google, tmp_path)
    (entry,) = create_applied_entries(fbr, google, 1)
    fbr.write_entries(entry | {"comment": "new"})
    google.server.inject_fault(FakeResponse(200, {"name": "operations/lost"}), google.server.UPDATE)
    assert apply_and_get_outcomes(fbr, exit_code=1) == ["unknown"]
    assert len(google.server.get_requests(google.server.UPDATE)) == 1


def test_an_indeterminate_overwrite_is_not_confirmed_by_its_marker_alone(fbr, service, server):
    create_applied_entries(fbr, service, 1)
    service.edit_comment(*server.rows, "portal")
    server.inject_fault(502, server.UPDATE)
    fbr.apply_and_verify("--yes")
    assert get_comments(service) == ["c0"]


def test_an_indeterminate_create_is_distinguished_from_other_records_on_its_trace(fbr, service, server):
    (entry,) = create_applied_entries(fbr, service, 1)
    fbr.write_entries(entry, entry | {"key": "second"})
    service.lose_response("create")
    assert apply_and_get_outcomes(fbr, exit_code=0) == ["done"]
    assert len(server.rows) == 2


def test_an_indeterminate_replace_finds_its_new_record_and_then_deletes_the_old(fbr, service, server):
    (entry,) = create_applied_entries(fbr, service, 1)
    fbr.write_entries(entry | {"agent_version": "2"})
    service.lose_response("create")
    (change,) = fbr("apply", "--yes", "--format", "json").json["changes"]
    assert (change["outcome"], change["message"], [change["new_id"]]) == ("done", "", list(server.rows))


@pytest.mark.parametrize("is_same_run", [True, False])
def test_a_rejected_retry_is_unknown_only_if_the_first_attempt_was_in_the_same_run(
    fbr, service, server, is_same_run
):
    fbr.write_entries(service.make_address(1), *[service.make_address(2)] * is_same_run)
    server.inject_fault(502, server.CREATE, skip=is_same_run)
    if not is_same_run:
        fbr("apply", exit_code=1)
    server.inject_fault(403, server.CREATE, skip=is_same_run)
    assert apply_and_get_outcomes(fbr, exit_code=1) == (["done", "unknown"] if is_same_run else ["failed"])


@pytest.mark.parametrize("first_attempt", ["rejected", "found"])
def test_a_create_with_a_known_outcome_needs_no_lookup_in_the_next_run(fbr, service, server, first_attempt):
    fbr.write_entries(service.make_address(1))
    server.inject_fault(
        400 if first_attempt == "rejected" else 502, server.CREATE, after_processing=first_attempt == "found"
    )
    fbr("apply", exit_code=None)
    for id in list(server.rows):
        server.remove_row(id)
    server.requests.clear()
    fbr("apply")
    assert server.get_requests(rf"{server.CREATE}|Feedback\?.*traceId")[0].method == "POST"


def test_an_indeterminate_create_reports_its_error_and_matches_no_unmanaged_record(fbr, service, server):
    service.add_unmanaged_record(1)
    fbr.write_entries(service.make_address(1))
    server.inject_fault(502, server.CREATE)
    server.inject_fault(403, r"Feedback\?.*traceId.*skip=0", skip=1)
    assert "returned HTTP 502 (injected); the next run verifies it" in fbr("apply", exit_code=1).stdout
    server.inject_fault(403, r"Feedback\?.*traceId")
    assert "an earlier run sent this create" in fbr("apply", exit_code=1).stdout


@pytest.mark.parametrize("is_edited", [False, True])
def test_an_indeterminate_replace_is_resent_only_if_the_old_record_is_unchanged(
    fbr, service, server, is_edited
):
    (entry,) = create_applied_entries(fbr, service, 1)
    (old_id,) = server.rows
    fbr.write_entries(entry | {"agent_version": "2"})
    server.inject_fault(502, server.CREATE)
    assert apply_and_get_outcomes(fbr, "--yes", exit_code=1) == ["unknown"]
    if is_edited:
        server.inject_fault(lambda: service.edit_comment(old_id, "portal"), r"Feedback\?.*traceId")
    assert apply_and_get_outcomes(fbr, "--yes", exit_code=None) == ["failed" if is_edited else "done"]
    assert get_comments(service) == ["portal" if is_edited else "c0"]
