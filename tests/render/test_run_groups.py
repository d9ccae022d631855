"""The Markdown plan, grouped by run."""

import json
import re

import pytest

from reconciler.backends.local.backend import LocalBackend
from tests.fakes.uipath import TOOL_SPAN
from tests.helpers.cli_runner import Project
from tests.helpers.markdown import RenderedMarkdown
from tests.helpers.runs import create_local_project
from tests.helpers.service_drivers import make_trace_id
from tests.render.test_markdown import MARKUP_STRINGS, get_markdown_plan


def make_verdict(number, reviewer="qa-1", sentiment="positive", **fields):
    return {"trace": make_trace_id(number), "reviewer": reviewer, "sentiment": sentiment, **fields}


def get_context_plan(fbr, output_format="markdown"):
    return fbr("plan", "--context", "--format", output_format).stdout


@pytest.fixture
def fbr(tmp_path):
    return create_local_project(tmp_path, 12, rubric={"criteria": {"score": {"pass_from": 3}}})


def test_a_run_has_its_question_and_answer_once_and_a_line_for_each_verdict(fbr):
    fbr.write_entries(
        make_verdict(1, sentiment="negative", comment="Two\nlines", categories=["Tone"], metadata={"a": 1}),
        make_verdict(1, sentiment=None, name="score", value=2),
        make_verdict(1, sentiment=None, expected="42"),
    )
    assert re.sub(
        r" \| feedback/a.yaml:\d+", "", RenderedMarkdown(get_context_plan(fbr)).code
    ).splitlines() == [
        f"@@ trace {make_trace_id(1)} @@",
        "    > prompt: Question 1",
        "    > output: Answer 1",
        '+ qa-1: negative | [Tone] | Two lines | metadata: {"a": 1}',
        '+ qa-1 expected_response | expected: "42"',
        "+ qa-1 score: 2 (negative)",
    ]


def test_runs_are_ordered_by_the_outcomes_of_all_their_entries(fbr):
    fbr.update_target(missing_traces="create")
    applied = [make_verdict(number, "qa-2", "negative") for number in (2, 4)] + [make_verdict(2)]
    fbr.write_entries(*applied)
    fbr.apply_and_verify()
    fbr.write_entries(
        *applied,
        make_verdict(1),
        make_verdict(2, final=True),
        make_verdict(3, sentiment="negative"),
        make_verdict(4),
        make_verdict(5, sentiment=None, draft=True, comment="Unsure"),
        {"session": "s1", "sentiment": "positive"},
    )
    summary, disputed, negative, others = re.split(
        r"#### Disputed runs \(1\)|#### Negative runs \(1\)|<summary>3 other runs", get_context_plan(fbr)
    )
    assert "1 draft not applied" in summary
    assert re.search(r"Question 4\n.*\n\+ qa-1: positive.*\n  qa-2: negative \(unchanged\)\n", disputed)
    assert "Question 3" in negative
    assert "+ FINAL qa-1: positive" in others
    assert "@@ whole session s1 @@" in others


def test_the_verdicts_on_a_span_follow_those_on_the_run(uipath, tmp_path):
    fbr = Project.from_service(uipath, tmp_path / "uipath")
    address = uipath.make_address(1)
    fbr.write_entries(
        address | {"span": TOOL_SPAN, "reviewer": "qa-1"},
        address | {"span": TOOL_SPAN, "reviewer": "qa-2"},
        address | {"span": "agent"},
    )
    run_lines, span_lines = get_context_plan(fbr).split(f"@@ span {TOOL_SPAN[-16:]} @@")
    assert (run_lines.count("What is my total?"), run_lines.count("\n+ "), span_lines.count("\n+ ")) == (
        1,
        1,
        2,
    )


def test_a_delete_shows_the_question_unless_its_run_does(fbr):
    fbr.write_entries(*(make_verdict(number, reviewer) for number in (1, 2) for reviewer in ("qa-1", "qa-2")))
    fbr.apply_and_verify()
    fbr.write_entries(make_verdict(2, "qa-3"))
    text = get_context_plan(fbr)
    assert [text.count(part) for part in ("- delete", "Question 1", "Question 2")] == [4, 1, 1]


@pytest.mark.parametrize("text", MARKUP_STRINGS)
def test_questions_answers_and_verdicts_stay_text(local_project, monkeypatch, text):
    monkeypatch.setattr(LocalBackend, "get_trace_url", lambda self, address: "http://127.0.0.1/t")

    def render_plan(text):
        local_project.update_target(traces="traces.jsonl", missing_traces="create")
        local_project.write_file(
            "traces.jsonl", json.dumps({"trace": "t1", "input": text, "output": text * 9})
        )
        fields = {"trace": "t1", "reviewer": text, "name": text, "value": text, "comment": text}
        local_project.write_entries(
            fields, {"session": text.replace("/", ""), "event": "e1", "expected": text}
        )
        return RenderedMarkdown(get_context_plan(local_project))

    plain_page, markup_page = render_plan("plain"), render_plan(text)
    assert markup_page.tags == plain_page.tags
    assert not any(part in markup_page.prose for part in ("@", "<", "|", "#", "`"))


@pytest.mark.parametrize("output_format", ["text", "markdown"])
@pytest.mark.parametrize(
    ("fields", "renamed", "expected_edit"),
    [
        ({"name": "quality"}, {"criteria": {"score": "quality"}}, "-   name: score\n+   name: quality\n"),
        ({"reviewer": "qa-9"}, {"reviewers": {"qa-1": "qa-9"}}, "-   reviewer: qa-1\n+   reviewer: qa-9\n"),
        ({"categories": ["Style"]}, {}, "-   categories: Tone\n+   categories: Style\n"),
    ],
)
def test_a_rename_is_one_shared_edit_even_with_context(fbr, output_format, fields, renamed, expected_edit):
    entries = [
        make_verdict(number, sentiment=None, name="score", value=number % 5, categories=["Tone"])
        for number in range(1, 13)
    ]
    fbr.write_entries(*entries)
    fbr.apply_and_verify()
    fbr.update_config(renamed=renamed, rubric={"criteria": {fields.get("name", "score"): {"pass_from": 3}}})
    fbr.write_entries(*(entry | fields for entry in entries))
    text = get_context_plan(fbr, output_format)
    assert "~ update 12 entries in the same way" in text
    assert (text.count(expected_edit), "Question" in text) == (1, False)


def test_changed_verdicts_keep_their_questions_although_the_edits_are_identical(fbr):
    fbr.write_entries(*(make_verdict(number) for number in range(1, 7)))
    fbr.apply_and_verify()
    fbr.write_entries(*(make_verdict(number, sentiment="negative") for number in range(1, 7)))
    text = get_context_plan(fbr)
    assert (text.count("prompt: Question"), text.count("-   sentiment: positive")) == (6, 6)
    assert "update 6 entries in the same way" in get_markdown_plan(fbr)
