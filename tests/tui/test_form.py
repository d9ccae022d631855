"""The rubric pane of `fbr review`, with three criteria and twelve categories."""

import pytest

from tests.helpers.runs import create_local_project, load_entry_fields
from tests.helpers.tui_driver import run_review

SCALE = {"values": [1, 2, 3, 4, 5], "pass": [4, 5]}
CRITERIA = {"accuracy": SCALE, "safety": SCALE | {"not_applicable": ["N/A"]}, "tone": SCALE}


def create_project(root, *, category_count=12, criteria=CRITERIA, **rubric):
    categories = {
        f"Kind {number}": f"Definition {number}, which is long." for number in range(1, category_count + 1)
    }
    return create_local_project(root, 2, rubric={"categories": categories, "criteria": criteria, **rubric})


def get_values(fbr):
    return {entry["name"]: entry["value"] for entry in load_entry_fields(fbr) if "name" in entry}


def test_choosing_a_value_does_not_change_the_section(tmp_path):
    fbr = create_project(tmp_path)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("tab 3 4 tab x tab 1 enter")

    assert get_values(fbr) == {"accuracy": 4, "safety": "N/A", "tone": 1}


def test_saving_one_criterion_of_three_names_the_others_and_partial_reopens_the_run(tmp_path):
    fbr = create_project(tmp_path)

    async def press_keys(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("tab 5 enter")
        await driver.wait_for_text("Question 1")
        assert "Trace 1 is saved with no value for safety, tone." in driver.screen

    result = run_review(fbr)(press_keys)
    assert "1 trace saved without some criteria: `fbr review --partial`" in result.stdout

    @run_review(fbr, "--partial")
    async def _(driver):
        await driver.wait_for_text("Question 2")
        assert all(text in driver.screen for text in ("1/1", "accuracy 5"))


def test_a_required_criterion_and_the_cause_of_a_required_comment_are_named(tmp_path):
    criteria = CRITERIA | {"tone": SCALE | {"required": True}}
    fbr = create_project(tmp_path, criteria=criteria, negative_needs=["comment"])

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("y")
        await driver.wait_for_text("requires a value for `tone`")
        assert not (tmp_path / "feedback").exists()
        await driver.press_keys("2 enter")
        await driver.wait_for_text("`tone` fails with 2, so the rubric requires a comment")
        await driver.press_keys("x enter")
        await driver.wait_for_text("Question 1")
        await driver.press_keys("s")
        await driver.wait_for_text("That was the last")

    assert [entry.get("comment") for entry in load_entry_fields(fbr)] == ["x", None]


@pytest.mark.parametrize(("category_count", "keys"), [(12, "1"), (40, "3")])
def test_on_a_small_screen_the_criteria_stay_visible_below_the_categories(tmp_path, category_count, keys):
    @run_review(create_project(tmp_path, category_count=category_count))
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys(f"c x enter {keys}")
        assert all(text in driver.screen for text in (*CRITERIA, f"Kind {category_count}", "? help"))


def test_on_a_large_screen_the_definitions_are_shown_and_hidden_names_are_not(tmp_path):
    fbr = create_project(tmp_path, criteria=CRITERIA | {"judge": {"hidden": True}})
    rubric = fbr.config["rubric"]
    fbr.update_config(rubric=rubric | {"categories": rubric["categories"] | {"Retired": {"hidden": True}}})

    @run_review(fbr, size=(160, 50))
    async def _(driver):
        await driver.wait_for_text("Definition 12, which is long.")
        assert "x ○ N/A" in driver.screen
        assert not any(text in driver.screen for text in ("judge", "Retired"))
