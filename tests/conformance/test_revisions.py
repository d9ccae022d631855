"""Drafts, final entries and renames on every back end."""

import pytest

RUBRIC = {"criteria": {name: {"values": [1, 2, 3], "pass": [3]} for name in ("score", "quality", "grade")}}


def make_score(service, number, **fields):
    return service.make_address(number) | {"sentiment": None, "name": "score", "value": 2} | fields


def list_records(fbr, *options):
    return fbr("list", "--format", "json", *options).json


def test_a_draft_has_no_record_until_it_gets_a_verdict(fbr, service):
    note = service.make_address(1) | {"comment": "Ignores the allergy?"}
    fbr.write_entries(note | {"sentiment": None, "draft": True})
    assert fbr.apply_and_verify().stdout == "No changes. 0 records up to date. 1 draft not applied.\n"
    assert (fbr.get_plan()["summary"]["drafts"], service.get_records()) == (1, {})

    fbr.write_entries(note)
    assert fbr.get_planned_actions() == [("create", False)]
    fbr.apply_and_verify()
    fbr.write_entries(note | {"draft": True})
    assert fbr.get_planned_actions() == [("delete", True)]


def test_a_final_entry_has_its_own_record_and_replaces_the_others_in_a_filter(fbr, service):
    verdicts = [
        service.make_address(1) | {"reviewer": "qa-1", "sentiment": "positive"},
        service.make_address(1) | {"reviewer": "qa-2"},
    ]
    fbr.write_entries(*verdicts)
    fbr.apply_and_verify()
    original_records = service.get_records()
    assert [record["reviewer"] for record in list_records(fbr, "--negative")] == ["qa-2"]

    fbr.write_entries(*verdicts, verdicts[0] | {"final": True})
    assert fbr.get_planned_actions() == [("create", False)]
    fbr.apply_and_verify()
    assert original_records.items() < service.get_records().items()
    assert list_records(fbr, "--negative") == []
    assert [(record["reviewer"], record["final"]) for record in list_records(fbr, "--positive")] == [
        ("qa-1", True)
    ]
    assert len(list_records(fbr, "--negative", "--reviewer", "qa-2")) == 1


@pytest.mark.parametrize("renamed", [{"score": "quality"}, {"score": "grade", "grade": "quality"}])
def test_a_renamed_criterion_is_updated_in_place(fbr, service, renamed):
    fbr.update_config(rubric=RUBRIC)
    fbr.write_entries(*(make_score(service, number, reviewer=name) for number in (1, 2) for name in "ab"))
    fbr.apply_and_verify()
    record_ids = set(service.get_records())

    fbr.write_file("feedback/a.yaml", fbr.read_file().replace("score", "quality"))
    fbr.update_config(renamed={"criteria": renamed})
    assert fbr.get_planned_actions() == [("update", False)] * 4
    assert {record["standing"] for record in list_records(fbr)} == {"drifted"}
    assert fbr("pull").stdout == "Pulled 0 edits.\n"
    assert "renames the criterion `score` to `quality`" in fbr.apply_and_verify().stdout
    assert {(record["id"], record["name"]) for record in list_records(fbr)} == {
        (record_id, "quality") for record_id in record_ids
    }


def test_a_renamed_reviewer_keeps_the_record_or_the_plan_says_why_not(fbr, service):
    fbr.write_entries(service.make_address(1) | {"reviewer": "qa1"})
    fbr.apply_and_verify()
    (record_id,) = service.get_records()

    fbr.write_entries(service.make_address(1) | {"reviewer": "qa-1"})
    fbr.update_config(renamed={"reviewers": {"qa1": "qa-1"}})
    (change,) = fbr.get_plan()["changes"]
    if service.target["backend"] == "mlflow":
        assert (change["action"], change["needs_yes"]) == ("replace", True)
        assert "cannot change the reviewer" in change["reason"]
        fbr.apply_and_verify("--yes")
        assert [record["author"] for record in list_records(fbr)] == ["qa-1"]
    else:
        assert (change["action"], change["needs_yes"]) == ("update", False)
        fbr.apply_and_verify()
        assert [(record["id"], record["reviewer"]) for record in list_records(fbr)] == [(record_id, "qa-1")]
