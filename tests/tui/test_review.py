"""The entries that the keys of `fbr review` write to the feedback files."""

from unittest import mock

import pytest

from tests.fakes.uipath import TOOL_SPAN
from tests.helpers.cli_runner import Project
from tests.helpers.runs import (
    add_local_run,
    add_run,
    create_local_project,
    expire_run,
    get_run_time,
    load_entry_fields,
)
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.tui_driver import run_review

CRITERIA = {"correctness": {"values": [0, 1, 2], "pass": [2]}, "helpfulness": {"min": 0, "max": 1}}


def make_qa_entry(index, **fields):
    trace_time = get_run_time(index).replace("Z", ".000Z")
    return {"trace": make_trace_id(index), "reviewer": "qa", "trace_time": trace_time, **fields}


def test_each_verdict_is_written_before_the_next_trace_is_displayed(tmp_path):
    fbr = create_local_project(tmp_path, 4, rubric={"categories": [f"Kind {n}" for n in range(1, 13)]})

    async def enter_two_verdicts(driver):
        await driver.wait_for_text("Question 4")
        await driver.press_keys("y")
        assert load_entry_fields(fbr) == [make_qa_entry(4, sentiment="positive")]
        await driver.wait_for_text("Question 3")
        await driver.press_keys("1 2 n")
        assert load_entry_fields(fbr)[0] == make_qa_entry(3, sentiment="negative", categories=["Kind 12"])

    result = run_review(fbr)(enter_two_verdicts)
    assert "qa judged 2 of 4 traces, in 2 entries" in result.stdout

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("y y")
        await driver.wait_for_text("You judged 2 of 2 traces")

    assert run_review(fbr)(None).stdout == "No trace is left for qa to review.\n"
    assert not (tmp_path / ".fbr/local.db").exists()


def test_values_a_comment_and_an_expected_answer_become_entries(tmp_path):
    fbr = create_local_project(tmp_path, 1, rubric={"criteria": CRITERIA})

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 1")
        await driver.press_keys("enter")
        await driver.wait_for_text("there is no verdict yet")
        await driver.press_keys("7")
        await driver.wait_for_text("correctness has no choice 7")
        await driver.press_keys("0 tab 7 enter")
        await driver.wait_for_text("`helpfulness` cannot be 7")
        await driver.press_keys(
            "backspace 0 comma 5 enter c n o ctrl+j y enter e 4 5 enter a N e w enter enter"
        )

    assert load_entry_fields(fbr) == [
        make_qa_entry(1, name="correctness", value=0, comment="no\ny", categories=["New"]),
        make_qa_entry(1, expected="45"),
        make_qa_entry(1, name="helpfulness", value=0.5),
    ]


def test_required_fields_are_prompted_for_before_advancing(tmp_path):
    rubric = {"categories": ["Tone"], "negative_needs": ["categories", "comment"]}
    fbr = create_local_project(tmp_path, 2, rubric=rubric | {"metadata": {"required": ["t"]}})

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("n")
        await driver.wait_for_text("the verdict is negative, so the rubric requires a category")
        await driver.press_keys("1 enter x enter")
        await driver.wait_for_text("the metadata does not match")
        await driver.press_keys('{ " t " : 1 } enter')
        await driver.wait_for_text("Question 1")

    assert load_entry_fields(fbr) == [
        make_qa_entry(2, sentiment="negative", comment="x", categories=["Tone"], metadata={"t": 1})
    ]


@pytest.mark.parametrize("path", ["feedback", "all.yaml"])
def test_going_back_replaces_a_verdict_and_undo_restores_the_files(tmp_path, path):
    fbr = create_local_project(tmp_path, 3)
    fbr.update_target(path=path)
    file_name = "feedback/a.yaml" if path == "feedback" else path
    fbr.write_file(file_name, f"# Mine\nfeedback:\n  - {{trace: {make_trace_id(9)}, sentiment: positive}}\n")
    original_files = fbr.read_all_files()

    def get_sentiments():
        return [entry["sentiment"] for entry in load_entry_fields(fbr) if "reviewer" in entry]

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 3")
        await driver.press_keys("y")
        await driver.wait_for_text("Question 2")
        await driver.press_keys("y b b n")
        assert get_sentiments() == ["positive", "negative"]
        await driver.press_keys("u")
        assert get_sentiments() == ["positive", "positive"]
        await driver.press_keys("u u u")
        await driver.wait_for_text("nothing to undo")

    assert {
        file: data for file, data in fbr.read_all_files().items() if ".fbr" not in file.parts
    } == original_files


