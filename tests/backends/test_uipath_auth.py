"""UiPath authentication, and the URLs that credentials are sent to."""

import base64
import json

import pytest

from tests.fakes.github import OIDC_REQUEST_TOKEN, FakeGitHub
from tests.fakes.server import FakeResponse
from tests.fakes.uipath import CLIENT_SECRET, FOLDER, OIDC_TOKEN, TOKEN, FakeUiPath
from tests.helpers.cli_runner import FastClock
from tests.helpers.service_drivers import make_trace_id

TENANT_ENV = {"UIPATH_ORGANIZATION_NAME": "acme", "UIPATH_TENANT_NAME": "main"}
CLI_ENV = {
    "UIPATH_CLI_ENABLE_ENV_AUTH": "true",
    "UIPATH_CLI_ORGANIZATION_NAME": "acme",
    "UIPATH_CLI_TENANT_NAME": "main",
}


@pytest.fixture(autouse=True)
def _single_entry(fbr, service):
    fbr.write_entries(service.make_address(1))


def make_application_env(server):
    return {"UIPATH_URL": server.url, "UIPATH_CLIENT_ID": "app", "UIPATH_CLIENT_SECRET": CLIENT_SECRET}


def write_login_file(fbr, server, token=TOKEN, name=".auth"):
    values = {
        "UIPATH_URL": server.origin,
        "UIPATH_ACCESS_TOKEN": token,
        "UIPATH_REFRESH_TOKEN": "r",
        **TENANT_ENV,
    }
    fbr.write_file(f"home/.uipath/{name}", "".join(f"{name}={value}\n" for name, value in values.items()))
    return {"HOME": str(fbr.root / "home")}


def issue_jwt(server):
    claims = base64.urlsafe_b64encode(json.dumps({"iss": f"{server.origin}/identity_"}).encode())
    token = f"e30.{claims.decode().rstrip('=')}.signature"
    server.tokens[token] = float("inf")
    return token


AUTH_METHODS = {
    "complete url": lambda fbr, server: {
        "UIPATH_URL": f"{server.url}/orchestrator_/",
        "UIPATH_ACCESS_TOKEN": f"{TOKEN}\n",
    },
    "origin": lambda fbr, server: {"UIPATH_URL": server.origin, "UIPATH_ACCESS_TOKEN": TOKEN, **TENANT_ENV},
    "uip variables": lambda fbr, server: {
        "UIPATH_URL": server.origin,
        "UIPATH_CLI_AUTH_TOKEN": TOKEN,
        **CLI_ENV,
    },
    "uip variables, no url": lambda fbr, server: {"UIPATH_CLI_AUTH_TOKEN": issue_jwt(server), **CLI_ENV},
    "application": lambda fbr, server: make_application_env(server) | {"UIPATH_ACCESS_TOKEN": ""},
    "login file": write_login_file,
    "profile": lambda fbr, server: (
        write_login_file(fbr, server, name="profiles/work/.auth") | {"UIPATH_PROFILE": "work"}
    ),
}


@pytest.mark.parametrize("auth_method", AUTH_METHODS)
def test_each_auth_method_works_and_logs_no_secret(fbr, server, auth_method):
    fbr.env = AUTH_METHODS[auth_method](fbr, server)
    result = fbr("apply", "-v")
    assert len(server.rows) == 1
    assert f"POST {server.url}/llmopstenant_/api/Feedback -> 201" in result.stderr
    assert not any(secret in result.text for secret in (*server.tokens, CLIENT_SECRET))


def test_github_oidc_authenticates_without_a_client_secret(fbr, server):
    with FakeGitHub() as github:
        fbr.env = {
            "UIPATH_URL": server.url,
            "UIPATH_CLIENT_ID": "app",
            "FBR_UIPATH_AUDIENCE": "api://fbr",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{github.origin}/oidc?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": OIDC_REQUEST_TOKEN,
        }
        assert OIDC_TOKEN not in fbr("apply", "-v").text
        assert [request.query["audience"] for request in github.requests] == ["api://fbr"]
    assert len(server.rows) == 1


