"""`traces` and `export` on a real MLflow server, with traces from its own autologgers."""

import json
import subprocess
import sys

import mlflow
import pytest
from mlflow.genai.datasets import create_dataset
from mlflow.genai.scorers import scorer

from tests.fakes.mlflow import copy_trace_summary
from tests.fakes.model_server import ANSWER, REASONING, FakeModelServer
from tests.helpers.cli_runner import REPOSITORY_ROOT
from tests.helpers.mlflow_drivers import MLflowRestDriver, list_records_by_id, make_verdict
from tests.helpers.run_filters import assert_commands_select_traces

QUESTION = "What is the total of order 7?"
AGENTS_WITH_TOOL = ("run_chat_agent", "run_responses_agent", "run_anthropic_agent", "run_langgraph_agent")


@pytest.fixture
def service(mlflow_proxy, mlflow_url):
    return MLflowRestDriver(mlflow_proxy, mlflow_url)


def run_agents(service):
    """Run the agents in a subprocess, and return their trace IDs by function name."""
    with FakeModelServer() as model_server:
        command = [
            sys.executable,
            "-m",
            "tests.contract.agents",
            service.url,
            service.id,
            model_server.origin,
        ]
        process = subprocess.run(command, cwd=REPOSITORY_ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return {name: id.removeprefix("tr-") for name, id in json.loads(process.stdout.splitlines()[-1]).items()}


def list_traces_by_id(fbr, *options):
    return {row["trace"]: row for row in fbr("traces", "--format", "json", *options).json}


def test_autologged_agents_are_read_reviewed_exported_and_evaluated(fbr, service):
    traces = run_agents(service)
    rows = list_traces_by_id(fbr)
    assert list(rows) == list(traces.values())[::-1]
    failed_trace = traces.pop("run_timed_out_agent")
    assert (rows[failed_trace]["status"], rows[failed_trace]["output"]) == ("error", None)
    assert "the model timed out" in rows[failed_trace]["error"]
    assert list(list_traces_by_id(fbr, "--errored", "--agent-version", "support-v2")) == [failed_trace]
    assert list_traces_by_id(fbr, "--agent-version", "support-v1") == {}
    for name, id in traces.items():
        row, roles = rows[id], [message["role"] for message in rows[id]["messages"]]
        assert (row["input"], row["output"], row["agent_version"]) == (QUESTION, ANSWER, "support-v2"), name
        assert (roles.count("system"), roles.count("tool")) == (1, name in AGENTS_WITH_TOOL), name
        assert [message["content"] for message in row["messages"]].count(QUESTION) == 1, name
    assert REASONING in json.dumps(rows[traces["run_anthropic_agent"]]["messages"])

    chat_trace, graph_trace = traces["run_chat_agent"], traces["run_langgraph_agent"]
    fbr("add", "--trace-id", rows[chat_trace]["url"], "--expected", ANSWER)
    fbr.write_entries(make_verdict(graph_trace, expected="Something else"), {"trace": graph_trace})
    fbr.apply_and_verify()
    assert list(list_traces_by_id(fbr, "--negative")) == [graph_trace]
    fbr("export", "-o", "set.jsonl")
    first_export = fbr.read_file("set.jsonl")
    service.send_request(
        "POST",
        "/api/2.0/mlflow/traces/delete-traces",
        {"experiment_id": service.id, "request_ids": [f"tr-{chat_trace}"]},
    )
    fbr("export", "-o", "set.jsonl")
    assert fbr.read_file("set.jsonl") == first_export
    exported = list(map(json.loads, first_export.splitlines()))

    mlflow.set_tracking_uri(service.url)
    mlflow.set_experiment(experiment_id=service.id)
    dataset = create_dataset(f"set-{service.id}", experiment_id=service.id).merge_records(exported).to_df()
    expected_responses = sorted(row["expected_response"] for row in dataset["expectations"])
    assert expected_responses == [ANSWER, "Something else"]
    inputs_by_trace = {row.tags["fbr.trace_id"]: row.inputs for row in dataset.itertuples()}
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "How can I help?"}]
    assert inputs_by_trace[chat_trace] == {"question": QUESTION, "model": "m", "history": history}
    assert list(inputs_by_trace[graph_trace]) == ["messages"]

    @scorer
    def is_expected(outputs, expectations):
        return outputs == expectations["expected_response"]

    assert mlflow.genai.evaluate(data=exported, scorers=[is_expected]).metrics == {"is_expected/mean": 0.5}
    with pytest.raises(mlflow.MlflowException):  # the reason why the exported key is `trace_id`
        mlflow.genai.evaluate(
            data=[row | {"trace": row["trace_id"]} for row in exported], scorers=[is_expected]
        )


