"""Verdicts on a whole session, on every back end that stores them."""

import json
import secrets

import pytest

from tests.helpers.cli_runner import Project

ID_FORMATS = ["{}", "org/a b/{}?x=1&y=%41#z", 'it\'s "{}" `%_\\ größe 会话', '["trip-{}","ep 2"]']


def list_records(fbr, *options):
    return fbr("list", "--all", "--format", "json", *options).json


def list_comments(fbr, *options):
    return sorted(record["comment"] for record in list_records(fbr, *options))


def export_rows(fbr, *options):
    fbr("export", "-o", "set.jsonl", *options)
    return [json.loads(line) for line in fbr.read_file("set.jsonl").splitlines()]


@pytest.mark.parametrize("id_format", ID_FORMATS)
def test_a_record_is_created_updated_in_place_and_deleted(fbr, sessions, id_format):
    session, _ = sessions.add_session(id_format)
    sessions.add_turn(f"{session}0", 1)
    fbr("add", "--session", session, "--negative", "--comment", "It loops.", "--file", "feedback/a.yaml")
    fbr.apply_and_verify()
    ((id, record),) = sessions.get_records().items()
    assert (record.session, record.comment) == (session, "It loops.")
    shown = fbr("show", id, "--format", "json").json
    assert (shown["session"], shown.get("trace"), shown["standing"]) == (session, None, "managed")
    assert (list_comments(fbr, "--session", session), list_comments(fbr, "--session", f"{session}0")) == (
        ["It loops."],
        [],
    )

    fbr.write_entries({"session": session, "comment": "It forgets."})
    assert fbr.get_planned_actions() == [("update", False)]
    fbr.apply_and_verify()
    assert {id: record.comment for id, record in sessions.get_records().items()} == {id: "It forgets."}

    fbr.write_entries()
    fbr.delete_journal()
    assert fbr.get_planned_actions() == [("delete", True)]
    fbr.apply_and_verify("--yes", "--force")
    assert sessions.get_records() == {}


def test_many_records_are_written_and_deleted_together(fbr, sessions):
    ids = [sessions.add_session()[0] for _ in range(2)]
    fbr.write_entries(*({"session": id, "reviewer": f"qa-{number}"} for id in ids for number in range(4)))
    fbr.apply_and_verify()
    assert len(sessions.get_records()) == 8
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert sessions.get_records() == {}


def test_a_session_and_a_trace_with_the_same_id_have_separate_records(fbr, sessions):
    id = secrets.token_hex(16)
    sessions.add_turn(id, 1, trace=id)
    sessions.add_record(id, "Same.")
    fbr.write_entries({"trace": id, "comment": "Same."}, {"session": id, "comment": "Session."})
    fbr.apply_and_verify()
    assert (
        list_comments(fbr, "--trace-id", id, "--managed") == list_comments(fbr, "--trace-id", id) == ["Same."]
    )
    assert sessions.get_comments() == ["Same.", "Session."]
    assert [(row.get("trace_id"), len(row["feedback"])) for row in export_rows(fbr)] == [(id, 1), (None, 1)]


def test_a_copied_marker_and_another_owners_record_are_not_modified(fbr, service, sessions, tmp_path):
    (session, _), (other_session, _) = sessions.add_session(), sessions.add_session()
    fbr.write_entries({"session": session, "comment": "Ours."})
    fbr.apply_and_verify()
    (record,) = sessions.get_records().values()
    sessions.add_record(other_session, "A copy.", record.metadata)
    other_team = Project.from_service(service, tmp_path / "other", owner="support")
    for path in fbr.root.glob("traces.jsonl"):
        other_team.write_file(path.name, path.read_bytes())
    other_team.write_entries({"session": session, "comment": "Theirs."})
    other_team.apply_and_verify()

    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert sessions.get_comments() == ["A copy.", "Theirs."]


def test_a_traces_marker_on_a_session_with_the_same_id_is_a_copy(fbr, sessions):
    id = secrets.token_hex(16)
    sessions.add_turn(id, 1)
    fbr.write_entries({"session": id})
    fbr.apply_and_verify()
    (record,) = sessions.get_records().values()
    marker = record.metadata["_fbr"]
    marker = json.loads(marker) if isinstance(marker, str) else marker  # MLflow stores only strings
    marker["trace"] = marker.pop("session")
    sessions.add_record(id, "A copy.", {"_fbr": marker})
    assert fbr.get_planned_actions() == []


