"""Search, sessions and samples on real servers: what a service rules out is never a match."""

import json
import re
from contextlib import ExitStack

import pytest

from tests.fakes.mlflow import MLflowProxy, run_mlflow_server
from tests.fakes.phoenix import OldPhoenixProxy, PhoenixProxy, run_phoenix_server
from tests.helpers.chat_traces import get_trace_id, make_chat_trace, send_traces
from tests.helpers.cli_runner import REPOSITORY_ROOT, FastClock
from tests.helpers.mlflow_drivers import MLflowRestDriver
from tests.helpers.otlp import encode_attributes, make_span_id
from tests.helpers.phoenix_driver import PhoenixDriver

NARROWING_SERVERS = ("mlflow-posix", "phoenix", "phoenix-23")
SESSION_IDS = ["a.b", "a+b", "axb", 'it\'s "ü"', '["trip","1"]', '["trip"]']
LLM = {"openinference.span.kind": "LLM", "llm.input_messages.0.message.role": "user"}


class PosixRegexProxy(MLflowProxy):
    """Makes a server on SQLite answer a regular expression as one on PostgreSQL does."""

    def dispatch_request(self, request):
        request.body = request.body and request.body.replace(b"[:alnum:]", b"a-z")
        return super().dispatch_request(request)


@pytest.fixture(
    scope="module", params=[*NARROWING_SERVERS, "mlflow", "mlflow-3.8", "mlflow-3.3", "phoenix-old"]
)
def server_name(request):
    return request.param


@pytest.fixture(scope="module")
def server_url(request, server_name, tmp_path_factory):
    product = server_name.partition("-")[0]
    if server_name in (product, "mlflow-posix", "phoenix-old"):
        yield request.getfixturevalue(f"{product}_url")
        return
    run_server = run_mlflow_server if product == "mlflow" else run_phoenix_server
    python = REPOSITORY_ROOT / ".tools" / server_name / "bin/python"
    with run_server(tmp_path_factory.mktemp(server_name), python=python) as url:
        yield url


@pytest.fixture
def service(server_name, server_url):
    with ExitStack() as stack:
        if server_name.startswith("mlflow"):
            proxy_class = PosixRegexProxy if server_name == "mlflow-posix" else MLflowProxy
            yield MLflowRestDriver(stack.enter_context(proxy_class(server_url, FastClock())), server_url)
            return
        proxy_class = OldPhoenixProxy if server_name == "phoenix-old" else PhoenixProxy
        proxy = stack.enter_context(proxy_class(server_url, FastClock()))
        yield stack.enter_context(PhoenixDriver(proxy, server_url))


def make_io(question, answer="Done."):
    return {"input.value": question, "output.value": answer}


def make_responses(*texts):
    fields = {"llm.input_messages.0.message.content": "Hello"}
    for index, text in enumerate(texts):
        prefix = f"llm.output_messages.{index}.message"
        fields |= {f"{prefix}.role": "assistant", f"{prefix}.content": text}
    return LLM | fields


def add_artifact_trace(service, question, *, session):
    """Add an MLflow trace whose spans are not in the database, and return its ID."""
    id = service.add_trace_summary(**{"mlflow.trace.session": session})
    span = {"span_id": make_span_id(1), "attributes": {"mlflow.spanInputs": json.dumps(question)}}
    path = f"/api/2.0/mlflow-artifacts/artifacts/{service.id}/traces/{id}/artifacts/traces.json"
    service.send_request("PUT", path, {"spans": [span]})
    return id.removeprefix("tr-")


def test_a_search_finds_every_match(fbr, service, server_name):
    if server_name == "mlflow-3.3":
        pytest.skip("it has no OTLP endpoint")
    choice = {"name": "gen_ai.choice", "attributes": encode_attributes({"message": "A voucher by event"})}
    traces = {
        "escaped": [make_io(json.dumps({"question": 'Größe "XL" 100% <a/b> it\'s'}))],
        "folded": [make_io("An o\ufb03ce \u212aITCHEN in İZMIR")],
        "long": [make_io("Hello", "Filler. " * 3000 + "Your PARCEL")],
        "child": [{"input.value": "Hello"}, make_responses("A voucher by child")],
        "streamed": [{"input.value": "Hello"}, make_responses("A vou", "cher in pieces")],
        "preamble": [make_io("Hello"), make_responses("A voucher that is not shown")],
        **{f"other {number}": [make_io(json.dumps({"question": "100 euros"}))] for number in range(10)},
    }
    spans = {name: make_chat_trace(number, *traces[name]) for number, name in enumerate(traces)}
    spans["event"] = make_chat_trace(20, {"input.value": "Hi"}, {"gen_ai.system": "x"}, events=[choice])
    send_traces(service, spans.values())
    names_by_id = {get_trace_id(trace): name for name, trace in spans.items()}
    for texts, expected in [
        (['größe "xl" 100%'], ["escaped"]),
        (["GRÖSSE", "<a/b> it's"], ["escaped"]),
        (["100%"], ["escaped"]),
        (["question"], []),
        (["x' OR name != '"], []),
        (["office kitchen"], ["folded"]),
        (["your parcel"], ["long"]),
        (["hello", "by child"], ["child"]),
        (["voucher"], ["event", "streamed", "child"]),
    ]:
        result = fbr("traces", "--format", "json", *(f"--search={text}" for text in texts))
        assert [names_by_id[row["trace"]] for row in result.json] == expected, texts
    read_count = int(re.search(r"runs read for --search: (\d+)", result.stderr)[1])
    assert read_count == (4 if server_name in NARROWING_SERVERS else len(spans))


