"""Older MLflow servers, which lack some routes, with traces from the SDK of the same version."""

import os
import subprocess
import uuid

import pytest

import reconciler
from tests.fakes.mlflow import MLflowProxy, copy_trace_summary, run_mlflow_server
from tests.fakes.server import HTML_PAGE, FakeResponse
from tests.helpers.cli_runner import REPOSITORY_ROOT, FastClock
from tests.helpers.mlflow_drivers import MLflowRestDriver, list_records_by_id, make_verdict
from tests.helpers.run_filters import assert_commands_select_traces

RECORD_TRACE_SCRIPT = """
import mlflow
with mlflow.start_span("request"), mlflow.start_span("Support", span_type="AGENT") as agent:
    agent.set_inputs("What is my total?")
print(agent.trace_id, agent.span_id)
"""


@pytest.fixture(scope="module", params=["3.3", "3.8"])
def server_python(request):
    return REPOSITORY_ROOT / ".tools" / f"mlflow-{request.param}" / "bin" / "python"


@pytest.fixture(scope="module")
def server_directory(server_python, tmp_path_factory):
    return tmp_path_factory.mktemp("older-mlflow")


@pytest.fixture(scope="module")
def server_url(server_python, server_directory):
    with run_mlflow_server(server_directory, python=server_python) as server_url:
        yield server_url


@pytest.fixture
def service(server_url):
    with MLflowProxy(server_url, FastClock()) as proxy:
        yield MLflowRestDriver(proxy, server_url)


@pytest.mark.parametrize("session", ["chat-1", "it's a/b"])
def test_a_sessions_record_is_created_updated_and_deleted(fbr, service, session):
    trace = service.add_trace_summary(**{"mlflow.trace.session": session})
    for comment in ("Created", "Updated"):
        fbr.write_entries({"session": session, "comment": comment})
        fbr.apply_and_verify()
        stored = service.get_single_assessment(trace)
        assert (stored["rationale"], stored["metadata"]["mlflow.trace.session"]) == (comment, session)
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert service.get_assessments(trace) == {}


def test_spans_are_read_and_a_record_is_created_updated_and_deleted(fbr, service, server_python, tmp_path):
    env = os.environ | {"MLFLOW_TRACKING_URI": service.url, "MLFLOW_EXPERIMENT_ID": service.id}
    output = subprocess.check_output(
        [server_python, "-c", RECORD_TRACE_SCRIPT], env=env, cwd=tmp_path, text=True
    )
    trace, agent_span_id = output.split()[-2:]
    assert "What is my total?" in fbr("spans", trace, "--detailed").stdout
    for comment in ("first", "second"):
        fbr.write_entries({"trace": trace, "span": "agent", "comment": comment})
        fbr.apply_and_verify()
        assert (
            service.get_single_assessment(trace)["span_id"],
            service.get_single_assessment(trace)["rationale"],
        ) == (agent_span_id, comment)
    assert list(list_records_by_id(fbr, "--trace-id", trace)) == list(service.get_assessments(trace))
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert service.get_assessments(trace) == {}


def test_verdicts_expectations_and_overrides_round_trip(fbr, service):
    trace = service.add_trace_summary(uuid.uuid4().hex, **{"mlflow.trace.session": "chat-1"})
    for comment, values in (("first", [0, False, "0", 0.1, 2**53 + 1]), ("second", [1, 2, 3, 4, 5])):
        scores = [make_verdict(trace, name=f"score-{n}", value=value) for n, value in enumerate(values)]
        fbr.write_entries(*scores, make_verdict(trace, expected={"total": values}, comment=comment))
        fbr.apply_and_verify()
    assert len(list_records_by_id(fbr, "--session", "chat-1")) == 6
    service.override_assessment(
        next(row for row in service.get_assessments(trace).values() if "feedback" in row), "poor"
    )
    original_text = fbr.read_file()
    fbr("pull")
    assert fbr.read_file() == original_text
    entries = reconciler.open_project(fbr.root).entries()
    assert [entry.content.value for entry in entries if entry.identity.reviewer == "lead"] == ["poor"]
    fbr.apply_and_verify()


def test_full_and_changed_since_plans_agree_on_a_large_experiment(fbr, service, server_directory):
    first_trace, second_trace = service.add_trace_summary(), service.add_trace_summary()
    copy_trace_summary(server_directory, first_trace, copies=600)
    fbr.write_entries({"trace": first_trace})
    fbr.apply_and_verify()
    fbr.commit_changes()
    fbr.write_entries({"trace": second_trace})
    assert (
        fbr.get_planned_actions()
        == fbr.get_planned_actions("--changed-since", "HEAD")
        == [("create", False), ("delete", True)]
    )


def test_deleted_trace_is_distinguished_from_a_trace_of_another_experiment(fbr, service, server):
    fbr.write_entries(
        {"trace": MLflowRestDriver(server, service.url).add_trace_summary()}, {"trace": uuid.uuid4().hex}
    )
    fbr.commit_changes(hours_ago=48)
    assert "in another experiment" in fbr("plan", exit_code=1).stdout
    assert fbr.get_plan(exit_code=1)["summary"]["expired"] == 1


def test_unsupported_server_error_includes_its_version(fbr, service, server):
    server.inject_fault(FakeResponse(404, HTML_PAGE, {"Content-Type": "text/html"}), "/api/3.0/", times=99)
    fbr.write_entries()
    assert "needs 3.3" not in fbr("plan", exit_code=1).stderr
    server.inject_fault(FakeResponse(200, b"3.1.4"), "/version")
    assert "runs MLflow 3.1.4, and fbr needs 3.3 or later" in fbr("plan", exit_code=1).stderr


def test_a_session_includes_its_inner_levels(fbr, service):
    sessions = ("trip-2", '["trip-2","ep-2"]', "trip-22")
    traces = [service.add_run(**{"mlflow.trace.session": session}) for session in sessions]
    fbr.write_entries(*({"trace": trace} for trace in traces))
    fbr.apply_and_verify()
    assert_commands_select_traces(fbr, ["--session", "trip-2"], traces[:2])
