"""The validation rules that involve several entries, and the rubric's hold on archives."""

import pytest

from tests.helpers.ratings import make_entry, make_rating
from tests.helpers.service_drivers import make_trace_id

RUBRIC = {
    "criteria": {name: {"min": 1, "max": 5, "pass_from": 4} for name in ("correctness", "tone")},
    "categories": {"Diet": None, "Retired": {"hidden": True}},
    "negative_needs": ["comment", "categories"],
}
DETAILS = {"comment": "Suggests cheese.", "categories": ["Diet"]}


@pytest.fixture
def fbr(local_project):
    local_project.update_config(rubric=RUBRIC)
    return local_project


@pytest.mark.parametrize(
    ("other_entry", "exit_code"),
    [
        (make_entry(1, reviewer="a", **DETAILS), 0),
        (make_entry(1, "positive", reviewer="a", **DETAILS), 0),
        (make_rating(1, 1, "tone", reviewer="a", **DETAILS), 0),
        (make_entry(1, reviewer="b", **DETAILS), 2),
        (make_entry(2, reviewer="a", **DETAILS), 2),
        (make_entry(1, reviewer="a", draft=True, **DETAILS), 2),
    ],
)
def test_a_reviewers_comment_on_a_run_serves_their_failing_criteria(fbr, other_entry, exit_code):
    fbr.write_entries(other_entry, name="feedback/other.yaml")
    flags = f"--trace-id {make_trace_id(1)} --reviewer a --name correctness --value 2"
    result = fbr("add", *flags.split(), exit_code=exit_code)
    assert ("`correctness` is negative" in result.stderr) == bool(exit_code)
    fbr.write_entries(make_rating(1, 2, reviewer="a", key="k"))
    fbr("validate", exit_code=exit_code)


def test_a_draft_needs_no_comment_and_cannot_be_final(fbr):
    fbr("add", "--trace-id", make_trace_id(1), "--negative", "--draft")
    assert "mutually exclusive" in fbr("add", "--trace-id", "t", "--draft", "--final", exit_code=2).stderr


def test_an_item_has_one_final_entry(fbr):
    fbr.write_entries(make_entry(1, "positive", reviewer="a", final=True))
    flags = f"--trace-id {make_trace_id(1)} --reviewer b --positive --final".split()
    assert "already has a final entry at feedback/a.yaml:2" in fbr("add", *flags, exit_code=2).stderr
    fbr("add", *flags, "--key", "style")
    fbr.write_entries(make_entry(1, "positive", reviewer="c", final=True), name="archive/main/a.yaml")
    assert "archive/main/a.yaml:2" in fbr("validate", exit_code=2).stderr
    fbr.write_entries(make_entry(1, "positive", reviewer="c", final=True), name="feedback/b.yaml")
    assert "feedback/b.yaml:2" in fbr("plan", exit_code=2).stderr


@pytest.mark.parametrize("command", ["validate", "stats", "export"])
def test_an_archived_entry_is_held_to_the_rubric(fbr, command):
    fbr.write_entries()
    fbr.write_entries(make_entry(1, comment="Old", categories=["Retired"]), name="archive/main/a.yaml")
    fbr(command)
    fbr.write_entries(make_rating(1, 44), name="archive/main/b.yaml")
    assert "archive/main/b.yaml:5:12: `correctness` cannot be 44" in fbr(command, exit_code=2).stderr
    fbr("plan")


@pytest.mark.parametrize(
    ("criterion", "message"),
    [
        (
            {"values": [1, "N/A"], "pass": ["N/A"], "not_applicable": ["N/A"]},
            "both `pass` and `not_applicable`",
        ),
        ({"values": ["low", "high"], "level": "interval"}, "requires numbers"),
        ({"required": True, "hidden": True}, "mutually exclusive"),
        ({"level": "ordnal"}, "did you mean `ordinal`"),
    ],
)
def test_a_contradictory_criterion_is_refused(fbr, criterion, message):
    fbr.update_config(rubric={"criteria": {"tone": criterion}})
    assert message in fbr("validate", exit_code=2).stderr
