"""The content of the HTML report. The contract tests check it in a browser."""

import json
import re
from unittest import mock

import pytest

from reconciler.backends.uipath.backend import UiPathBackend
from reconciler.model.errors import ServiceError
from tests.helpers.cli_runner import Project
from tests.helpers.ratings import (
    RUBRIC,
    make_entry,
    make_rating,
    make_ratings,
    make_trace_url,
    write_traces_file,
)
from tests.helpers.reports import (
    assert_report_matches_commands,
    generate_report,
    get_report_records,
    make_copied_record,
    make_judge_record,
)
from tests.helpers.runs import add_run, expire_run
from tests.helpers.service_drivers import make_trace_id


def format_diff(drift):
    """Return the lines of `drift`, with each changed segment of a merged line as `[-old]` or `[+new]`."""
    return [
        line["sign"] + "   " + "".join(f"[{sign}{text}]" if sign else text for sign, text in line["segments"])
        for line in drift["diff"]
    ]


def test_each_drift_cause_has_its_own_label_and_diff(fbr, service, server):
    fbr.update_config(rubric=RUBRIC)
    entries = [service.make_address(index) | {"comment": "Old"} for index in range(7)]
    entries[6] |= {"sentiment": None, "name": "correctness", "value": 3}
    fbr.write_entries(*entries)
    fbr.apply_and_verify()
    ids = {record.address_index: id for id, record in service.get_records().items()}
    for index in (0, 2):
        service.edit_comment(ids[index], "Theirs")
    entries[1]["comment"] = entries[2]["comment"] = "New"
    entries[4]["agent_version"] = "2.0"
    server.add_row(**service.make_address(5), comment="Old", metadata=server.rows[ids[5]]["metadata"])
    fbr.update_config(rubric={"criteria": {"correctness": {"pass": [3]}}})
    fbr.write_entries(*entries[:3], *entries[4:])
    drifts = {record["trace"]: record["drift"] for record in get_report_records(fbr) if "drift" in record}
    assert [(drift["cause"], format_diff(drift)) for _, drift in sorted(drifts.items())] == [
        ("edited in the service", ["-   comment: Theirs", "+   comment: Old"]),
        ("entry changed", ["-   comment: Old", "+   comment: New"]),
        ("edited on both sides", ["-   comment: Theirs", "+   comment: New"]),
        ("no entry", []),
        ("to be replaced", ["-   agent_version: 1.2.0", "+   agent_version: 2.0"]),
        ("repeat", []),
        ("to be updated", ["-   value: 3 (negative)", "+   value: 3 (positive)"]),
    ]
    assert "the rubric now makes this value positive" in drifts[make_trace_id(6)]["advice"]


def test_archived_entries_are_counted_and_filtered(local_project):
    local_project.write_entries(make_entry(1), make_entry(2))
    local_project.apply_and_verify()
    local_project.write_entries(make_entry(1))
    local_project.write_entries(
        make_entry(2), make_entry(3), make_entry(4, "positive"), name="archive/main/a.yaml"
    )
    assert local_project("report").stdout == "Wrote 2 records and 2 archived entries to report.html.\n"
    assert sorted(record["standing"] for record in get_report_records(local_project, "--negative")) == [
        "archived",
        "drifted",
        "managed",
    ]
    assert len(get_report_records(local_project, "--before", "2999-01-01")) == 2
    assert get_report_records(local_project, "--unmanaged") == []


def test_the_report_lists_every_filter(local_project):
    options = [
        "--negative",
        "--managed",
        "--overridden",
        "--trace-id",
        make_trace_id(1),
        "--agent-version",
        "<2>",
    ]
    options += ["--name", "b", "--name", "a", "--after", "2026-01-31T12:00+01:00", "--before", "2026-03-01"]
    assert re.findall(
        "<bdi>(.*?)</bdi>", generate_report(local_project, *options).partition("</header>")[0]
    ) == [
        "only negative",
        "only this project&#39;s records",
        f"trace {make_trace_id(1)}",
        "agent version &lt;2&gt;",
        "criterion a or b",
        "created from 2026-01-31 11:00 UTC",
        "created before 2026-03-01 00:00 UTC",
        "with overridden records",
    ]


