"""Verdicts on a whole session, which Phoenix stores as session annotations."""

import json

import pytest

from tests.helpers.phoenix_driver import PhoenixDriver
from tests.helpers.service_drivers import read_format_fixture
from tests.helpers.session_drivers import (
    SAMPLE_SESSION,
    SAMPLE_TRACE,
    create_session_driver,
    load_version_3_files,
)


@pytest.fixture
def service(phoenix):
    return phoenix


@pytest.fixture
def sessions(service, fbr):
    return create_session_driver(service, fbr)


def test_another_projects_session_gets_no_record(fbr, service, phoenix_url):
    with PhoenixDriver(service.server, phoenix_url) as other_project:
        other_sessions = create_session_driver(other_project, fbr)
        fbr.write_entries({"session": other_sessions.add_session()[0]})
        assert "its session is not found" in fbr("plan", exit_code=None).stdout
        fbr.update_target(missing_traces="create")
        assert "the project has no session" in fbr("apply", exit_code=1).text
        assert other_sessions.get_records() == {}


@pytest.mark.parametrize("action", ["create", "delete"])
def test_a_move_whose_response_is_lost_leaves_one_annotation(fbr, service, sessions, action):
    session, _ = sessions.add_session()
    fbr.write_entries({"session": session, "id": sessions.add_record(session, "Kept."), "comment": "Kept."})
    assert "needs --yes: takes over the record and deletes it for a copy" in fbr("plan").stdout
    service.lose_response(action)
    fbr("apply", "--yes", exit_code=None)
    fbr("plan", "--exit-code")
    assert [row["identifier"][:7] for row in sessions.get_annotations().values()] == ["fbr:qa:"]


def test_a_plan_without_session_entries_asks_once_for_session_annotations(fbr, service, sessions):
    session, traces = sessions.add_session()
    sessions.add_record(session, "An end user's.")
    fbr.write_entries({"trace": traces[0]})
    fbr.apply_and_verify()
    service.server.requests.clear()
    fbr("plan", "--exit-code")
    assert len([request for request in service.server.requests if "session" in request.path]) == 1


def test_the_version_3_samples_plan_no_change(fbr, service, sessions):
    session, (trace, _) = sessions.add_session()
    text = read_format_fixture("phoenix.json", 3).replace("PROJECT", service.id).replace(SAMPLE_TRACE, trace)
    for row in json.loads(text.replace(SAMPLE_SESSION, session)):
        level = "session" if "session_id" in row else "trace"
        service.client.send_request("POST", f"/v1/{level}_annotations", {"data": [row]}, sync=True)
    load_version_3_files(fbr, trace=trace, session=session)
    assert fbr("plan").stdout == "No changes. 5 records up to date. 1 draft not applied.\n"
