"""Spreadsheet rows that would overwrite an entry, or add an archived one again."""

import csv
import io

import pytest

import reconciler
from reconciler.authoring.spreadsheets.changes import RowChanges
from tests.helpers.cli_runner import Project
from tests.helpers.runs import add_local_run, create_local_project, load_entry_fields
from tests.helpers.service_drivers import make_trace_id

A, B = make_trace_id(1), make_trace_id(2)
ARCHIVE = "archive/main/a.yaml"


def import_csv(fbr, content, *options, code=0):
    fbr.write_file("b.csv", content)
    return fbr("add", "--from", "b.csv", *options, exit_code=code)


def edit_csv(content, **cells):
    rows = [row | cells for row in csv.DictReader(io.StringIO(content))]
    output = io.StringIO()
    csv.writer(output).writerows([rows[0], *(row.values() for row in rows)])
    return output.getvalue()


def test_a_conflict_writes_nothing_and_shows_both_values(local_project):
    local_project.write_entries({"trace": A, "comment": "too slow"})
    original_entries = load_entry_fields(local_project)
    content = f"trace,sentiment,comment\n{B},pass,\n{A},pass,\n"
    assert import_csv(local_project, content, code=1).stderr.splitlines()[:2] == [
        f'b.csv, row 3: `sentiment` is "positive", but "negative" at feedback/a.yaml:2 (trace {A})',
        f'b.csv, row 3: `comment` is empty, but "too slow" at feedback/a.yaml:2 (trace {A})',
    ]
    assert load_entry_fields(local_project) == original_entries
    import_csv(local_project, content, "-y")
    assert load_entry_fields(local_project) == [
        {"trace": trace_id, "sentiment": "positive"} for trace_id in (A, B)
    ]


@pytest.mark.parametrize(
    ("fields", "columns", "cells"),
    [
        ({"categories": ["Tone"]}, "sentiment,categories", "fail,Facts"),
        ({"metadata": {"ticket": 1}}, "sentiment,metadata", "fail,"),
        ({"expected": 0}, "expected", "42"),
        ({"name": "cost", "value": 0}, "name,value", "cost,1"),
        ({"agent_version": "v1"}, "sentiment,agent_version", "fail,v2"),
        ({"comment": "First"}, "comment", "Second"),
    ],
)
def test_every_field_is_protected_in_python(local_project, fields, columns, cells):
    local_project.write_entries({"trace": A, **fields})
    original_text = local_project.read_file()
    path = local_project.write_file("b.csv", f"trace,{columns}\n{A},{cells}\n")
    with reconciler.open_project(local_project.root) as project:
        with pytest.raises(reconciler.Refused, match=f"row 2: `{list(fields)[-1]}` is"):
            project.add_from(path)
        assert local_project.read_file() == original_text
        assert len(project.add_from(path, yes=True).changed) == 1


def test_overriding_the_rubrics_sentiment_is_a_conflict(local_project):
    local_project.update_config(rubric={"criteria": {"ok": {"values": [1, 2], "pass": [2]}}})
    local_project.write_file("feedback/a.yaml", f"feedback:\n- {{trace: {A}, name: ok, value: 2}}\n")
    run = import_csv(local_project, f"trace,name,value,sentiment\n{A},ok,2,fail\n", code=1)
    assert '`sentiment` is "negative", but "positive"' in run.stderr
    assert "sentiment" not in load_entry_fields(local_project)[0]


def test_setting_an_empty_field_or_repeating_a_row_is_not_a_conflict(local_project):
    local_project.write_entries({"trace": A}, {"trace": B, "comment": "Same"})
    run = import_csv(local_project, f"trace,sentiment,comment\n{A},fail,New\n{B},fail,Same\n")
    assert "changed 1, left 1 unchanged" in run.stdout


def test_a_conflict_in_one_target_blocks_the_others(local_project):
    other_target = {"backend": "local", "path": "other", "database": "other.db"}
    local_project.update_config(local_project.config["targets"] | {"other": other_target})
    local_project.write_entries({"trace": A})
    import_csv(local_project, f"trace,target,sentiment\n{B},other,pass\n{A},main,pass\n", code=1)
    assert not (local_project.root / "other").exists()


@pytest.mark.parametrize("service_name", ["local", "uipath", "google"])
def test_a_listed_sheet_round_trips_until_its_entry_changes(request, service_name, tmp_path):
    service = request.getfixturevalue(service_name)
    fbr = Project.from_service(service, tmp_path / "project")
    fbr.write_entries(service.make_address(1) | {"comment": 'First, "quoted"\nline'})
    fbr.apply_and_verify()
    content = fbr("list", "--managed", "--format", "csv").stdout
    assert content.splitlines()[0].endswith(',"overridden","fbr_digest"')
    assert "fbr_digest" not in import_csv(fbr, edit_csv(content, comment="Second")).stderr
    assert '"Third", but "Second"' in import_csv(fbr, edit_csv(content, comment="Third"), code=1).stderr
    assert [entry["comment"] for entry in load_entry_fields(fbr)] == ["Second"]