def test_a_filtered_report_contains_no_data_from_other_traces(local_project):
    write_traces_file(local_project, {"agent_version": "2"}, {})
    local_project.write_entries(*make_ratings({"a": [1, 1], "b": [2, 2]}))
    local_project.apply_and_verify()
    assert "Disagreements on <bdi>correctness</bdi> (2)" in generate_report(local_project)
    filtered = generate_report(local_project, "--trace-id", make_trace_id(0))
    assert (f'href="{make_trace_url(0)}"' in filtered, make_trace_id(1) in filtered) == (True, False)
    assert {
        record["agent_version"]
        for record in get_report_records(local_project, "--trace-id", make_trace_id(0))
    } == {"2"}


def test_values_are_embedded_as_display_strings(local_project):
    metadata = {"order": {"id": 1799082286935429985, "lines": [r"C:\logs", ""]}, "seen": False}
    local_project.write_entries(make_rating(1, 0, metadata=metadata, expected=[]))
    local_project.apply_and_verify()
    (record,) = get_report_records(local_project)
    assert (record["value"], record["expected"]) == ("0", ["[]"])
    assert sorted(record["metadata"]) == [
        "order.id: 1799082286935429985",
        r"order.lines.0: C:\logs",
        'order.lines.1: ""',
        "seen: false",
    ]


@pytest.mark.parametrize(
    ("text", "old", "new", "expected_change"),
    [
        ("The total is wrong, and the tax is missing too.", "tax", "fee", "the [-fee][+tax] is"),
        ("Filler text. " * 250 + "One word. " + "More text. " * 50, "One", "Two", ". [-Two][+One] word"),
        ("First line.\nThe second line says that the tax is missing.", "tax", "fee", "the [-fee][+tax] is"),
        (
            "パスワードを変更する手順の説明が間違っていて、確認の画面も表示されない。",
            "変更",
            "削除",
            "を[-削除][+変更]する",
        ),
    ],
    ids=["sentence", "long", "multiline", "japanese"],
)
def test_only_the_changed_word_of_a_comment_is_marked(fbr, service, text, old, new, expected_change):
    fbr.write_entries(service.make_address(1) | {"comment": text})
    fbr.apply_and_verify()
    service.edit_comment(*service.get_records(), text.replace(old, new))
    (record,) = get_report_records(fbr)
    diff = "\n".join(format_diff(record["drift"]))
    assert (expected_change in diff, diff.count("[")) == (True, 2)


def test_a_project_with_only_unapplied_entries_has_a_report(local_project):
    local_project.write_entries(
        make_entry(1), make_entry(2, "positive"), make_entry(3, None, draft=True, comment="?")
    )
    assert local_project("report").stdout == "Wrote 0 records and 2 entries with no record to report.html.\n"
    report = assert_report_matches_commands(local_project)
    assert (report["standings"], report["drafts"]) == ({"not applied": 2}, 1)
    assert "1</b> draft, not counted" in local_project.read_file("report.html")


def test_an_entry_without_a_record_states_the_reason(fbr, service, server):
    entries = [add_run(fbr, service, number) for number in range(4)]
    fbr.write_entries(*entries[:3])
    fbr.apply_and_verify()
    fbr.commit_changes(hours_ago=48)
    del server.rows[next(id for id, record in service.get_records().items() if record.address_index == 1)]
    expire_run(fbr, service, 2)
    fbr.write_entries(*entries)

    def get_standings(*options):
        return [
            record["standing"]
            for record in sorted(get_report_records(fbr, *options), key=lambda record: record["trace"])
        ]

    assert get_standings() == ["managed", "deleted in the service", "expired", "not applied"]
    fbr.delete_journal()
    assert get_standings() == ["managed", "no record", "expired", "not applied"]
    service.edit_comment(*service.get_records(), "Theirs")
    server.edit_row(*service.get_records(), isPositive=True)
    assert get_standings("--negative") == ["no record", "expired", "not applied"]