def test_imported_feedback_is_adopted_and_is_deleted_with_its_entry(fbr, sessions):
    session, _ = sessions.add_session()
    sessions.add_record(session, "From the UI.")
    fbr("import", "--file", "feedback/a.yaml")
    assert "trace" not in fbr.read_file().partition("feedback:")[2]
    is_recreated = fbr.config["targets"]["main"]["backend"] == "phoenix"
    assert fbr.get_planned_actions() == [("update", is_recreated)]
    fbr.apply_and_verify("--yes")
    assert [(row["session"], row["standing"]) for row in list_records(fbr)] == [(session, "managed")]
    assert sessions.get_comments() == ["From the UI."]

    fbr.write_entries()
    fbr.delete_journal()
    fbr.apply_and_verify("--yes", "--force")
    assert sessions.get_records() == {}


def test_a_previous_owners_record_is_found_after_the_transfer(fbr, sessions):
    session, _ = sessions.add_session()
    fbr.write_entries({"session": session, "comment": "Ours."})
    fbr.apply_and_verify()
    fbr.update_config(owner="quality", previous_owners=["qa"])
    fbr.apply_and_verify("--yes")
    fbr.update_config(previous_owners=[])
    assert sessions.get_comments() == ["Ours."]
    fbr.write_entries()
    assert fbr.get_planned_actions() == [("delete", True)]


def test_a_renamed_criterion_and_a_final_entry_keep_the_records(fbr, sessions):
    session, _ = sessions.add_session()
    entry = {"session": session, "sentiment": None, "value": 2, "reviewer": "qa-1", "comment": " Padded.\n"}
    fbr.write_entries(entry | {"name": "score"}, entry | {"name": "score", "value": 3, "final": True})
    fbr.apply_and_verify()
    ids = set(sessions.get_records())
    fbr("rename", "criterion", "score", "quality")
    assert fbr.get_planned_actions() == [("update", False)] * 2
    fbr.apply_and_verify()
    assert {row["id"] for row in list_records(fbr, "--name", "quality")} == ids
    assert len(ids) == 2


def test_a_remote_edit_needs_yes_has_a_backup_and_can_be_pulled(fbr, sessions):
    session, _ = sessions.add_session()
    fbr.write_entries({"session": session, "comment": "Ours."})
    fbr.apply_and_verify()
    (id,) = sessions.get_records()
    sessions.edit_comment(id, "Edited.")
    assert fbr.get_planned_actions() == [("update", True)]
    fbr.apply_and_verify("--yes")
    fbr.write_file("feedback/a.yaml", fbr.list_backups()[0].read_bytes())
    fbr.apply_and_verify()
    assert sessions.get_comments() == ["Edited."]

    sessions.edit_comment(id, "Edited again.")
    fbr("pull")
    fbr.apply_and_verify()
    assert (list(sessions.get_records()), sessions.get_comments()) == ([id], ["Edited again."])


@pytest.mark.parametrize("reviewers", [["qa-1"], ["qa-1", "qa-2", "qa-3", "qa-4", "qa-5"]])
def test_a_lost_response_duplicates_nothing(fbr, service, sessions, reviewers):
    session, _ = sessions.add_session()
    for action, comments in (("create", ["a"]), ("update", ["b"]), ("delete", [])):
        service.lose_response(action)
        entries = [
            {"session": session, "reviewer": name, "comment": text} for name in reviewers for text in comments
        ]
        fbr.write_entries(*entries)
        fbr.apply_and_verify("--yes")
        assert sessions.get_comments() == comments * len(reviewers)


def test_a_mistyped_id_is_blocked_and_an_expired_session_is_archived(fbr, sessions):
    session, traces = sessions.add_session()
    for typo in (session[:-1], session.upper(), traces[0]):
        fbr.write_entries({"session": typo})
        assert "its session is not found" in fbr("plan", exit_code=None).stdout
        assert fbr.get_planned_actions(exit_code=None) == []

    other_session, _ = sessions.add_session()
    fbr.write_entries({"session": session}, {"session": other_session})
    fbr.apply_and_verify()
    sessions.expire_session(session)
    assert fbr.get_plan()["summary"]["expired"] == 1
    fbr("pull", "--archive")
    assert (session in fbr.read_file(), other_session in fbr.read_file()) == (False, True)
    fbr("plan", "--exit-code")