def test_mlflow_searches_the_spans_in_artifacts(fbr, service, server_name):
    if not server_name.startswith("mlflow"):
        pytest.skip("only MLflow has artifacts")
    ids = [add_artifact_trace(service, text, session=text) for text in ("voucher", "parcel")]
    assert [row["trace"] for row in fbr("traces", "--format", "json", "--search", "VOUCHER").json] == ids[:1]
    assert {row["input"] for row in fbr("traces", "--format", "json", "--sessions").json} == {
        "voucher",
        "parcel",
    }


def test_sessions_are_read_in_batches_by_their_exact_ids(fbr, service, server_name):
    if server_name == "mlflow-3.3":
        pytest.skip("it has no OTLP endpoint")
    sessions = [id if server_name.startswith("mlflow") else f"{id}{service.id}" for id in SESSION_IDS]
    sessions += [f"chat-{number}-{service.id}" for number in range(14)]
    turns = [(session, turn) for turn in (1, 2) for session in sessions]
    send_traces(
        service,
        [
            make_chat_trace(number, make_io(f"{session} {turn}") | {"session.id": session})
            for number, (session, turn) in enumerate(turns)
        ],
    )
    service.server.requests.clear()
    rows = fbr("traces", "--format", "json").json
    # 3.8 stores an OTLP session ID as a JSON string, and an ID with quotes takes a search of its own.
    assert len(service.server.requests) <= 20 + (len(sessions) if server_name == "mlflow-3.8" else 0)
    assert [(row["input"], row["earlier_messages"][0]["content"]) for row in rows] == [
        (f"{session} 2", f"{session} 1") for session in reversed(sessions)
    ]
    assert all(len(row["earlier_messages"]) == 2 for row in rows)

    search_text = f"{sessions[3]} 1"
    sessions = [json.dumps(id, ensure_ascii=False) if server_name == "mlflow-3.8" else id for id in sessions]
    fbr("queue", "create", "q", "--sessions", "--assign", "qa-1")
    fbr.write_entries({"session": sessions[3], "reviewer": "qa-1"})
    fbr.apply_and_verify()
    rows = fbr("traces", "--format", "json", "--queue", "q").json
    assert [(row["session"], len(row["messages"]), len(row["feedback"])) for row in rows] == [
        (session, 4, int(session == sessions[3])) for session in reversed(sessions)
    ]
    assert not any(run["feedback"] for row in rows for run in row["session_runs"])
    for options in (["--negative"], ["--reviewed"], ["--search", search_text]):
        (row,) = fbr("traces", "--format", "json", "--sessions", *options).json
        assert (row["session"], len(row["messages"])) == (sessions[3], 4)


def test_a_sample_has_complete_runs_and_a_judge_selects_runs(fbr, service, server_name):
    if server_name not in ("mlflow", "phoenix", "phoenix-old"):
        pytest.skip("the other versions list runs and records in the same way")
    traces = [
        make_chat_trace(number, make_io(f"Q{number}") | {"session.id": f"s{number}{service.id}"})
        for number in range(4)
    ]
    send_traces(service, traces)
    rows = fbr("traces", "--format", "json").json
    assert fbr("traces", "--format", "json", "--sample", 4).json == rows
    for trace, score, label in zip(traces, (0.2, 0.8), ("bad", "good"), strict=False):
        if server_name == "mlflow":
            service.add_assessment(f"tr-{get_trace_id(trace)}", "quality", score, source_type="LLM_JUDGE")
        else:
            result = {"label": label, "score": score}
            service.add_annotation(
                {"trace": get_trace_id(trace)}, "quality", result=result, annotator_kind="LLM"
            )
    options = ("traces", "--format", "json", "--feedback", "quality<0.5", "--source")
    assert [[row["input"] for row in fbr(*options, source).json] for source in ("judge", "human")] == [
        ["Q0"],
        [],
    ]