def test_an_entry_without_a_record_is_filtered_by_the_time_of_its_trace(local_project):
    times = ["2026-01-01T00:00:00Z", "2026-02-01T00:00:00Z", "2026-03-01T00:00:00Z", None]
    local_project.write_entries(*(make_entry(number, trace_time=time) for number, time in enumerate(times)))
    records = get_report_records(local_project, "--after", "2026-02-01", "--before", "2026-03-01")
    assert [record["trace"] for record in records] == [make_trace_id(1)]


def test_the_version_filter_reports_the_items_whose_version_is_unknown(local_project):
    local_project.write_entries(
        make_entry(1, agent_version="1"), make_entry(2, agent_version="2"), make_entry(3)
    )
    result = local_project("report", "--agent-version", "1", "--format", "json")
    by_name = result.json["statistics"]["reviewers"][0]
    assert (by_name["total"]["count"], by_name["unfiltered"]) == (1, 1)
    assert "agent version is unknown: 1" in result.stderr


def test_several_targets_are_listed_apart_and_counted_as_in_stats(fbr, service):
    fbr.update_config({"main": service.target, "lab": {"backend": "local", "path": "lab"}}, rubric=RUBRIC)
    write_traces_file(fbr, {"agent_version": "2"}, {}, target="lab")
    fbr.write_entries(service.make_address(7))
    fbr.write_entries(*make_ratings({"qa-1": [1, 5], "qa-2": [2, 5]}), name="lab/a.yaml")
    fbr.apply_and_verify()
    service.add_unmanaged_record(7, "From a user")
    assert assert_report_matches_commands(fbr)["records"] == 6
    assert sorted(record["target"] for record in get_report_records(fbr)) == ["lab"] * 4 + ["main"] * 2


def test_outcomes_are_labeled_and_negative_omits_overruled_verdicts(local_project):
    local_project.update_config(rubric={"criteria": {"tone": {"values": [1, 2], "not_applicable": ["N/A"]}}})
    local_project.write_entries(
        make_entry(1, reviewer="qa-1", comment="a"),
        make_entry(1, "positive", reviewer="qa-2", comment="b"),
        make_entry(2, reviewer="qa-1", comment="c"),
        make_entry(2, "positive", reviewer="qa-2", final=True, comment="d"),
        make_rating(3, "N/A", "tone", comment="e"),
    )
    local_project.apply_and_verify()
    assert {record["comment"]: record["labels"] for record in get_report_records(local_project)} == {
        "a": ["disputed"],
        "b": ["disputed"],
        "c": ["overruled"],
        "d": ["final"],
        "e": ["not applicable"],
    }
    assert [record["comment"] for record in get_report_records(local_project, "--negative")] == ["a"]
    assert "select by verdict" in local_project.read_file("report.html")


def test_judges_and_end_users_have_their_own_figures_and_stay_anonymous(local_project):
    local_project.update_config(rubric={"criteria": {"judge": {"values": ["ok", "bad"], "pass": ["ok"]}}})
    rows = [
        {
            "time": f"2026-01-{1 + 7 * number:02}T00:00:00Z",
            "agent_version": f"1.{number % 2}",
            "feedback": [
                make_judge_record(number, "ok" if number else "bad"),
                make_copied_record(number, sentiment="positive", reviewer="user@example.com"),
                make_copied_record(number, "other", sentiment="positive", owner="other-team"),
            ],
        }
        for number in range(4)
    ]
    write_traces_file(local_project, *rows)
    local_project.write_entries(*(make_entry(number, reviewer="qa-1") for number in range(3)))
    report = assert_report_matches_commands(local_project)
    totals = {source: groupings[0]["total"] for source, groupings in report["statistics"].items()}
    assert {source: (total["negative"], total["count"]) for source, total in totals.items()} == {
        "reviewers": (3, 3),
        "others": (0, 4),
        "judges": (1, 4),
    }
    assert len(report["judge_agreements"][0]["criteria"][0]["disagreements"]) == 2
    assert "example.com" not in local_project.read_file("report.html")
    assert "example.com" not in str(report)


