"""Behavior that is specific to Google Agent Platform."""

import sys
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from google.auth.exceptions import RefreshError, TransportError

from tests.fakes.google import TOKEN
from tests.helpers.cli_runner import FastClock, Project


@pytest.fixture
def service(google):
    return google


def test_fields_map_to_api_fields_and_unmanaged_fields_are_preserved(fbr, service, server):
    id = service.add_unmanaged_record(1)
    server.rows[id]["source"] = "widget"
    metadata = {"ticket": "QA-12", "digits": "12", "n": 12, "none": None, "empty": "", "deep": {"a": [True]}}
    fbr.write_entries(
        service.make_address(1)
        | {"id": id, "sentiment": "positive", "categories": "fast", "metadata": metadata}
    )
    fbr.apply_and_verify("--yes")
    row = server.rows[id]
    assert (row["feedbackType"], row["feedbackLabels"]) == ("THUMBS_UP", ["fast"])
    assert (row["source"], row["userId"]) == ("widget", "end.user@example.com")
    assert [row["customMetadata"][key] for key in ("ticket", "digits", "n", "deep")] == [
        "QA-12",
        "12",
        "12",
        '{"a":[true]}',
    ]
    assert fbr("show", id, "--format", "json").json["metadata"] == metadata


@pytest.mark.parametrize(
    "behavior",
    [
        {"polls_until_done": 0},
        {"polls_until_done": 4},
        {"operations_include_entry": False},
        {"delete_keeps_operation": False},
        {"max_page_size": 1, "empty_pages": True},
    ],
    ids=str,
)
def test_create_update_and_delete_work_with_each_api_behavior(fbr, service, server, behavior):
    vars(server).update(behavior)
    for comments in (["a", "b", "c"], ["x"], []):
        fbr.write_entries(
            *(service.make_address(index) | {"comment": comment} for index, comment in enumerate(comments))
        )
        fbr.apply_and_verify("--yes")
        assert sorted(record.comment for record in service.get_records().values()) == comments
    assert server.write_count == 7