def test_a_token_revoked_during_apply_is_refreshed_once(fbr, service, server):
    fbr.env = make_application_env(server)
    fbr.write_entries(*(service.make_address(index) for index in range(100)))
    server.inject_fault(server.tokens.clear, server.CREATE, skip=40)
    fbr("apply")
    assert (len(server.rows), len(server.get_requests("connect/token"))) == (100, 2)


def test_a_token_is_refreshed_before_it_expires(fbr, server):
    fbr.env, server.token_lifetime = make_application_env(server), 60
    server.inject_fault(FakeResponse(429, {}, {"Retry-After": "70"}), server.LIST)
    fbr("apply")
    assert 401 not in [request.status for request in server.requests]
    assert len(server.get_requests("connect/token")) >= 2


def test_a_login_file_refreshed_by_uip_is_reloaded_and_never_written(fbr, server):
    fbr.env = write_login_file(fbr, server, "stale-token")
    server.inject_fault(lambda: write_login_file(fbr, server), server.LIST)
    fbr("apply")
    assert server.get_requests("connect/token") == []


def test_the_oauth_scope_is_configurable_and_a_rejected_scope_has_a_hint(fbr, server):
    fbr.env, server.scopes = make_application_env(server), {"Traces.Api"}
    assert "FBR_UIPATH_SCOPE" in fbr("plan", exit_code=1).stderr
    fbr.env["FBR_UIPATH_SCOPE"] = "Traces.Api"
    fbr("plan")


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ({"UIPATH_ACCESS_TOKEN": "wrong-token"}, "does not accept UIPATH_ACCESS_TOKEN"),
        (
            {"UIPATH_ACCESS_TOKEN": "wrong-\ntoken"},
            "UIPATH_ACCESS_TOKEN contains a non-ASCII or control character",
        ),
        ({"UIPATH_ACCESS_TOKEN": ""}, "no UiPath credential"),
        ({"UIPATH_URL": ""}, "UIPATH_URL is not set"),
        ({"UIPATH_URL": "127.0.0.1/acme/main"}, "starts with https://"),
        ({"UIPATH_URL": "http://127.0.0.1"}, "contains no organization"),
        ({"UIPATH_ACCESS_TOKEN": "", "UIPATH_CLIENT_ID": "a"}, "id-token: write"),
        (
            {"UIPATH_ACCESS_TOKEN": "", "UIPATH_CLIENT_ID": "a", "UIPATH_CLIENT_SECRET": "wrong-1"},
            "invalid_client",
        ),
    ],
)
def test_an_invalid_credential_is_reported_by_name_without_its_value(fbr, env, message):
    fbr.env |= env
    result = fbr("plan", "-v", "--format", "json", exit_code=1)
    assert message in result.stderr
    assert "wrong-" not in result.text


@pytest.mark.parametrize(
    ("pattern", "expected_hint"),
    [
        (FakeUiPath.LIST, "Traces.Api, and Logs.View on the folder Shared/Support"),
        (FakeUiPath.CREATE, "Logs.Create"),
        ("Folders", "folder's key"),
    ],
)
def test_a_403_reports_the_missing_permission(fbr, server, pattern, expected_hint):
    fbr.update_target(folder="Shared/Support")
    server.inject_fault(403, pattern, times=2)
    assert expected_hint in fbr("apply", exit_code=1).text


def test_a_folder_path_and_its_key_resolve_to_the_same_scope(fbr, server):
    server.folders |= {f"Team {index}/Support": f"{index:032x}" for index in range(45)}
    fbr.apply_and_verify()
    fbr.update_target(folder="Shared/Support")
    fbr("plan", "--exit-code")
    fbr.update_config(fbr.config["targets"] | {"duplicate": {"backend": "uipath", "folder": FOLDER.upper()}})
    assert "have the same scope" in fbr("apply", "--yes", "--target", "duplicate", exit_code=2).stderr
    fbr.update_config({"main": {"backend": "uipath", "folder": "Support"}})
    assert "finds no folder `Support`" in fbr("plan", exit_code=1).stderr