@pytest.mark.parametrize("backend", ["local", "uipath", "google"])
def test_conversations_are_embedded_once_and_only_with_context(request, tmp_path, backend):
    service = request.getfixturevalue(backend)
    fbr = Project.from_service(service, tmp_path / "project")
    addresses = [add_run(fbr, service, number) for number in range(3)]
    fbr.write_entries(
        *(address | {"reviewer": name} for address in addresses[:2] for name in ("qa-1", "qa-2"))
    )
    fbr.apply_and_verify()
    assert re.findall(r"(?:Question|Answer) \d", generate_report(fbr)) == []
    assert sorted(re.findall(r"(?:Question|Answer) \d", generate_report(fbr, "--context"))) == [
        *("Answer 0", "Answer 1", "Question 0", "Question 1")
    ]


def test_context_has_the_earlier_turns_of_a_session_once_and_no_later_ones(local_project):
    messages = [
        {"role": role, "content": f"{role} text {number}"}
        for number in range(4)
        for role in ("user", "assistant")
    ]
    rows = [
        {"session": "s1", "time": f"2026-01-01T00:0{number}:00Z", "messages": messages[: 2 * number + 2]}
        for number in range(4)
    ]
    write_traces_file(local_project, *rows)
    local_project.write_entries(make_entry(1), make_entry(2))
    texts = re.findall(r"\w+ text \d", generate_report(local_project, "--context"))
    assert sorted(texts) == sorted(message["content"] for message in messages[:6])


def test_a_span_verdict_gets_the_conversation_of_its_span(local_project):
    root = {"traceId": make_trace_id(1), "spanId": "a" * 16, "name": "request"}
    child = root | {"spanId": "b" * 16, "parentSpanId": root["spanId"], "name": "rewrite"}
    spans = [
        span
        | {
            "attributes": [
                {"key": f"{key}.value", "value": {"stringValue": f"{span['name']} {key}"}}
                for key in ("input", "output")
            ]
        }
        for span in (root, child)
    ]
    local_project.write_file(
        "traces.jsonl", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})
    )
    local_project.update_target(traces="traces.jsonl")
    local_project.write_entries(make_entry(1, span=child["spanId"]))
    assert re.findall(r"(?:request|rewrite) \w+put", generate_report(local_project, "--context")) == [
        "rewrite input",
        "rewrite output",
    ]


def test_traces_are_not_read_if_the_entries_state_their_time_and_version(fbr, service, server):
    fields = {"trace_time": "2026-01-05T10:00:00Z", "agent_version": "1.2.0"}
    fbr.write_entries(*(service.make_address(number) | fields for number in range(5)))
    fbr.apply_and_verify()
    with mock.patch.object(UiPathBackend, "get_runs_by_id", side_effect=AssertionError):
        assert {record["week"] for record in get_report_records(fbr)} == {"2026-W02"}


def test_charts_that_need_unread_traces_are_omitted_with_a_notice(fbr, service, monkeypatch):
    for number in range(3):
        add_run(fbr, service, number)
        service.add_unmanaged_record(number)
    fbr.write_entries(service.make_address(0))

    def get_week_sources(result):
        statistics = result.json["statistics"]
        return [source for source in statistics if "week" in [item["by"] for item in statistics[source]]]

    assert get_week_sources(fbr("report", "--format", "json")) == ["reviewers", "others"]
    monkeypatch.setattr("reconciler.analytics.report_sources.MAX_OPTIONAL_LOOKUPS", 1)
    result = fbr("report", "--format", "json")
    assert (get_week_sources(result), "the 2 traces" in result.stderr) == (["reviewers"], True)

    with mock.patch.object(UiPathBackend, "get_runs_by_id", side_effect=ServiceError("no permission")):
        assert get_week_sources(fbr("report", "--format", "json")) == []
        assert "the traces cannot be read" in fbr.read_file("report.html")
        assert "no permission" in fbr("report", "--context", exit_code=1).stderr
