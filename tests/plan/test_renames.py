"""How the plan treats the earlier names that `renamed` in fbr.yaml lists."""

import pytest

from tests.helpers.service_drivers import make_trace_id

RENAMED = {"criteria": {"score": "quality"}}


@pytest.fixture
def make_entry(service):
    return lambda name, **fields: service.make_address(1) | {"name": name, "value": 2} | fields


@pytest.fixture
def applied_project(fbr, make_entry):
    fbr.write_entries(make_entry("score"))
    fbr.commit_changes(hours_ago=48)
    fbr.apply_and_verify()
    return fbr


def rename_criterion(fbr):
    fbr.write_file("feedback/a.yaml", fbr.read_file().replace("score", "quality"))
    fbr.update_config(renamed=RENAMED)
    fbr.commit_changes()


def test_a_fresh_clone_applies_a_rename_without_a_flag(applied_project):
    rename_criterion(applied_project)
    assert "1 updated" in applied_project.clone_repository("ci").apply_and_verify().stdout


def test_an_entry_that_reuses_the_old_name_keeps_its_record(applied_project, make_entry):
    applied_project.write_entries(make_entry("score"), make_entry("quality"))
    applied_project.update_config(renamed=RENAMED)
    assert applied_project.get_planned_actions() == [("create", False)]


def test_a_rename_does_not_overwrite_an_edit_in_the_service(applied_project, service):
    service.edit_comment(next(iter(service.get_records())), "Edited")
    rename_criterion(applied_project)
    assert applied_project.get_planned_actions() == [("update", True)]
    applied_project("pull")
    assert "quality" in applied_project.read_file()
    applied_project.apply_and_verify()
    assert [record.comment for record in service.get_records().values()] == ["Edited"]


def test_a_checkout_from_before_the_rename_cannot_undo_it(applied_project, service):
    old_checkout = applied_project.clone_repository("old")
    rename_criterion(applied_project)
    applied_project.apply_and_verify()
    records = service.get_records()
    assert old_checkout("apply", "--yes", exit_code=None).exit_code != 0
    assert service.get_records() == records


@pytest.mark.parametrize("evidence", ["journal", "git"])
def test_an_expired_entry_stays_expired_after_a_rename(applied_project, server, evidence):
    server.expire_trace(make_trace_id(1))
    rename_criterion(applied_project)
    fbr = applied_project.clone_repository("ci") if evidence == "git" else applied_project
    if evidence == "journal":
        (fbr.root / ".git").rename(fbr.root.with_name("moved.git"))
    summary = fbr.get_plan()["summary"]
    assert (summary["expired"], summary["blocked"]) == (1, 0)


def test_a_cycle_of_renames_is_followed_once(applied_project, make_entry):
    applied_project.write_entries(make_entry("other"))
    applied_project.update_config(renamed={"criteria": {"score": "quality", "quality": "score"}})
    assert applied_project.get_planned_actions() == [("create", False), ("delete", True)]


def test_the_plan_names_the_command_that_frees_entries_for_another_back_end(fbr, make_entry):
    fbr.write_entries(make_entry("score", id="a-0123"))
    assert "`fbr edit --all --unset id`" in fbr("plan", exit_code=1).stdout


def test_a_freed_name_that_another_rename_reuses_leaves_each_record_with_its_content(
    fbr, make_entry, service
):
    fbr.write_entries(make_entry("score", comment="Score"), make_entry("tone", comment="Tone"))
    fbr.apply_and_verify()
    records = service.get_records()
    fbr("rename", "criterion", "score", "quality")
    fbr("rename", "criterion", "tone", "score")
    assert [change["reason"] for change in fbr.get_plan()["changes"]] == [
        "renames the criterion `score` to `quality`",
        "renames the criterion `tone` to `score`",
    ]
    fbr.apply_and_verify()
    assert {id: record.comment for id, record in service.get_records().items()} == {
        id: record.comment for id, record in records.items()
    }


def test_a_new_entry_under_a_reviewers_old_name_gets_a_notice(fbr, make_entry):
    fbr.write_entries(make_entry("score", reviewer="qa1"))
    fbr.update_config(renamed={"reviewers": {"qa1": "qa-1"}})
    assert "`qa1`, who was renamed to `qa-1`" in fbr("plan").stdout
