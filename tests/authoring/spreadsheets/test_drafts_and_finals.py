"""Drafts, final entries and shared comments in spreadsheets that `traces` did not write."""

import pytest

from tests.helpers.runs import load_entry_fields
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.spreadsheets import get_fields, import_file, write_exact_entries

A, B, C = map(make_trace_id, (1, 2, 3))
RUBRIC = {"criteria": {"score": {"values": [1, 2], "pass": [2]}}, "negative_needs": ["comment"]}


@pytest.fixture
def fbr(local_project):
    local_project.update_config(rubric=RUBRIC)
    return local_project


def test_the_draft_flag_adds_notes_and_never_turns_a_verdict_into_a_draft(fbr):
    content = f"trace,sentiment,comment\n{A},pass,\n{B},,Look\n{C},,\n"
    assert "without --draft" in import_file(fbr, content).stderr
    import_file(fbr, content, "--draft")
    assert get_fields(fbr, "trace", "draft") == [(A, None), (B, True)]


def test_a_sheet_of_notes_needs_no_verdict_column(fbr):
    assert "--draft" in import_file(fbr, f"trace,comment\n{A},Look\n", code=2).stderr
    import_file(fbr, f"trace,comment\n{A},Look\n", "--draft")
    import_file(fbr, f"trace,comment\n{A},Again\n", "--yes")
    assert load_entry_fields(fbr) == [{"trace": A, "draft": True, "comment": "Again"}]


@pytest.mark.parametrize(("cells", "name"), [("fail,", None), (",1", "score")])
def test_a_verdict_ends_a_draft_and_keeps_its_note(fbr, cells, name):
    write_exact_entries(fbr, {"trace": A, "draft": True, "comment": "Look", "metadata": {"ticket": 1}})
    import_file(fbr, f"trace,comment,sentiment,score\n{A},Other,{cells}\n", code=1)
    import_file(fbr, f"trace,comment,sentiment,score\n{A},,{cells}\n")
    assert get_fields(fbr, "name", "comment", "metadata", "draft") == [(name, "Look", {"ticket": 1}, None)]


def test_a_draft_with_a_verdict_ends_without_the_flag(fbr):
    import_file(fbr, f"trace,sentiment\n{A},pass\n", "--draft")
    assert "left 1 unchanged" in import_file(fbr, f"trace,sentiment\n{A},pass\n", "--draft").stdout
    assert get_fields(fbr, "draft") == [True]
    import_file(fbr, f"trace,sentiment\n{A},pass\n")
    assert get_fields(fbr, "draft") == [None]


def test_a_draft_cell_on_an_existing_verdict_is_a_conflict(fbr):
    import_file(fbr, f"trace,sentiment,draft\n{A},pass,no\n")
    assert (
        "`draft` is true, but false"
        in import_file(fbr, f"trace,sentiment,draft\n{A},pass,TRUE\n", code=1).stderr
    )


def test_a_listed_final_entry_round_trips(fbr):
    import_file(fbr, f"trace,sentiment,final\n{A},pass,\n{A},pass,yes\n")
    fbr.apply_and_verify()
    content = fbr("list", "--format", "csv").stdout
    assert "changed 0, left 2 unchanged" in import_file(fbr, content).stdout
    assert "changed 2" in import_file(fbr, content.replace('"positive",""', '"positive","New"', 2)).stdout


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (
            f"trace,sentiment,Final\n{A},pass,The answer",
            "",
            "row 2, column C `Final`: `The answer` is not true",
        ),
        (f"trace,sentiment\n{A},pass", "--draft --final", "exclude each other"),
        (f"trace,sentiment,draft\n{A},pass,1", "--final", "row 2, column C `draft`"),
        (
            f"trace,sentiment,reviewer,final\n{A},pass,a,1\n{A},pass,b,1",
            "",
            "row 3, column D `final`: this item",
        ),
        (f"trace,score,comment\n{A},1,", "", "row 2, column C `comment`: `score` is negative"),
        (f"trace,score\n{A},1", "", "row 2, column B `score`: `score` is negative"),
        (f"trace,sentiment,comment\n{A},fail,", "", "row 2, column C `comment`: the rubric requires"),
        (f"trace,sentiment,comment\n{A},,#REF!", "--draft", "row 2, column C `comment`"),
    ],
)
def test_an_error_names_its_row_and_column(fbr, content, options, reason):
    assert reason in import_file(fbr, content, *options.split(), code=2).stderr


def test_copies_of_a_comment_remain_until_it_changes(fbr):
    shared = {"trace": A, "comment": "Typo"}
    write_exact_entries(fbr, shared | {"sentiment": "negative"}, shared | {"name": "score", "value": 1})
    assert "left 2 unchanged" in import_file(fbr, f"trace,sentiment,score,comment\n{A},fail,1,Typo\n").stdout
    import_file(fbr, f"trace,sentiment,score,comment\n{A},fail,1,Fixed\n", "--yes")
    assert get_fields(fbr, "comment") == ["Fixed", None]


def test_a_comment_moves_to_an_overall_verdict_that_is_added_later(fbr):
    import_file(fbr, f"trace,sentiment,score,comment\n{A},,1,Why\n")
    import_file(fbr, f"trace,sentiment,score,comment\n{A},fail,1,Why\n")
    assert get_fields(fbr, "name", "comment") == [(None, "Why"), ("score", None)]


def test_a_row_for_an_archived_entry_is_held_to_the_rubric(fbr):
    fbr.write_entries(
        {"trace": A, "name": "score", "value": 2, "sentiment": "positive"}, name="archive/main/a.yaml"
    )
    assert "`score` cannot be 44" in import_file(fbr, f"trace,score\n{A},44\n", code=2).stderr
