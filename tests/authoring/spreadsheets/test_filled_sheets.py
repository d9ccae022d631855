"""Spreadsheets from `traces` that show a reviewer's own entries, or disputes."""

import json
import random

import pytest

from tests.helpers.cli_runner import Project
from tests.helpers.random_content import NUMBERS, TEXT_FRAGMENTS
from tests.helpers.runs import add_run, create_local_project, load_entry_fields
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.spreadsheets import edit_sheet, get_fields, read_sheet, write_exact_entries

A, B = make_trace_id(1), make_trace_id(2)
OWN = {"trace": A, "reviewer": "qa-1"}
RUBRIC = {
    "categories": ["Tone", "Facts, figures"],
    "criteria": {
        "score": {"values": [1, 2, 3], "pass": [3]},
        "pii": {"values": [True, False]},
        "judge": {"hidden": True},
    },
}
ENTRIES = [
    OWN
    | {"id": "r1", "sentiment": "negative", "comment": "-1", "categories": ["Tone"], "metadata": {"a": 1}},
    OWN | {"expected": 45},
    OWN | {"name": "judge", "value": 0.5, "comment": "Hidden"},
    OWN | {"name": "pii", "value": False},
    OWN | {"name": "score", "value": 1, "comment": "About the score"},
    {"trace": A, "reviewer": "qa-2", "sentiment": "positive"},
]


@pytest.fixture
def fbr(tmp_path):
    return create_local_project(tmp_path, 2, rubric=RUBRIC)


@pytest.fixture(params=["s.xlsx", "s.csv"])
def name(request):
    return request.param


def write_filled_sheet(fbr, name, *entries):
    """Write `entries`, and the sheet of qa-1 for run 1. Return the entries as they were read."""
    write_exact_entries(fbr, *entries)
    fbr("traces", "--trace-id", A, "--reviewer", "qa-1", "-o", name)
    return load_entry_fields(fbr)


def test_an_unedited_sheet_shows_the_entries_and_changes_nothing(fbr, name):
    write_filled_sheet(fbr, name, *ENTRIES)
    (row,) = read_sheet(fbr, name)
    expected = {"reviewer": "qa-1", "sentiment": "negative", "score": "1", "pii": "false", "expected": "45"}
    assert {heading: row[heading] for heading in expected} == expected
    assert "qa-2" not in str(row)
    files = fbr.read_file()
    result = fbr("add", "--from", name)
    assert (result.text, fbr.read_file()) == ("Added 0 entries, changed 0, left 4 unchanged.\n", files)
    fbr("traces", "-o", name)


def test_random_content_in_an_unedited_sheet_changes_nothing(fbr, name):
    generator = random.Random(1)
    fragments = [*TEXT_FRAGMENTS, "_x0041_", "#N/A", "<r>", "</r>", ";"]
    fbr.update_config(rubric={"criteria": {"any": {}, "number": {"min": -1e30}}})

    def generate_text():
        return "".join(generator.choices(fragments, k=generator.randint(1, 3))).strip() or "x"

    entries = []
    for index in range(150):
        fields = OWN | {"key": f"k{index}"}
        details = {"comment": generate_text(), "categories": ["a, b", "[c]"][: index % 3]}
        entries += [
            fields | details | {"name": "any", "value": generate_text()},
            fields | {"name": "number", "value": generator.choice([*NUMBERS, 1 / 3])},
            fields | {"expected": generator.choice([generate_text(), [], {"a": generate_text()}, 0, False])},
        ]
    fbr.write_file(
        "feedback/a.yaml",
        json.dumps({"feedback": entries}, ensure_ascii=True).replace("\\ud83d\\ude00", "😀"),
    )
    expected = load_entry_fields(fbr)
    fbr("traces", "--trace-id", A, "--reviewer", "qa-1", "-o", name)
    assert "Added 0 entries, changed 0" in fbr("add", "--from", name).stdout
    assert load_entry_fields(fbr) == expected
    fbr("traces", "-o", name)  # It would refuse to overwrite a cell that reads back as edited.


