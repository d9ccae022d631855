"""On every back end, the report's figures are those of `stats` and `agreement`."""

import re

from tests.helpers.cli_runner import Project
from tests.helpers.ratings import RUBRIC
from tests.helpers.reports import assert_report_matches_commands, get_report_records


def add_judge_record(service, number, *, passes):
    """Add a verdict of the judge `correctness`. Return False if the back end has no judges."""
    backend, score = service.target["backend"], 5 if passes else 1
    if backend == "phoenix":
        address = service.make_address(number)
        service.add_annotation(address, "correctness", result={"score": score}, annotator_kind="LLM")
    elif backend == "mlflow":
        from mlflow.entities import AssessmentSource  # only the contract environment has `mlflow`

        source = AssessmentSource("LLM_JUDGE", "model")
        service.add_unmanaged_record(number, name="correctness", value=score, source=source)
    return backend in ("mlflow", "phoenix")


def test_figures_equal_those_of_stats_and_agreement(fbr, service):
    fbr.update_config(rubric=RUBRIC)
    entries = []
    for number in range(6):
        address = service.make_address(number)
        run_fields = {"metadata": {"agent_version": f"1.{9 + number % 2}"}} if number < 4 else {}
        run_fields |= {"trace_time": "2026-01-05T10:00:00Z"} if number < 2 else {}
        for reviewer, value in (("qa-1", 1 + number % 5), ("qa-2", 5 - number % 3)):
            identity = address | {"reviewer": reviewer}
            verdict = {"sentiment": "positive"} if value > 3 else {"categories": ["Output"]}
            entries.append(identity | verdict | run_fields)
            entries.append(identity | {"sentiment": None, "name": "correctness", "value": value})
    entries.insert(0, service.make_address(0) | {"reviewer": "qa-1", "final": True})
    fbr.write_entries(*entries[:-4])
    fbr.apply_and_verify()
    fbr.write_entries(*entries[:-2])
    fbr.write_entries(*entries[-2:], name="archive/main/a.yaml")
    for number in (1, 1, 5, 7):
        service.add_unmanaged_record(number, "From a user")
    for number in range(4):
        has_judge = add_judge_record(service, number, passes=number > 1)

    report = assert_report_matches_commands(fbr)
    assert report["standings"] == {
        "managed": 21,
        "unmanaged": 4 + 4 * has_judge,
        "not applied": 2,
        "archived": 2,
    }
    assert [item["by"] for item in report["statistics"]["reviewers"]] == [
        *("name", "category", "agent_version", "reviewer", "week")
    ]
    assert list(report["statistics"]) == ["reviewers", "others", *["judges"] * has_judge]
    assert [item["against"] for item in report["judge_agreements"]] == ["correctness"] * has_judge
    assert assert_report_matches_commands(fbr, "--agent-version", "1.10")["standings"]["managed"] == 8


def test_an_entry_whose_record_was_deleted_is_listed_as_such(fbr, service):
    entry = service.make_address(1)
    fbr.write_entries(entry)
    fbr.apply_and_verify()
    other_checkout = Project.from_service(service, fbr.root.with_name("other"))
    other_checkout.write_entries()
    other_checkout("apply", "--yes", "--force")
    fbr.write_entries(entry, service.make_address(2))
    assert [record["standing"] for record in get_report_records(fbr)] == [
        "not applied",
        "deleted in the service",
    ]


def test_a_session_has_its_turns_its_own_figures_and_its_conversation(fbr, sessions):
    (session, traces), (_, other_traces) = sessions.add_session(), sessions.add_session()
    entries = [{"session": session, "comment": "Whole"}, {"trace": traces[1], "comment": "Second"}]
    fbr.write_entries(*entries)
    fbr.apply_and_verify()
    fbr.write_entries(*entries, {"trace": traces[0], "comment": "First"}, {"trace": other_traces[0]})
    by_name = assert_report_matches_commands(fbr)["statistics"]["reviewers"][0]
    assert [(total["whole_session"], total["count"]) for total in by_name["totals"]] == [
        (False, 3),
        (True, 1),
    ]
    assert re.findall(r'"text":"([qa]\d)"', fbr.read_file("report.html")) == []

    records = get_report_records(fbr, "--session", session, "--context")
    assert {record["comment"]: (record["session"], record.get("turn_index")) for record in records} == {
        "First": (session, 0),
        "Second": (session, 1),
        "Whole": (session, None),
    }
    assert all("conversation" in record for record in records)
    assert sorted(re.findall(r'"text":"([qa]\d)"', fbr.read_file("report.html"))) == ["a1", "a2", "q1", "q2"]
