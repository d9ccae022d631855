"""An item's outcome, as `export` reports it and `--negative` selects by it."""

import json

import pytest

from tests.helpers.ratings import make_entry, make_rating

RUBRIC = {
    "criteria": {
        "correctness": {"min": 1, "max": 5, "pass_from": 4, "not_applicable": ["N/A"]},
        "tone": {"values": ["curt", "warm"]},
    }
}


def export_rows(fbr, *options):
    return [json.loads(line) for line in fbr("export", *options).stdout.splitlines()]


def write_item(fbr, entries, final=None):
    fbr.update_config(rubric=RUBRIC)
    fbr.write_entries(
        *(entry | {"reviewer": f"qa-{index}"} for index, entry in enumerate(entries)),
        *([final | {"reviewer": "qa-0", "final": True}] if final else []),
    )


@pytest.mark.parametrize(
    ("name", "values", "final_value", "expected", "is_negative"),
    [
        ("correctness", [2], None, ("negative", 2, False), True),
        ("correctness", [4, 5], None, ("positive", None, False), False),
        ("correctness", [2, 4, 4], None, ("positive", 4, False), False),
        ("correctness", [1, 2, 4], None, ("negative", None, False), True),
        ("correctness", [2, 4], None, (None, None, True), True),
        ("correctness", [2, 2], 5, ("positive", 5, False), False),
        ("correctness", [], 1, ("negative", 1, False), True),
        ("correctness", ["N/A", "N/A", 2], None, ("negative", 2, False), True),
        ("correctness", ["N/A"], None, (None, "N/A", False), False),
        ("correctness", [2], "N/A", (None, "N/A", False), False),
        ("tone", ["curt", "warm", "warm"], None, (None, "warm", False), False),
        ("tone", ["curt", "warm"], None, (None, None, True), False),
    ],
)
def test_an_outcome_is_the_final_entry_or_else_the_majority(
    local_project, name, values, final_value, expected, is_negative
):
    final = final_value and make_rating(1, final_value, name)
    write_item(local_project, [make_rating(1, value, name) for value in values], final)
    (row,) = export_rows(local_project)
    outcome = row["outcomes"][name]
    assert (outcome["sentiment"], outcome["value"], outcome["disputed"]) == expected
    assert (outcome["final"], len(row["feedback"])) == (bool(final), len(values) + bool(final))
    assert len(export_rows(local_project, "--negative")) == is_negative


def test_a_final_entry_settles_expected_answers_that_differ(local_project):
    answers = [make_entry(1, None, expected=text) for text in ("45", "46")]
    write_item(local_project, answers)
    (row,) = export_rows(local_project)
    assert (row["expectations"], row["outcomes"]["expected_response"]["disputed"]) == ({}, True)
    write_item(local_project, [*answers, make_entry(1, expected="47")], final=answers[1])
    assert export_rows(local_project)[0]["expectations"] == {"expected_response": "46"}


@pytest.mark.parametrize(("sentiment", "expected"), [("negative", "45"), ("positive", None)])
def test_an_expected_answer_is_kept_unless_the_final_entry_contradicts_its_verdict(
    local_project, sentiment, expected
):
    write_item(local_project, [make_entry(1, expected="45")], final=make_entry(1, sentiment))
    assert export_rows(local_project)[0]["expectations"].get("expected_response") == expected


def test_each_key_is_an_item_and_a_draft_is_none(local_project):
    local_project.write_entries(
        make_entry(1, reviewer="a"),
        make_entry(1, "positive", reviewer="b", key="style"),
        make_entry(1, "positive", reviewer="c", draft=True),
        make_entry(2, None, comment="Unsure", draft=True),
    )
    (row,) = export_rows(local_project)
    sentiments = {label: outcome["sentiment"] for label, outcome in row["outcomes"].items()}
    assert (sentiments, len(row["feedback"])) == ({"overall": "negative", "overall [style]": "positive"}, 2)


def test_a_failing_criterion_has_the_categories_of_its_review(local_project):
    write_item(local_project, [])
    local_project.write_entries(make_entry(1, categories=["Diet"]), make_rating(1, 2), make_rating(2, 2))
    (row,) = export_rows(local_project, "--name", "correctness", "--category", "Diet")
    assert row["outcomes"]["correctness"]["categories"] == ["Diet"]
    assert [item["categories"] for item in row["feedback"]] == [["Diet"], []]