def test_an_edit_needs_no_yes_and_keeps_what_the_sheet_does_not_show(fbr, name):
    expected = write_filled_sheet(fbr, name, *ENTRIES)
    edit_sheet(fbr, name, sentiment="pass", comment="Better", categories=None, score=3)
    assert "has a value in column" in fbr("traces", "-o", name, exit_code=2).stderr
    assert "changed 2" in fbr("add", "--from", name).stdout
    expected[0] |= {"sentiment": "positive", "comment": "Better"}
    del expected[0]["categories"]
    next(entry for entry in expected if entry.get("name") == "score")["value"] = 3
    assert load_entry_fields(fbr) == expected
    assert "changed 0" in fbr("add", "--from", name).stdout


def test_an_entry_that_changed_since_is_not_overwritten(fbr, name):
    write_filled_sheet(fbr, name, OWN | {"sentiment": "negative", "comment": "First"})
    write_exact_entries(fbr, OWN | {"sentiment": "positive", "comment": "Second"})
    assert "changed after the sheet was written: row 2" in fbr("add", "--from", name, "--yes").stderr
    edit_sheet(fbr, name, comment="Third")
    assert '"Third", but "Second"' in fbr("add", "--from", name, exit_code=1).stderr
    fbr("add", "--from", name, "--yes")
    assert get_fields(fbr, "sentiment", "comment") == [("positive", "Third")]
    assert "Second" in fbr.list_backups()[0].read_text()


def test_an_unedited_row_does_not_restore_a_removed_entry(fbr):
    write_filled_sheet(fbr, "s.csv", OWN | {"sentiment": "negative"})
    write_exact_entries(fbr)
    fbr("add", "--from", "s.csv")
    assert load_entry_fields(fbr) == []


def test_a_cleared_verdict_removes_and_clears_nothing(fbr, name):
    expected = write_filled_sheet(fbr, name, *ENTRIES)
    edit_sheet(fbr, name, sentiment=None, comment=None, score=None, expected=None)
    assert "kept `score`, whose cell was cleared" in fbr("add", "--from", name, "--yes").stderr
    assert load_entry_fields(fbr) == expected


@pytest.mark.parametrize("comment", ["one\u2028two", "x" * 40_000], ids=["escaped", "truncated"])
def test_a_comment_that_a_cell_alters_is_replaced_only_with_yes(fbr, comment):
    write_filled_sheet(fbr, "s.xlsx", OWN | {"sentiment": "negative", "comment": comment})
    edit_sheet(fbr, "s.xlsx", score=3)
    fbr("add", "--from", "s.xlsx")
    assert get_fields(fbr, "comment") == [comment, None]
    edit_sheet(fbr, "s.xlsx", comment=f"New {read_sheet(fbr, 's.xlsx')[0]['comment']}")
    fbr("add", "--from", "s.xlsx", exit_code=1)


def test_a_row_with_another_reviewer_copies_the_review(fbr):
    write_filled_sheet(fbr, "s.csv", OWN | {"sentiment": "negative", "comment": "Same"})
    edit_sheet(fbr, "s.csv", reviewer="qa-2")
    fbr("add", "--from", "s.csv")
    assert get_fields(fbr, "reviewer", "comment") == [("qa-1", "Same"), ("qa-2", "Same")]


def test_each_span_and_key_has_its_own_row(fbr, name):
    verdict = OWN | {"sentiment": "negative"}
    write_filled_sheet(fbr, name, verdict, verdict | {"key": "b"}, verdict | {"span": "0123456789abcdef"})
    edit_sheet(fbr, name, 1, comment="Key")
    edit_sheet(fbr, name, 2, comment="Span")
    fbr("add", "--from", name)
    assert get_fields(fbr, "comment") == [None, "Key", "Span"]