def test_a_concurrently_edited_entry_is_not_overwritten(tmp_path):
    fbr = create_local_project(tmp_path, 1)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 1")
        await driver.press_keys("y")
        (file,) = tmp_path.glob("feedback/*.yaml")
        file.write_text(file.read_text() + "    comment: By hand\n")
        await driver.press_keys("b n")
        await driver.wait_for_text("Not saved")

    assert load_entry_fields(fbr) == [make_qa_entry(1, sentiment="positive", comment="By hand")]


def test_a_concurrently_added_verdict_is_not_duplicated(tmp_path):
    fbr = create_local_project(tmp_path, 1)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 1")
        fbr.write_entries(make_qa_entry(1))
        await driver.press_keys("y")
        await driver.wait_for_text("Not saved")

    assert load_entry_fields(fbr) == [make_qa_entry(1, sentiment="negative")]


def test_quitting_warns_about_unsaved_input(tmp_path):
    @run_review(create_local_project(tmp_path, 2))
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("c q enter s q")
        await driver.wait_for_text("on trace 1 is not saved")
        assert driver.app.return_code is None
        await driver.pilot.press("q")
        assert driver.app.return_code == 0


def test_a_verdict_can_address_one_span(fbr, service):
    add_run(fbr, service, 1)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 1")
        await driver.press_keys("p g e t enter")
        assert "Question 1" not in driver.screen
        await driver.press_keys("e 4 enter n")

    assert load_entry_fields(fbr) == [
        make_qa_entry(1, span=TOOL_SPAN, sentiment="negative", expected="4", agent_version="1.2.0")
    ]
    fbr.apply_and_verify()


def test_on_google_a_verdict_addresses_a_turn_or_one_of_its_events(google, tmp_path):
    fbr = Project.from_service(google, tmp_path)
    for index in (1, 2):
        add_run(fbr, google, index)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("y")
        await driver.wait_for_text("Question 1")
        await driver.press_keys("p down enter n")

    assert [(entry["session"], entry["event"]) for entry in load_entry_fields(fbr)] == [
        ("s1", "ask"),
        ("s2", "answer"),
    ]
    fbr.apply_and_verify()


def test_traces_are_prefetched_and_a_server_error_loses_no_verdict(fbr, service, server):
    for index in range(13):
        add_run(fbr, service, index)

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Question 12")
        driver.app.review_session._queue.fetch_trace(1).result(timeout=10)
        server.inject_fault(500, times=10**6)
        await driver.press_keys("y " * 11)
        await driver.wait_for_text("This trace cannot be read")
        await driver.press_keys("y")
        assert [entry["span"] for entry in load_entry_fields(fbr)] == ["agent"] * 11
        server.faults.clear()
        await driver.press_keys("r")
        await driver.wait_for_text("12/13")


def test_the_reviewer_defaults_to_the_git_user_name(tmp_path):
    fbr = create_local_project(tmp_path, 1)
    with mock.patch("reconciler.cli.commands.review._has_terminal", return_value=True):
        assert "--reviewer NAME" in fbr("review", exit_code=2).stderr
    fbr.commit_changes()
    fbr.run_git("config", "user.name", "Reviewer One")

    @run_review(fbr, reviewer=None)
    async def _(driver):
        await driver.wait_for_text("Question 1")
        await driver.press_keys("y")

    assert load_entry_fields(fbr)[0]["reviewer"] == "Reviewer One"


def test_without_a_terminal_the_error_suggests_traces_and_add(local_project):
    assert "use `fbr traces` and then `fbr add`" in local_project("review", exit_code=2).stderr