def test_changed_since_finds_the_records_of_changed_and_removed_entries(fbr, sessions):
    changed, removed, unchanged = (sessions.add_session()[0] for _ in range(3))
    fbr.write_file(".gitignore", "traces.jsonl\n")
    fbr.write_entries({"session": changed}, {"session": removed}, {"session": unchanged})
    fbr.commit_changes()
    fbr.apply_and_verify()
    fbr.write_entries({"session": changed, "comment": "New."}, {"session": unchanged})
    assert fbr.get_planned_actions("--changed-since", "HEAD") == [("update", False), ("delete", True)]


def test_the_reading_commands_show_the_session_and_its_turns(fbr, service, sessions):
    (session, traces), (other_session, other_traces) = sessions.add_session("a/b {}"), sessions.add_session()
    fbr.write_entries(
        {"session": session, "comment": "Whole."},
        {"trace": traces[0], "sentiment": "positive", "comment": "Turn."},
        {"session": other_session, "comment": "Other."},
        {"trace": other_traces[0], "comment": "Other."},
    )
    assert all(text in fbr("plan", "--context").stdout for text in ("[1] q1", "[2] a2"))
    fbr.apply_and_verify()
    assert list_comments(fbr, "--session", session) == ["Turn.", "Whole."]
    assert list_comments(fbr, "--trace-id", traces[0]) == ["Turn."]
    spans = fbr("spans", session, "--format", "json").json
    assert [(span["trace"], [item["comment"] for item in span["feedback"]]) for span in spans] == [
        (None, ["Whole."]),
        (traces[0], ["Turn."]),
        (traces[1], []),
    ]
    assert "Whole." not in fbr("spans", traces[0]).stdout
    fbr("report", "--session", session, "-o", "report.html")
    report = fbr.read_file("report.html")
    assert [text in report for text in ("Whole.", "Turn.", "Other.")] == [True, True, False]


def test_an_exported_session_has_all_turns_and_outlives_them(fbr, sessions):
    session, traces = sessions.add_session()
    fbr.write_entries({"session": session}, {"trace": traces[1], "sentiment": "positive"})
    turn_row, session_row = export_rows(fbr)
    assert [row["outcomes"]["overall"]["sentiment"] for row in (turn_row, session_row)] == [
        "positive",
        "negative",
    ]
    assert [message["content"] for message in session_row["messages"]] == ["q1", "a1", "q2", "a2"]
    assert (session_row["tags"]["fbr.session"], len(session_row["inputs"]["turns"])) == (session, 2)
    assert export_rows(fbr, "--session", session) == [turn_row, session_row]

    sessions.expire_turn(traces[0])
    sessions.add_turn(session, 3)
    rows = export_rows(fbr)
    assert [message["content"] for message in rows[1]["messages"]] == ["q1", "a1", "q2", "a2", "q3", "a3"]
    sessions.expire_session(session)
    assert export_rows(fbr) == rows
    fbr.write_entries()
    assert export_rows(fbr)[1]["messages"] == rows[1]["messages"]


def test_a_sheet_with_the_only_copy_of_a_turn_or_a_session_is_not_overwritten(fbr, sessions):
    (session, _), (other_session, traces) = sessions.add_session(), sessions.add_session()
    for expired_session, entry in ((session, {"session": session}), (other_session, {"trace": traces[0]})):
        fbr.write_entries(entry)
        fbr("export", "-o", "set.csv")
        sessions.expire_session(expired_session)
        assert "has the only copy" in fbr("export", "-o", "set.csv", exit_code=None).stderr
        (fbr.root / "set.csv").unlink()


def test_a_sheet_with_the_only_copy_of_a_sessions_first_turn_is_not_overwritten(fbr, sessions):
    session, traces = sessions.add_session()
    fbr.write_entries({"session": session})
    fbr("export", "-o", "set.csv")
    sessions.add_turn(session, 9)
    fbr("export", "-o", "set.csv")
    sessions.expire_turn(traces[0])
    assert "has the only copy" in fbr("export", "-o", "set.csv", exit_code=2).stderr