def test_an_edited_comment_that_was_copied_is_stored_once(fbr):
    shared = OWN | {"comment": "Typo", "categories": ["Tone"]}
    write_filled_sheet(
        fbr, "s.csv", shared | {"sentiment": "negative"}, shared | {"name": "score", "value": 1}
    )
    edit_sheet(fbr, "s.csv", comment="Fixed", categories="Tone; Facts, figures")
    fbr("add", "--from", "s.csv")
    assert get_fields(fbr, "comment", "categories") == [("Fixed", ["Facts, figures", "Tone"]), (None, None)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"comment": "Changed"}, [(None, "Changed", True)]),
        ({"sentiment": "fail"}, [(None, "Note", None)]),
        ({"score": 1}, [("score", "Note", None)]),
    ],
)
def test_a_note_becomes_a_draft_and_a_verdict_ends_it(fbr, name, cells, expected):
    fbr("traces", "-o", f"first-{name}")
    edit_sheet(fbr, f"first-{name}", 1, comment="Note")
    assert "stored as a draft" in fbr("add", "--from", f"first-{name}", "--reviewer", "qa-1").stderr
    fbr("traces", "--drafts", "--reviewer", "qa-1", "-o", name)
    edit_sheet(fbr, name, **cells)
    fbr("add", "--from", name)
    assert get_fields(fbr, "name", "comment", "draft") == expected


def test_clearing_the_draft_cell_keeps_the_verdict(fbr):
    write_filled_sheet(fbr, "s.csv", OWN | {"sentiment": "negative", "draft": True})
    edit_sheet(fbr, "s.csv", draft=None)
    fbr("add", "--from", "s.csv")
    assert get_fields(fbr, "sentiment", "draft") == [("negative", None)]


def test_a_queue_sheet_comes_back_under_its_reviewer(fbr, name):
    fbr("queue", "create", "week", "--assign", "qa-1", "--assign", "qa-3")
    fbr("traces", "--queue", "week", "--reviewer", "qa-3", "-o", name)
    edit_sheet(fbr, name, sentiment="pass")
    fbr("add", "--from", name)
    reviewers = fbr("queue", "status", "week", "--format", "json").json["reviewers"]
    assert [(row["reviewer"], row["done"]) for row in reviewers] == [("qa-1", 0), ("qa-3", 1)]
    assert "--reviewer does not apply" in fbr("add", "--from", name, "--reviewer", "qa-1").stderr


@pytest.mark.parametrize("options", [[], ["--final"]])
def test_a_dispute_is_shown_side_by_side_and_settled(fbr, name, options):
    other = OWN | {"reviewer": "qa-2"}
    write_exact_entries(
        fbr,
        OWN | {"sentiment": "negative", "comment": "Rude"},
        OWN | {"name": "score", "value": 1},
        OWN | {"name": "judge", "value": 1},
        other | {"sentiment": "positive"},
        other | {"name": "score", "value": 3},
        other | {"name": "judge", "value": 2},
    )
    fbr("traces", "--disputed", "-o", name)
    row, hidden_row = read_sheet(fbr, name)
    assert (row["disputed"], hidden_row["name"]) == ("overall\nscore", "judge")
    assert row["verdict_1"].startswith("qa-1\noverall: negative\n“Rude”\nscore: 1")
    assert row["verdict_2"].startswith("qa-2\noverall: positive\n")
    edit_sheet(fbr, name, sentiment="fail", score=2, comment="Decided")
    edit_sheet(fbr, name, 1, value=2)
    assert "Added 3 entries" in fbr("add", "--from", name, "--reviewer", "qa-1", *options).stdout
    assert fbr("traces", "--disputed", "--format", "json").json == []
    assert get_fields(fbr, "comment").count("Decided") == 1


@pytest.mark.parametrize("service_name", ["uipath", "google"])
def test_a_filled_sheet_updates_records_in_place(request, service_name, tmp_path):
    service = request.getfixturevalue(service_name)
    fbr = Project.from_service(service, tmp_path)
    fbr.write_entries(add_run(fbr, service, 1) | {"reviewer": "qa-1", "expected": "41"})
    fbr.apply_and_verify()
    fbr("traces", "--reviewed", "--reviewer", "qa-1", "-o", "s.xlsx")
    edit_sheet(fbr, "s.xlsx", comment="New", expected="42")
    fbr("add", "--from", "s.xlsx")
    assert get_fields(fbr, "comment", "expected") == [("New", "42")]
    assert fbr.get_planned_actions() == [("update", False)]
