"""A run comes with the earlier turns of its session, and `--sessions` selects whole sessions."""

import pytest

from reconciler import UsageError
from tests.helpers.cli_runner import Project
from tests.helpers.runs import add_local_run, add_run, create_local_project, fetch_review_traces
from tests.helpers.service_drivers import make_trace_id

SYSTEM = {"role": "system", "content": "Be brief."}
TOOL_USE = [
    {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": "{}"}}]},
    {"role": "tool", "tool_call_id": "c", "content": "Found"},
]


def make_exchange(number, *steps):
    question, answer = f"Question {number}", f"Answer {number}"
    return [{"role": "user", "content": question}, *steps, {"role": "assistant", "content": answer}]


def list_texts(messages):
    return [message["content"] for message in messages]


def list_rows(fbr, *options):
    return fbr("traces", "--format", "json", *options).json


@pytest.fixture
def chat_project(tmp_path):
    """Create the session `a` with the runs 1, 3 and 5, the session `b` with 2 and 4, and the run 6."""
    fbr = create_local_project(tmp_path, 0)
    for number, session in enumerate(["a", "b", "a", "b", "a", None], start=1):
        status = "error" if number == 2 else "ok"
        add_local_run(fbr, number, session=session, messages=make_exchange(number), status=status)
    return fbr


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([], ["Question 1", None, "Found", "Answer 1", "Question 2", "Answer 2"]),
        (make_exchange(2), ["Question 1", None, "Found", "Answer 1"]),
        ([*make_exchange(1), *make_exchange(2)], []),
        ([*make_exchange(1, *TOOL_USE), *make_exchange(2)], []),
    ],
)
def test_no_turn_is_shown_twice(tmp_path, history, expected):
    fbr = create_local_project(tmp_path, 0)
    add_local_run(fbr, 1, session="a", messages=[SYSTEM, *make_exchange(1, *TOOL_USE)])
    add_local_run(fbr, 2, session="a", messages=[SYSTEM, *make_exchange(1), *make_exchange(2)])
    add_local_run(fbr, 3, session="a", messages=[SYSTEM, *history, *make_exchange(3)])
    (row,) = list_rows(fbr, "--limit", 1)
    assert list_texts(row.get("earlier_messages", [])) == expected
    (session,) = list_rows(fbr, "--sessions")
    all_messages = [SYSTEM, *make_exchange(1, *TOOL_USE), *make_exchange(2), *make_exchange(3)]
    assert list_texts(session["messages"]) == [message.get("content") for message in all_messages]


def test_a_question_that_is_asked_again_is_a_new_turn(tmp_path):
    fbr = create_local_project(tmp_path, 0)
    for number in (1, 2):
        add_local_run(fbr, number, session="a", messages=make_exchange(1))
    assert list_texts(list_rows(fbr)[0]["earlier_messages"]) == ["Question 1", "Answer 1"]
    assert len(list_rows(fbr, "--sessions")[0]["messages"]) == 4


def test_earlier_turns_are_those_of_the_same_session_whatever_the_filters(chat_project):
    (trace,) = fetch_review_traces(chat_project, reviewer="qa-1", search="Answer 3")
    assert [turn.text for turn in trace.earlier_turns] == ["Question 1", "Answer 1"]


def test_a_session_is_one_row_with_all_turns(chat_project):
    first, second = list_rows(chat_project, "--sessions")
    assert (first["session"], first["input"], first["output"]) == ("a", "Question 1", "Answer 5")
    assert list_texts(second["messages"]) == ["Question 2", "Answer 2", "Question 4", "Answer 4"]
    assert (second["status"], second["time"]) == ("error", "2026-02-03T12:04:00.000Z")
    assert first.keys().isdisjoint(["trace", "event"])


def test_filters_select_the_sessions_that_have_a_matching_run(chat_project):
    def list_sessions(*options):
        return [
            (row["session"], len(row["messages"])) for row in list_rows(chat_project, "--sessions", *options)
        ]

    chat_project.write_entries({"trace": make_trace_id(1)})
    for options in (
        ["--search", "answer 3"],
        ["--negative"],
        ["--trace-id", make_trace_id(3)],
        ["--limit", 1],
    ):
        assert list_sessions(*options) == [("a", 6)], options
    assert list_sessions("--errored") == list_sessions("--session", "b") == [("b", 4)]
    assert len(list_sessions("--sample", 1)) == 1


def test_verdicts_on_a_session_and_on_its_turns_are_separate(chat_project):
    chat_project.write_entries(
        {"session": "b", "reviewer": "qa-1"},
        {"trace": make_trace_id(1), "reviewer": "qa-1", "sentiment": "positive"},
    )
    chat_project("apply")
    for option in ("--reviewed", "--negative"):
        (row,) = list_rows(chat_project, "--sessions", option)
        assert (row["session"], [record["sentiment"] for record in row["feedback"]]) == ("b", ["negative"])
    (trace,) = fetch_review_traces(chat_project, reviewer="qa-1", sessions=True)
    assert (trace.verdict_address.to_json(), trace.entries, trace.feedback) == ({"session": "a"}, [], [])
    assert "which --sessions selects: 1" in chat_project("traces", "--reviewed").stderr


@pytest.mark.parametrize("options", [["--sessions"], ["--search", "Answer 5"]])
def test_a_copy_keeps_the_turns(chat_project, options):
    expected = list_rows(chat_project, *options)
    chat_project("traces", "-o", "copy.jsonl", *options)
    chat_project.update_target(traces="copy.jsonl")
    assert list_rows(chat_project, *options) == expected


def test_google_has_whole_sessions_and_the_turns_before_a_long_history(tmp_path, google):
    fbr = Project.from_service(google, tmp_path)
    add_run(fbr, google, 1)
    for number in range(2, 29):
        google.server.add_event("s1", f"ask-{number}", "user", {"text": f"Question {number}"})
        google.server.add_event("s1", f"answer-{number}", "Support", {"text": f"Answer {number}"})
    expected = list_texts(message for number in range(1, 29) for message in make_exchange(number))
    (row,) = list_rows(fbr, "--limit", 1)
    assert list_texts([*row["earlier_messages"], *row["messages"]]) == expected
    (session,) = list_rows(fbr, "--sessions")
    assert list_texts(session["messages"]) == expected
    with pytest.raises(UsageError, match="has no record for a whole session"):
        fetch_review_traces(fbr, reviewer="qa-1", sessions=True)


def test_uipath_has_no_sessions(tmp_path, uipath):
    fbr = Project.from_service(uipath, tmp_path)
    add_run(fbr, uipath, 1)
    assert "UiPath has no sessions" in fbr("traces", "--sessions").stderr