def test_drafts_are_reopened_and_labelled_with_a_new_category(tmp_path):
    fbr = create_local_project(tmp_path, 2)

    async def press_keys(driver):
        await driver.wait_for_text("Question 2")
        await driver.press_keys("d A enter")
        await driver.wait_for_text("Question 1")
        await driver.press_keys("d B enter")

    result = run_review(fbr)(press_keys)
    assert "2 drafts saved" in result.stdout

    @run_review(fbr, "--drafts")
    async def _(driver):
        await driver.wait_for_text("comment: A")
        await driver.press_keys("a C ctrl+j D enter n")
        await driver.wait_for_text("comment: B")
        await driver.wait_for_text("Question 1")
        await driver.press_keys("1 enter")

    assert load_entry_fields(fbr) == [
        make_qa_entry(1, draft=True, comment="B", categories=["C"]),
        make_qa_entry(2, sentiment="negative", comment="A", categories=["C"]),
    ]
    assert "C: D" in fbr.read_file("fbr.yaml")


def test_disputed_verdicts_are_side_by_side_and_are_settled_by_a_digit_or_a_value(tmp_path):
    fbr = create_local_project(tmp_path, 1, rubric={"criteria": CRITERIA})
    fbr.write_entries(
        make_qa_entry(1, reviewer="qa-1", sentiment="positive", comment="Fine"),
        make_qa_entry(1, reviewer="qa-2", sentiment="negative", comment="[red]Bad"),
        make_qa_entry(1, reviewer="qa-1", name="correctness", value=2, sentiment="positive"),
        make_qa_entry(1, reviewer="qa-2", name="correctness", value=0),
    )

    async def press_keys(driver):
        await driver.wait_for_text("Reviewers differ on the overall verdict")
        assert any("Fine" in row and "[red]Bad" in row for row in driver.screen.split("\n"))
        await driver.press_keys("2 enter")
        await driver.wait_for_text("Reviewers differ on correctness")
        await driver.press_keys("tab 1 enter")

    result = run_review(fbr, "--disputed")(press_keys)
    assert "qa settled 2 of 2 disputed items" in result.stdout
    assert [entry for entry in load_entry_fields(fbr) if entry.get("final")] == [
        make_qa_entry(1, final=True, sentiment="negative", comment="[red]Bad"),
        make_qa_entry(1, final=True, name="correctness", value=1),
    ]


def test_a_queue_shows_progress_and_hides_an_overlap_until_it_is_judged(tmp_path):
    fbr = create_local_project(tmp_path, 2)
    fbr("queue", "create", "week", "--assign", "qa", "--assign", "qa-2", "--overlap", "1")
    fbr.write_entries(
        *(make_qa_entry(n, reviewer="qa-2", sentiment="negative", comment="Secret") for n in (1, 2))
    )

    @run_review(fbr, "--queue", "week")
    async def _(driver):
        await driver.wait_for_text("hidden until you")
        await driver.press_keys("h")
        assert "week: 0 of 2 done" in driver.screen
        assert "Secret" not in driver.screen
        await driver.press_keys("y b")
        await driver.wait_for_text("Secret")
        assert "week: 1 of 2 done" in driver.screen
        await driver.press_keys("u")
        await driver.wait_for_text("hidden until you")
        assert "week: 0 of 2 done" in driver.screen


def test_an_expired_run_of_a_queue_is_skipped_in_both_directions(fbr, service):
    for number in range(1, 41):
        add_run(fbr, service, number)
    fbr("queue", "create", "week", "--all", "--assign", "qa")
    expire_run(fbr, service, 2)

    async def press_keys(driver):
        await driver.wait_for_text("Question 40")
        await driver.app.run_action("move_index(37)")
        await driver.wait_for_text("Question 3")
        await driver.press_keys("s")
        await driver.wait_for_text("Question 1")
        assert "has expired, so it was skipped" in driver.screen
        await driver.press_keys("b")
        await driver.wait_for_text("Question 3")

    result = run_review(fbr, "--queue", "week")(press_keys)
    assert "expired" in result.stderr


def test_an_entry_has_only_the_kept_tags(tmp_path):
    fbr = create_local_project(tmp_path, 0, keep_tags=["tier"])
    add_local_run(fbr, 1, input="Question", output="Answer", tags={"tier": "gold", "user": "u-7"})

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Tags: tier=gold  user=u-7")
        await driver.press_keys("y")

    assert load_entry_fields(fbr) == [make_qa_entry(1, sentiment="positive", trace_tags={"tier": "gold"})]