def test_an_operation_error_in_an_http_200_response_fails_the_write(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    server.failing_operation_count = 1
    assert "! failed: create" in fbr("apply", exit_code=1).stdout
    assert server.write_count == 1


def test_an_operation_that_times_out_is_indeterminate_and_not_retried(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    server.polls_until_done, server.failing_operation_count = 10**9, 1
    assert "did not finish in 120 s" in fbr("apply", exit_code=1).stdout
    assert server.write_count == 1


def test_a_metadata_key_that_the_service_does_not_remove_is_reported(fbr, service, server):
    server.merges_metadata = True
    fbr.write_entries(service.make_address(1) | {"metadata": {"old": "x"}})
    fbr.apply_and_verify()
    fbr.write_entries(service.make_address(1))
    assert "metadata (it kept old)" in fbr("apply", exit_code=1).stdout
    fbr("apply", exit_code=3)
    assert server.write_count == 3  # the third write updates the marker to match the stored content


@pytest.mark.slow
def test_apply_completes_under_a_per_minute_quota(fbr, service, server, monkeypatch):
    monkeypatch.setattr(FastClock, "SPEED", 50)
    server.quota = (100, 60, server.WRITES)
    fbr.write_entries(*(service.make_address(index) for index in range(220)))
    fbr.apply_and_verify()
    assert len(server.rows) == 220


def test_the_plan_includes_google_specific_notices(fbr, service):
    fbr.write_entries(service.make_address(1), service.make_address(2))
    fbr.apply_and_verify()
    service.add_unmanaged_record(5, "from a user")
    fbr.write_entries(
        service.make_address(1) | {"categories": ["unsafe", "rude"]},
        {"session": "expired", "event": "e"},
        service.make_address(3) | {"event": "typo"},
        service.make_address(4) | {"event": "902"},
        service.make_address(5),
    )
    assert [notice["message"] for notice in fbr.get_plan()["notices"]] == [
        "session s2 event answer: the span that was exported to Cloud Trace will not be modified",
        "the span that was exported to Cloud Trace will not be modified",
        "not among Google's sixteen documented labels: rude",
        "its session is not found",
        "its session has no such event",
        "the service links feedback to this event only by its id answer",
        "2 records share this address; the console shows only the last",
    ]
    assert "4 created" in fbr.apply_and_verify("--yes").stdout


@pytest.mark.parametrize("session", ['a" OR user_id="b', "..", "a?b#c d", "日本"])
def test_a_session_id_is_not_interpreted_in_paths_or_filters(fbr, service, server, session):
    server.add_session(session)
    fbr.write_entries({"session": session, "event": "answer"})
    service.lose_response("create")
    assert "not found" not in fbr.apply_and_verify().stdout
    assert [row["sessionId"] for row in server.rows.values()] == [session]


def test_a_404_on_the_list_is_not_an_empty_list(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    server.inject_fault(404, server.LIST)
    fbr("apply", exit_code=1)
    assert server.write_count == 0


@pytest.mark.parametrize(
    ("location", "host"),
    [("europe-west4", "europe-west4-aiplatform"), ("eu", "aiplatform.eu.rep"), ("global", "aiplatform")],
)
def test_the_host_is_derived_only_from_the_location(fbr, server, location, host):
    del fbr.env["FBR_GOOGLE_ENDPOINT"]
    fbr.write_entries()
    fbr.update_target(location=location, url=server.origin)  # a mismatched `url` aborts before any request
    assert f"the credentials are for https://{host}.googleapis.com;" in fbr("plan", exit_code=1).stderr


def test_default_credentials_supply_the_token_and_the_quota_project(fbr, server, monkeypatch):
    credentials = SimpleNamespace(token=None, quota_project_id="billing")
    credentials.refresh = lambda request: setattr(credentials, "token", TOKEN)
    monkeypatch.setattr("google.auth.default", lambda scopes: (credentials, "demo"))
    del fbr.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
    fbr.write_entries()
    fbr("plan")
    assert server.requests[0].headers["x-goog-user-project"] == "billing"


@pytest.mark.parametrize(("error", "code"), [(TransportError, 0), (RefreshError, 1)])
def test_token_refresh_retries_a_network_error_but_not_a_rejection(fbr, monkeypatch, error, code):
    credentials = SimpleNamespace(token=TOKEN, refresh=Mock(side_effect=[error("injected"), None]))
    monkeypatch.setattr("google.auth.default", lambda scopes: (credentials, "demo"))
    del fbr.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
    fbr.write_entries()
    fbr("plan", exit_code=code)
    assert credentials.refresh.call_count == (1 if code else 2)


def test_a_missing_extra_reports_the_install_command(fbr, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth", None)
    del fbr.env["GOOGLE_OAUTH_ACCESS_TOKEN"]
    fbr.write_entries()
    assert 'pip install ".[google]"' in fbr("plan", exit_code=1).stderr
    assert fbr("action", "--extras").stdout == "google"


def test_an_outage_of_one_target_does_not_affect_other_targets(tmp_path, google, uipath, local):
    services = {"g": google, "u": uipath, "l": local}
    targets = {name: service.target | {"path": name} for name, service in services.items()}
    fbr = Project(tmp_path / "project", targets, google.env | uipath.env)

    def write_comment(comment):
        for name, service in services.items():
            fbr.write_entries(service.make_address(1) | {"comment": comment}, name=f"{name}/a.yaml")

    def get_comments():
        return [record.comment for service in services.values() for record in service.get_records().values()]

    write_comment("one")
    assert "3 created" in fbr.apply_and_verify().stdout
    write_comment("two")
    google.server.inject_fault(503, times=5)
    assert fbr("apply", "--yes", exit_code=1).stderr.startswith("error: target `g`")
    assert get_comments() == ["one", "two", "two"]
    write_comment("three")
    fbr("apply", "--target", "g", "--target", "l")
    assert get_comments() == ["three", "two", "three"]
