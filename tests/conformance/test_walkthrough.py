"""The walkthrough's loop, from free notes to an export, on every back end."""

import json
from collections import Counter

import pytest

from tests.helpers.console_blocks import LOOP_HEADING, read_page, run_console_blocks
from tests.helpers.runs import add_run

RUN_COUNT = 40
CATEGORIES = ["Too long", "Wordy", "Wrong total", "No source", "Rude"]
NEGATIVE_COUNT = 20  # The first reviewer fails the first runs, with each category in turn.
DISPUTED_COUNT = 4  # The second reviewer passes the first of those.


def format_keys(text):
    return " ".join("space" if character == " " else character for character in text)


def create_script(get_keys, screen_count=RUN_COUNT):
    async def press_keys(driver):
        for index in range(screen_count):
            await driver.wait_for_text(f" {index + 1}/{screen_count} ")
            await driver.wait_for_text("User")
            await driver.press_keys(get_keys(index))

    return press_keys


def get_verdict_keys(index):
    if index >= NEGATIVE_COUNT:
        return "y"
    if index < len(CATEGORIES):
        return f"a {format_keys(CATEGORIES[index])} enter n"
    return f"{index % len(CATEGORIES) + 1} n"


@pytest.mark.slow
def test_the_loop_from_notes_to_an_export_needs_no_editor(fbr, service):
    has_real_server = service.target["backend"] in ("mlflow", "phoenix")
    for number in range(1, RUN_COUNT + 1):
        service.make_address(number) if has_real_server else add_run(fbr, service, number)
    scripts = [
        create_script(lambda index: f"d {format_keys(str(index))} enter"),
        create_script(get_verdict_keys),
        create_script(lambda index: "n" if DISPUTED_COUNT <= index < NEGATIVE_COUNT else "y"),
        create_script(lambda index: "1 enter", DISPUTED_COUNT),
    ]
    section = read_page("walkthrough.md").partition(LOOP_HEADING)[2]
    assert run_console_blocks(fbr, section, review_scripts=scripts) == 12

    fbr("plan", "--exit-code")
    outcomes = [
        json.loads(line)["outcomes"]["overall"] for line in fbr.read_file("failures.jsonl").splitlines()
    ]
    assert sum(outcome["final"] for outcome in outcomes) == DISPUTED_COUNT
    categories = Counter(category for outcome in outcomes for category in outcome["categories"])
    assert categories == {"Too long": 8, "Wrong total": 4, "No source": 4, "Rude": 4}