@pytest.mark.parametrize("span", [{}, {"span": "agent"}])
def test_a_row_with_a_resolved_span_updates_its_entry(fbr, service, span):
    address = {"trace": service.make_address(1)["trace"], **span}
    fbr.write_entries(address)
    fbr.apply_and_verify()
    import_csv(fbr, edit_csv(fbr("list", "--format", "csv").stdout, sentiment="pass"))
    assert [(entry.get("span"), entry["sentiment"]) for entry in load_entry_fields(fbr)] == [
        (span.get("span"), "positive")
    ]


def test_a_sheet_of_an_outdated_record_conflicts_with_the_entry(local_project):
    local_project.write_entries({"trace": A, "comment": "Applied"})
    local_project.apply_and_verify()
    local_project.write_entries({"trace": A, "comment": "Not applied yet"})
    assert (
        "Not applied yet"
        in import_csv(local_project, local_project("list", "--format", "csv").stdout, code=1).stderr
    )


def test_an_unedited_sheet_alters_no_entry(local_project):
    local_project.write_entries({"trace": A, "expected": 45}, {"trace": B, "name": "grade", "value": "2"})
    local_project.apply_and_verify()
    assert (
        "changed 0, left 2 unchanged"
        in import_csv(local_project, local_project("list", "--format", "csv").stdout).stdout
    )
    local_project.write_entries({"trace": A, "expected": 45, "comment": "one\u2028two"})
    local_project.apply_and_verify("--yes")
    assert (
        "`comment` is"
        in import_csv(local_project, local_project("list", "--format", "csv").stdout, code=1).stderr
    )


def test_a_digest_authorizes_only_its_own_entry(local_project):
    local_project.write_entries({"trace": A})
    local_project.apply_and_verify()
    content = local_project("list", "--format", "csv").stdout
    local_project.write_entries({"trace": A}, {"trace": B})
    import_csv(local_project, edit_csv(content, trace=B, sentiment="pass"), code=1)
    import_csv(local_project, edit_csv(content, fbr_digest="1-2", sentiment="pass"), code=1)


@pytest.mark.parametrize("command", ["traces", "export"])
def test_a_sheet_without_the_entrys_values_cannot_overwrite_them(local_project, command):
    add_local_run(local_project, 1)
    local_project.write_entries({"trace": A, "comment": "Stays"})
    import_csv(
        local_project, edit_csv(local_project(command, "--format", "csv").stdout, sentiment="pass"), code=1
    )


@pytest.mark.parametrize("options", [[], ["--yes"]])
def test_an_archived_entry_is_not_added_again(local_project, options):
    local_project.write_entries({"trace": A}, {"trace": B, "comment": "Old"}, name=ARCHIVE)
    archive_text = local_project.read_file(ARCHIVE)
    run = import_csv(
        local_project,
        f"trace,sentiment,comment\n{A},fail,\n{B},fail,New\n{make_trace_id(3)},pass,\n",
        *options,
    )
    assert "Skipped 2 archived entries" in run.stdout
    assert f"b.csv, row 2 is archived at {ARCHIVE}:2" in run.stderr
    assert f"b.csv, row 3 differs in `comment` from its archived entry at {ARCHIVE}:4" in run.stderr
    assert [entry["trace"] for entry in load_entry_fields(local_project)] == [make_trace_id(3)]
    assert local_project.read_file(ARCHIVE) == archive_text


def test_an_entry_that_supersedes_an_archived_one_is_updated(local_project):
    local_project.write_entries({"trace": A}, name=ARCHIVE)
    local_project.write_entries({"trace": A})
    assert "changed 1" in import_csv(local_project, f"trace,comment\n{A},New\n").stdout


def test_a_file_that_an_editor_saves_during_the_import_is_not_overwritten(local_project, monkeypatch):
    local_project.write_entries({"trace": A})

    def save_other_entry(_):
        local_project.write_entries({"trace": B})
        return []

    monkeypatch.setattr(RowChanges, "find_conflicts", save_other_entry)
    assert "modified concurrently" in import_csv(local_project, f"trace,comment\n{A},New\n", code=1).stderr
    assert load_entry_fields(local_project) == [{"trace": B, "sentiment": "negative"}]


def test_yes_requires_a_sheet(local_project):
    assert (
        "--yes needs --from"
        in local_project("add", "--trace-id", A, "--positive", "--yes", exit_code=2).stderr
    )


def test_a_sheet_from_traces_sets_trace_time_on_new_entries(tmp_path):
    fbr = create_local_project(tmp_path, 1)
    fbr("traces", "-o", "sheet.csv")
    fbr("add", "--from", "sheet.csv", "--positive")
    assert [entry["trace_time"] for entry in load_entry_fields(fbr)] == ["2026-02-03T12:01:00.000Z"]