def test_request_count_for_the_newest_twenty_is_equal_for_500_and_50000_traces(
    fbr, service, server, mlflow_directory
):
    request_counts = []
    for copies in (500, 49_500):
        copy_trace_summary(mlflow_directory, service.add_trace_summary(), copies=copies)
        newest_traces = service.add_traces(20)
        server.requests.clear()
        assert {f"tr-{id}" for id in list_traces_by_id(fbr)} == set(newest_traces)
        request_counts.append(len(server.requests))
    assert request_counts[0] == request_counts[1] <= 5


def test_filter_values_are_sent_as_escaped_literals(fbr, service, server):
    quoted_session = "it's' OR '1'='1"
    plain_trace, quoted_trace = (
        service.add_trace_summary(**{"mlflow.trace.session": name})[3:] for name in ("s1", quoted_session)
    )
    service.send_request(
        "PATCH", f"/api/2.0/mlflow/traces/tr-{plain_trace}/tags", {"key": "version", "value": "7"}
    )
    assert list(list_traces_by_id(fbr, "--session", quoted_session)) == [quoted_trace]
    assert list(list_traces_by_id(fbr, "--agent-version", "7")) == [plain_trace]
    assert list_traces_by_id(fbr, "--before", "2026-01-31") == {}
    assert list(list_traces_by_id(fbr, "--session", "s1", "--tag", "version=7", "--after", "2026-01-31")) == [
        plain_trace
    ]
    listing, _earlier_turns = server.get_requests("traces/search")[-2:]
    assert listing.json["filter"].count(" AND ") == 2


def test_every_command_selects_a_session_with_its_inner_levels(fbr, service):
    sessions = ("trip-2", '["trip-2","ep-2"]', '["trip-2","ep-3","x"]', '["trip-22"]', '["it\'s","trip-2"]')
    traces = [service.add_run(**{"mlflow.trace.session": session}) for session in sessions]
    fbr.write_entries(*({"trace": trace} for trace in [*traces, service.add_run()]))
    fbr.apply_and_verify()
    assert_commands_select_traces(fbr, ["--session", "trip-2"], traces[:3])
    assert_commands_select_traces(fbr, ["--session", '["trip-2", "ep-3"]'], traces[2:3])
    assert_commands_select_traces(fbr, ["--session", "it's"], traces[4:])


def add_model_trace(service, model_name):
    body = {"experiment_id": service.id, "name": model_name}
    model = service.send_request("POST", "/api/2.0/mlflow/logged-models", body)["model"]
    return service.add_run(**{"mlflow.modelId": model["info"]["model_id"]})


def test_every_command_selects_a_version_by_tag_or_model(fbr, service):
    tagged_trace, unversioned_trace = service.add_run(), service.add_run()
    service.send_request(
        "PATCH", f"/api/2.0/mlflow/traces/{tagged_trace}/tags", {"key": "app_version", "value": "v2"}
    )
    model_trace, other_trace = add_model_trace(service, "v2"), add_model_trace(service, "v1")
    traces = (tagged_trace, model_trace, other_trace, unversioned_trace)
    fbr.write_entries(*({"trace": trace} for trace in traces))
    fbr.apply_and_verify()
    assert_commands_select_traces(fbr, ["--agent-version", "v2"], traces[:2])

    ids = [service.add_assessment(trace, "tone", "rude") for trace in traces]
    stated_id = service.add_assessment(other_trace, "length", 3, metadata={"agent_version": "v2"})
    assert list_records_by_id(fbr, "--unmanaged", "--agent-version", "v2").keys() == {*ids[:2], stated_id}
    assert "Imported 1 record" in fbr("import", "--agent-version", "v1").stdout
    fbr.apply_and_verify()


@pytest.mark.parametrize(("status", "exit_code"), [(400, 1), (401, 1), (403, 0), (404, 0)])
def test_model_id_is_the_version_only_if_the_model_is_deleted_or_forbidden(
    fbr, service, server, status, exit_code
):
    add_model_trace(service, "v2")
    server.inject_fault(status, "GET .*/logged-models/")
    result = fbr("traces", "--format", "json", exit_code=exit_code)
    assert ('"m-' in result.stdout) == (exit_code == 0)
