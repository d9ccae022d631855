"""The screen content of `fbr review`."""

import os
import signal
import time
from unittest import mock

from rich.cells import cell_len

from tests.fakes.uipath import AGENT_SPAN
from tests.helpers.copies import create_copy
from tests.helpers.otlp import format_line, make_span
from tests.helpers.platforms import skip_on_windows
from tests.helpers.runs import add_local_run, add_run, load_entry_fields
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.tui_driver import run_review

MARKUP_AND_ESCAPES = "[bold]x[/] [@click=app.quit]y \x1b]0;title\x07\x1b[2J\x9b\u202e"


def make_messages(*, result="45", answer="It is 45."):
    call = {"id": "c", "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
    return [
        {"role": "system", "content": "Be kind. " * 30 + "Finally."},
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Good day"},
        {"role": "user", "content": "What is my total?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": result},
        {"role": "assistant", "content": answer},
    ]


def test_the_system_prompt_history_and_tool_calls_start_collapsed_and_can_be_expanded(local_project):
    add_local_run(local_project, 1, messages=make_messages(result="word " * 20 + "Last"), error="timed out")

    @run_review(local_project, size=(80, 40))
    async def _(driver):
        await driver.wait_for_text("timed out")
        assert not any(text in driver.screen for text in ("Finally", "Good day", "Last"))
        await driver.press_keys("t")
        await driver.wait_for_text("Last")
        await driver.press_keys("left space")
        await driver.wait_for_text("Good day")
        await driver.pilot.click("ConversationView", offset=(3, 0))
        await driver.wait_for_text("Finally")


def test_blind_hides_existing_feedback_until_toggled(fbr, service):
    fbr.write_entries(
        add_run(fbr, service, 1) | {"reviewer": "qa-2", "comment": "From git", "expected": "45"}
    )
    service.add_unmanaged_record(1, "From a user")

    @run_review(fbr, "--blind")
    async def _(driver):
        await driver.wait_for_text("Question 1")
        assert not any(text in driver.screen for text in ("From", "negative", "qa-2"))
        await driver.press_keys("h")
        assert all(text in driver.screen for text in ("From git", "From a user", "(qa-2, not applied yet)"))


def test_keys_open_the_help_and_the_trace_url(local_project):
    local_project.update_config(rubric={"categories": {"Tone": "Is rude."}})
    add_local_run(local_project, 1, input="Question", url="http://127.0.0.1/trace/1")

    @run_review(local_project)
    async def _(driver):
        await driver.wait_for_text("Question")
        await driver.press_keys("? y")
        assert "undo the last save" in driver.screen
        await driver.press_keys("end")
        await driver.wait_for_text("Tone: Is rude.")
        with mock.patch("webbrowser.open") as open_browser:
            await driver.press_keys("escape o")
        open_browser.assert_called_once_with("http://127.0.0.1/trace/1")

    assert not (local_project.root / "feedback").exists()


def test_a_megabyte_of_wide_characters_wraps_and_scrolls_to_the_end(local_project):
    add_local_run(local_project, 1, messages=make_messages(answer="日本語の文章。" * 50_000 + "終わり"))

    @run_review(local_project)
    async def _(driver):
        await driver.wait_for_text("日本語")
        assert set(map(cell_len, driver.screen.split("\n"))) == {80}
        await driver.press_keys("left left left space end")
        await driver.wait_for_text("終わり")


def test_the_final_output_stays_visible_with_five_thousand_spans(fbr, service, server):
    add_run(fbr, service, 1)
    server.max_spans = 10_000
    for index in range(5000):
        payload = {"arguments": {"n": index}, "result": "ok"}
        server.add_span(
            make_trace_id(1), f"{0x1000 + index:016x}", AGENT_SPAN, f"tool_{index}", "toolCall", payload
        )

    @run_review(fbr)
    async def _(driver):
        await driver.wait_for_text("Answer 1")
        assert "5,001 tool calls" in driver.screen
        await driver.press_keys("p 4 9 9 9 enter y")

    assert load_entry_fields(fbr)[0]["span"] == f"{0x1000 + 4999:016x}"


@skip_on_windows("there is no pty")
def test_markup_and_escape_sequences_in_a_trace_are_escaped_on_a_real_terminal(local_project, request):
    add_local_run(
        local_project,
        1,
        messages=make_messages(result=MARKUP_AND_ESCAPES, answer=MARKUP_AND_ESCAPES),
        agent_version=MARKUP_AND_ESCAPES,
        error=MARKUP_AND_ESCAPES,
    )
    add_local_run(local_project, 0, input="Second")
    local_project.write_entries(
        {
            "trace": make_trace_id(1),
            "reviewer": MARKUP_AND_ESCAPES,
            "comment": MARKUP_AND_ESCAPES,
            "categories": [MARKUP_AND_ESCAPES],
        }
    )
    local_project.env |= {"TERM": "xterm", "COLUMNS": "200", "LINES": "50"}
    master_fd, slave_fd = os.openpty()
    process = local_project.start_process(
        "review", "--reviewer", "qa", stdin=slave_fd, stdout=slave_fd, stderr=slave_fd
    )
    request.addfinalizer(process.kill)
    os.close(slave_fd)
    os.set_blocking(master_fd, False)
    output = b""
    with open(master_fd, "r+b", buffering=0) as file:
        for expected_output, keys in ((b"Feedback", b"ty"), (b"Second", None), (b"judged 1 of 2", b"")):
            deadline = time.monotonic() + 30
            while expected_output not in output:
                assert time.monotonic() < deadline, output[-3000:].decode(errors="replace")
                output += file.read(65536) or b""
                time.sleep(0.01)
            process.send_signal(signal.SIGTERM) if keys is None else file.write(keys)
        assert process.wait() == 0
    assert rb"[bold]x[/] [@click=app.quit]y \x1b]0;title\x07\x1b[2J\x9b\u202e" in output
    assert not any(code.encode() in output for code in ("\x1b]0;title", "title\x07", "\x9b", "\u202e"))


def test_documents_follow_the_answer_and_can_be_expanded(local_project):
    document = {"content": "word " * 20 + "Last", "id": "faq-7", "score": 0.5, "metadata": {"page": 3}}
    add_local_run(local_project, 1, input="Total?", output="45", documents=[document])

    @run_review(local_project)
    async def _(driver):
        await driver.wait_for_text("▸ [1, faq-7, score 0.5] word")
        assert not any(text in driver.screen for text in ("Last", "states no"))
        await driver.press_keys("space")
        await driver.wait_for_text("Last")
        assert '{"page": 3}' in driver.screen


def test_a_null_question_is_stated_and_the_spans_are_shown(local_project):
    span = make_span(1, 1, attributes={"acme.text": "Where is it?"})
    local_project.write_file("otel.json", format_line(span))
    local_project.update_target(traces="otel.json")
    for fbr in (local_project, create_copy(local_project)):

        @run_review(fbr, size=(80, 50))
        async def _(driver):
            await driver.wait_for_text("The trace states no question and no answer.")
            assert "▾ step 1" in driver.screen
            await driver.press_keys("right space")
            await driver.wait_for_text('"acme.text": "Where is it?"')


def test_a_markdown_table_is_laid_out_unless_it_is_code_or_would_lose_a_cell(local_project):
    table = "| Dish | Price |\n|---|--:|\n| [bold]Soup\x1b | 9 \\| 10 |\n"
    answer = f"Menu:\n{table}\n```\n| In | Code |\n|---|---|\n```\n\n| A | B |\n|---|---|\n| 1 | 2 | Extra |"
    add_local_run(local_project, 1, input="Question", output=answer)

    @run_review(local_project)
    async def _(driver):
        await driver.wait_for_text("│ [bold]Soup\\x1b │ 9 | 10 │")
        assert all(text in driver.screen for text in ("Menu:", "| In | Code |", "| 1 | 2 | Extra |"))


def add_session_runs(fbr, count):
    for number in range(1, count + 1):
        add_local_run(fbr, number, session="s1", input=f"Question {number}", output=f"Answer {number}")


def test_the_earlier_turns_of_a_session_are_above_the_run(local_project):
    add_session_runs(local_project, 8)

    @run_review(local_project)
    async def _(driver):
        await driver.wait_for_text("Answer 8")
        assert (
            driver.screen.index("Answer 7")
            < driver.screen.index("This run")
            < driver.screen.index("Question 8")
        )
        await driver.press_keys("home")
        await driver.wait_for_text("Question 1")


def test_a_whole_session_shows_every_turn_and_its_entry_has_only_a_session(local_project):
    add_session_runs(local_project, 2)
    turn_entry = {"trace": make_trace_id(2), "reviewer": "qa", "sentiment": "positive"}
    local_project.write_entries(turn_entry)

    @run_review(local_project, "--sessions")
    async def _(driver):
        await driver.wait_for_text("Answer 2")
        assert "Answer 1" in driver.screen
        assert "None" not in driver.screen
        await driver.press_keys("n")
        await driver.wait_for_text("You judged 1")

    session_entry = {"session": "s1", "reviewer": "qa", "sentiment": "negative", "trace_time": mock.ANY}
    assert load_entry_fields(local_project) == [session_entry, turn_entry]