def test_a_project_file_never_controls_where_a_credential_is_sent(fbr, server):
    with FakeUiPath() as other_server:
        fbr.write_file(".env", f"UIPATH_URL={other_server.url}\n")
        for url in (other_server.url, f"{server.origin}/acme/other", f"{server.origin}/acme/mai"):
            fbr.update_target(url=url)
            assert f"but the credentials are for {server.url}" in fbr("apply", exit_code=1).stderr
        assert server.requests == []

        fbr.update_target(url=f"{server.origin}/ACME/main/")
        server.inject_fault(
            FakeResponse(307, b"", {"Location": f"{other_server.url}/llmopstenant_/api/Feedback"})
        )
        assert "follows no redirect" in fbr("plan", exit_code=1).stderr
        fbr.env = write_login_file(fbr, server) | {"UIPATH_URL": other_server.url}
        assert "has no credential of its own" in fbr("plan", exit_code=1).stderr
        assert other_server.requests == []


@pytest.mark.slow
def test_an_unavailable_token_endpoint_is_not_retried_for_every_record(fbr, service, server, monkeypatch):
    monkeypatch.setattr(FastClock, "SPEED", 10)
    fbr.env = make_application_env(server)
    fbr.write_entries(*(service.make_address(index) for index in range(100)))
    server.inject_fault(
        lambda: (server.tokens.clear(), server.inject_fault(503, "connect/token", times=10**6)), server.CREATE
    )
    fbr("apply", exit_code=1)
    assert len(server.get_requests("connect/token")) <= 40  # a 503 is retried for over a minute


def test_deletes_are_held_while_another_target_might_share_the_scope(fbr, service, server):
    fbr.apply_and_verify()
    fbr.update_config(
        fbr.config["targets"] | {"duplicate": {"backend": "uipath", "folder": "Shared/Support"}}
    )
    fbr.write_entries(service.make_address(2))
    server.inject_fault(403, "Folders", times=2)
    assert (
        "may be a record of the target `duplicate`"
        in fbr("apply", "--yes", "--target", "main", exit_code=3).stdout
    )
    del server.folders["Shared/Support"]
    server.folders["Moved/Away"] = FOLDER
    assert "1 deleted" in fbr("apply", "--yes", "--target", "main").stdout


def format_login_file(server, token=TOKEN):
    values = {"UIPATH_URL": server.origin, "UIPATH_ACCESS_TOKEN": token, **TENANT_ENV}
    return "".join(f"{name}={value}\n" for name, value in values.items())


@pytest.mark.parametrize("directory", [".", ".."])
@pytest.mark.parametrize("profile", ["", "default"])
def test_a_login_file_in_or_above_the_working_directory_overrides_the_home_directory(
    fbr, server, directory, profile
):
    fbr.commit_changes()
    fbr.env = write_login_file(fbr, server, "stale-token") | {"UIPATH_PROFILE": profile}
    fbr.write_file(f"{directory}/.uipath/.auth", format_login_file(server))
    assert "1 created" in fbr("apply").stdout


@pytest.mark.parametrize("tracked", ["file", "link", "corrupt index"])
def test_a_login_file_tracked_by_git_is_skipped(fbr, server, tracked):
    with FakeUiPath() as other_server:
        if tracked == "link":
            fbr.write_file("docs/.auth", format_login_file(other_server))
            (fbr.root / ".uipath").symlink_to("docs")
        else:
            fbr.write_file(".uipath/.auth", format_login_file(other_server))
        fbr.commit_changes()
        if tracked == "corrupt index":
            fbr.write_file(".git/index", "damaged")
        fbr.env = {}
        assert "was skipped" in fbr("spans", "a" * 32, exit_code=1).stderr
        fbr.env = write_login_file(fbr, server) | {"HOME": str(fbr.root.parent / "home")}
        (fbr.root / "home").rename(fbr.env["HOME"])
        fbr("spans", make_trace_id(1))
        assert (other_server.requests, bool(server.requests)) == ([], True)
