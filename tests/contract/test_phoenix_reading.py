"""How fbr's annotations are stored in a real Phoenix server, and how fbr reads annotations and traces."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from tests.fakes.server import FakeResponse
from tests.helpers.cli_runner import Project
from tests.helpers.phoenix_driver import (
    PhoenixDriver,
    generate_address,
    get_root_span_id,
    make_span,
    make_trace_spans,
)
from tests.helpers.run_filters import assert_commands_select_traces
from tests.helpers.service_drivers import read_format_fixture
from tests.helpers.tui_driver import run_review


@pytest.fixture
def service(phoenix):
    return phoenix


def list_records_by_id(fbr, *options):
    return {record["id"]: record for record in fbr("list", "--all", "--format", "json", *options).json}


def list_traces_by_id(fbr, *options):
    return {row["trace"]: row for row in fbr("traces", "--format", "json", *options).json}


def get_displayed_fields(row):
    return row["name"], row["result"]["label"], row["result"]["score"]


def test_each_verdict_is_stored_under_its_criterion_name(fbr, service):
    address = service.make_address(1)
    verdicts = {
        ("user_feedback", "negative", 0): {"sentiment": "negative"},
        ("tone", "positive", 1): {"name": "tone", "sentiment": "positive"},
        ("correctness", None, 2): {"name": "correctness", "value": 2},
        ("contains_pii", "true", 1): {"name": "contains_pii", "value": True},
        ("mood", "positive", None): {"name": "mood", "value": "positive"},
        ("grade", "good", 0.8): {"name": "grade", "value": "good", "metadata": {"phoenix_score": 0.8}},
        ("count", None, 3): {"name": "count", "value": 3, "metadata": {"phoenix_score": 4}},
        ("huge", str(10**400), None): {"name": "huge", "value": 10**400},
        ("expected_response", "45 euros", None): {"expected": "45 euros"},
        ("total", '{"euros":45}', 1): {
            "name": "total",
            "expected": {"euros": 45},
            "metadata": {"phoenix_score": 1},
        },
    }
    fbr.write_entries(
        *({"trace": address["trace"], "sentiment": None} | verdict for verdict in verdicts.values())
    )
    fbr.apply_and_verify()
    rows = service.get_annotations().values()
    assert set(map(get_displayed_fields, rows)) == verdicts.keys()
    assert {(row["trace_id"], row["annotator_kind"]) for row in rows} == {(address["trace"], "HUMAN")}


def test_phoenix_format_fixtures_plan_no_changes(fbr, service):
    address = service.make_address(1)
    placeholders = {"TRACE": address["trace"], "SPAN": address["span"], "PROJECT": service.id}
    rows, entries = read_format_fixture("phoenix.json", 2), read_format_fixture("phoenix.yaml", 2)
    for name, text in placeholders.items():
        rows, entries = rows.replace(name, text), entries.replace(name, text)
    service.client.send_request("POST", "/v1/span_annotations", {"data": json.loads(rows)}, sync=True)
    fbr.write_file("feedback/a.yaml", entries)
    fbr("plan", "--exit-code")
    fbr.write_entries()
    assert fbr.get_planned_actions() == [("delete", True)] * len(json.loads(rows))


def test_unmanaged_annotations_are_listed_and_imported_unchanged(fbr, service):
    address = service.make_address(1)
    sentiment_id = service.add_annotation(address, result={"label": "positive", "score": 1})
    grade_id = service.add_annotation(address, "grade", result={"label": "good", "score": 0.8})
    stars_id = service.add_annotation({"trace": address["trace"]}, "stars", result={"label": "4", "score": 4})
    mood_id = service.add_annotation(address, "mood", result={"label": "negative", "score": 0})
    judge_id = service.add_annotation(
        address, "toxic", result={"label": "false", "score": 0}, annotator_kind="LLM"
    )
    empty_id = service.add_annotation(address, "empty", result={"explanation": "Only words"})
    service.client.send_request(
        "POST", "/v1/span_notes", {"data": {"span_id": address["span"], "note": "A note"}}
    )
    records = list_records_by_id(fbr)
    fields = ("name", "value", "sentiment", "source_type")
    assert [
        [records[id][name] for name in fields]
        for id in (sentiment_id, grade_id, stars_id, mood_id, judge_id, empty_id)
    ] == [
        [None, None, "positive", "human"],
        ["grade", "good", "", "human"],
        ["stars", 4, "", "human"],
        ["mood", "negative", "", "human"],
        ["toxic", False, "", "judge"],
        ["empty", None, "", "human"],
    ]

    before = {id: get_displayed_fields(row) for id, row in service.get_annotations().items()}
    result = fbr("import", exit_code=None)
    assert "Imported 4 records" in result.stdout
    assert "it has no label and no score" in result.text
    fbr.apply_and_verify()
    assert {id: get_displayed_fields(row) for id, row in service.get_annotations().items()} == before
    assert list_records_by_id(fbr, "--managed").keys() == {sentiment_id, grade_id, stars_id, mood_id}


@pytest.mark.parametrize(
    ("verdict", "edit", "expected_yaml"),
    [
        ({}, {"label": "positive", "score": 1}, "sentiment: positive"),
        ({"name": "tone"}, {"label": "positive", "score": 0.5}, "phoenix_score: 0.5"),
        ({"sentiment": None, "name": "size", "value": 2**53 + 1}, {"score": 4}, "value: 4"),
        ({"sentiment": None, "expected": [1]}, {"label": "A list"}, "expected: A list"),
    ],
)
def test_remote_edit_of_the_label_or_score_is_pulled(fbr, service, verdict, edit, expected_yaml):
    fbr.write_entries(service.make_address(1) | verdict)
    fbr.apply_and_verify()
    service.patch_annotation(service.get_single_annotation()["id"], **edit)
    edited = get_displayed_fields(service.get_single_annotation())
    assert fbr.get_planned_actions() == [("update", True)]
    fbr("pull")
    assert expected_yaml in fbr.read_file().replace('"', "")
    fbr.apply_and_verify()
    assert get_displayed_fields(service.get_single_annotation()) == edited


def test_reserved_name_note_is_rejected_by_plan(fbr, service):
    fbr.write_entries(service.make_address(1) | {"name": "note"})
    assert "reserves the name `note`" in fbr("plan", exit_code=1).stdout


def test_project_is_resolved_by_id_or_by_a_name_with_special_characters(server, phoenix_url, tmp_path):
    with PhoenixDriver(server, phoenix_url, name=f'a/b?c#"}} {generate_address()["span"]}') as service:
        fbr = Project.from_service(service, tmp_path / "odd", owner="Qualité & Co, with a long name")
        fbr.write_entries(service.make_address(1) | {"span": "agent"})
        fbr.apply_and_verify()
        fbr.update_target(project=service.id)
        fbr("plan", "--exit-code")
        fbr.write_entries()
        assert fbr.get_planned_actions() == [("delete", True)]
        fbr.update_target(project="nowhere")
        assert "has no project `nowhere`" in fbr("plan", exit_code=1).text


def test_empty_plan_requests_only_managed_records(fbr, service, server):
    addresses = service.make_addresses(range(5))
    fbr.write_entries(*addresses, *({"trace": address["trace"]} for address in addresses))
    fbr.apply_and_verify()
    server.requests.clear()
    fbr("plan", "--exit-code")
    assert len(server.requests) == 4  # the project, and one for each of spans, traces and sessions


@pytest.mark.parametrize("pattern", ["POST /graphql", "GET .*span_annotations", "GET .*/traces"])
def test_malformed_response_is_an_error_and_not_an_empty_list(fbr, service, server, pattern):
    fbr.write_entries(service.make_address(1))
    server.inject_fault(FakeResponse(200, {"data": [{"unknown": 1}]}), pattern)
    assert "the service's response is not" in fbr("apply", exit_code=1).text
    assert server.write_count == 0


def add_runs(service):
    """Add three runs and return their addresses, oldest first: tagged, failed, and without a root span."""
    start = datetime.now(UTC) - timedelta(days=3)
    tagged, failed, running = generate_address(), generate_address(), generate_address()
    tags = {"metadata": '{"agent_version": "v2", "tier": 1}', "tag.tags": ["beta"], "session.id": "it's-1"}
    messages = {
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": "What is my total?",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": "It is 40 euros.",
    }
    tool = {"tool.name": "get_total", "input.value": '{"order": 7}', "output.value": "40"}
    exception_event = {
        "name": "exception",
        "timestamp": start.isoformat(),
        "attributes": {"exception.message": "Boom"},
    }
    agent_child_fields = {"parent": tagged["span"], "start": start}
    service.add_spans(
        [
            *make_trace_spans(tagged, start=start, root_attributes=tags),
            make_span(
                tagged["trace"],
                generate_address()["span"],
                kind="TOOL",
                attributes=tool,
                **agent_child_fields,
            ),
            make_span(
                tagged["trace"],
                generate_address()["span"],
                kind="LLM",
                attributes=messages,
                **agent_child_fields,
            ),
            *make_trace_spans(
                failed,
                start=start + timedelta(days=1),
                root_attributes={"metadata.version": "v1"},
                status_code="ERROR",
                events=[exception_event],
            ),
            make_span(
                running["trace"],
                running["span"],
                parent=get_root_span_id(running),
            ),
        ]
    )
    return tagged, failed, running


def test_traces_are_listed_as_conversations_and_filterable(fbr, service):
    tagged, failed, running = (address["trace"] for address in add_runs(service))
    rows = list_traces_by_id(fbr)
    assert [(id, row["status"]) for id, row in rows.items()] == [
        (running, "running"),
        (failed, "error"),
        (tagged, "ok"),
    ]
    row = rows[tagged]
    assert (row["input"], row["output"]) == ("What is my total?", "It is 40 euros.")
    assert (row["agent_version"], row["tags"]) == ("v2", {"agent_version": "v2", "tier": "1", "beta": "true"})
    assert "get_total" in json.dumps(row["messages"])
    assert "Boom" in rows[failed]["error"]

    two_and_a_half_days_ago = (datetime.now(UTC) - timedelta(hours=60)).isoformat()
    service.add_annotation({"trace": failed})
    session_record_id = service.add_annotation({"trace": tagged}, "stars", result={"score": 5})
    for options, expected in (
        (["--errored"], [failed]),
        (["--negative"], [failed]),
        (["--agent-version", "v1"], [failed]),
        (["--tag", "tier=1"], [tagged]),
        (["--session", "it's-1"], [tagged]),
        (["--before", two_and_a_half_days_ago], [tagged]),
        (["--after", two_and_a_half_days_ago], [running, failed]),
        (["--limit", "1"], [running]),
        (["--limit", "1", "--tag", "beta=true"], [tagged]),
    ):
        assert list(list_traces_by_id(fbr, *options)) == expected, options
    assert list(list_records_by_id(fbr, "--session", "it's-1")) == [session_record_id]


def test_reviewed_traces_are_applied_and_stay_exported_after_deletion(fbr, service):
    address = service.make_address(1)

    @run_review(fbr)
    async def _(tui):
        await tui.wait_for_text("It is 40 euros.")
        await tui.press_keys("n")

    fbr("add", "--trace-id", list_traces_by_id(fbr)[address["trace"]]["url"], "--expected", "45 euros")
    fbr.apply_and_verify()
    assert {get_displayed_fields(row)[:2] for row in service.get_annotations().values()} == {
        ("user_feedback", "negative"),
        ("expected_response", "45 euros"),
    }
    fbr("export", "-o", "set.jsonl")
    row = json.loads(fbr.read_file("set.jsonl"))
    assert row["inputs"] == {"input": "What is my total?"}
    assert row["expectations"] == {"expected_response": "45 euros"}

    service.client.send_request("DELETE", f"/v1/traces/{address['trace']}")
    assert fbr.get_plan("--exit-code")["summary"]["expired"] == 2
    fbr("export", "-o", "set.jsonl")
    assert json.loads(fbr.read_file("set.jsonl"))["messages"] == row["messages"]


def test_web_ui_url_resolves_to_its_trace(fbr, service, server):
    address = service.make_address(1)
    url = f"{server.origin}/projects/{service.id}/spans/{address['trace']}?selectedSpanNodeId=U3Bhbjox"
    assert address["span"] in fbr("spans", url).stdout


def test_unreadable_traces_block_their_entries_with_a_reason(fbr, service, server):
    fbr.write_entries(service.make_address(1))
    server.inject_fault(400, r"GET .*/traces\?(?!.*annotations)")
    assert "its trace cannot be read" in fbr("plan", exit_code=1).stdout


def test_statistics_use_agent_versions_and_judge_verdicts_from_phoenix(fbr, service):
    tagged, failed, _ = add_runs(service)
    for address, label in ((tagged, "true"), (failed, "false")):
        result = {"label": label, "score": int(label == "true")}
        service.add_annotation({"trace": address["trace"]}, "correct", result=result, annotator_kind="LLM")
    verdict = {"name": "correct", "reviewer": "qa-1"}
    fbr.write_entries(
        verdict | {"trace": tagged["trace"], "value": True, "sentiment": "positive"},
        verdict | {"trace": failed["trace"], "value": False},
    )
    assert {"v1", "v2"} <= set(fbr("stats", "--by", "agent_version").stdout.split())
    (criterion,) = fbr("agreement", "--against", "correct", "--format", "json").json["criteria"]
    assert [(pair["items"], pair["kappa"]) for pair in criterion["pairs"]] == [(2, 1)]


def test_every_command_selects_the_same_version_and_session(fbr, service):
    on_root, on_child, other = addresses = [generate_address() for _ in range(3)]
    session = f"session-{on_root['span']}"
    root_span, child_span = make_trace_spans(on_child, root_attributes={"metadata.version": "v1"})
    child_span["attributes"]["session.id"] = session
    service.add_spans(
        [
            *make_trace_spans(on_root, root_attributes={"session.id": session, "metadata.version": "v2"}),
            root_span,
            child_span,
            *make_trace_spans(other),
        ]
    )
    fbr.write_entries(*addresses)
    fbr.apply_and_verify()
    assert_commands_select_traces(fbr, ["--session", session], [on_root["trace"], on_child["trace"]])
    assert_commands_select_traces(fbr, ["--agent-version", "v2"], [on_root["trace"]])
    for address in addresses:
        service.add_annotation(address)
    assert "Imported 1 record" in fbr("import", "--agent-version", "v1").stdout


def test_nul_in_any_field_is_blocked_by_the_plan_on_creates_and_updates(fbr, service, server):
    address = service.make_address(1)
    fbr.write_entries(address | {"comment": "Literal \\u0000"})
    fbr.apply_and_verify()
    server.requests.clear()
    for fields in (
        {"comment": "a\0b"},
        {"categories": ["a\0b"]},
        {"expected": {"list": ["a\0b"]}},
        {"metadata": {"a\0b": 1}},
        {"value": "a\0b", "name": "tone"},
        {"name": "a\0b"},
        {"reviewer": "a\0b"},
        {"key": "a\0b"},
    ):
        for entries in ([address | fields], [address, address | {"key": "new"} | fields]):
            fbr.write_entries(*entries)
            assert f"`{next(iter(fields))}` contains a NUL" in fbr("plan", exit_code=1).stdout
        fbr.write_entries(address | fields)
        fbr("apply", "--yes", exit_code=1)
    assert server.write_count == 0


def test_show_distinguishes_an_unknown_id_from_a_failed_query(fbr, service, server):
    deleted_id = service.add_unmanaged_record(1)
    service.delete_annotation(deleted_id)
    assert "rejected a query" not in fbr("show", deleted_id, exit_code=1).text
    id = service.add_unmanaged_record(1)
    failure = FakeResponse(200, {"errors": [{"message": "an unexpected error occurred"}]})
    server.requests.clear()
    server.inject_fault(failure, "POST /graphql", times=math.inf, skip=1)
    assert "rejected a query" in fbr("show", id, exit_code=1).text
    assert "getProjectByName" in server.requests[0].json["query"]  # the only query that succeeded
