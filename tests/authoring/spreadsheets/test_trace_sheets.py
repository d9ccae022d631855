"""What a spreadsheet from `traces` shows."""

import json

import openpyxl
import pytest

from tests.helpers.runs import add_local_run, create_local_project, load_entry_fields
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.spreadsheets import edit_sheet, import_file, read_sheet, write_exact_entries

A = make_trace_id(1)
RUBRIC = {
    "categories": {"Session": "Forgets a turn.", "Old": {"description": "Retired.", "hidden": True}},
    "criteria": {
        "cites": {"values": ["yes", "no"], "pass": ["yes"], "not_applicable": ["N/A"], "required": True},
        "score": {"min": 0, "max": 1, "not_applicable": ["NA"], "description": "=How useful?"},
        "judge": {"hidden": True},
    },
}
both_formats = pytest.mark.parametrize("name", ["s.xlsx", "s.csv"])


@pytest.fixture
def fbr(tmp_path):
    return create_local_project(tmp_path, 0, rubric=RUBRIC)


def make_call_messages(number, result, error=None):
    call = {"id": f"c{number}", "function": {"name": f"tool{number}", "arguments": '{"id": 7}'}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": result, "error": error},
    ]


def make_messages(*steps):
    return [{"role": "user", "content": "Where?"}, *steps, {"role": "assistant", "content": "Here."}]


@both_formats
def test_a_row_shows_earlier_turns_tool_calls_documents_and_tags(fbr, name):
    add_local_run(fbr, 1, session="s", input="Hello", output="Hi")
    messages = make_messages(*make_call_messages(1, "=shipped"), *make_call_messages(2, None, "timeout"))
    system_message = {"role": "system", "content": "Be\nbrief."}
    documents = [{"content": "Refunds take 5 days.", "id": "faq-7"}]
    add_local_run(
        fbr, 2, session="s", messages=[system_message, *messages], documents=documents, tags={"a": "b"}
    )
    fbr("traces", "-o", name)
    row = read_sheet(fbr, name)[0]
    assert (row["earlier_turns"], row["input"], row["output"]) == (
        "User: Hello\n\nAssistant: Hi",
        "Where?",
        "Here.",
    )
    assert (
        row["tool_calls"]
        == 'Call: tool1({"id": 7})\nResult: =shipped\n\nCall: tool2({"id": 7})\nFAILED: timeout'
    )
    assert ("Refunds take 5 days." in row["documents"], "faq-7" in row["documents"]) == (True, True)
    assert (json.loads(row["tags"]), row["system_prompt"]) == ({"a": "b"}, "Be brief.")
    assert fbr("add", "--from", name).stderr == ""
    fbr("traces", "-o", name)


def test_text_that_no_row_can_show_continues_in_another_worksheet(fbr):
    output = "".join(f"Sentence {number}. " for number in range(5000))
    calls = [message for number in range(20) for message in make_call_messages(number, "word " * 100)]
    add_local_run(fbr, 1, input="Short", output="A\n" * 20)
    add_local_run(
        fbr, 2, output=output, messages=make_messages(*calls, *make_call_messages(20, None, "denied"))
    )
    fbr("traces", "-o", "s.xlsx")
    long_row, short_row = read_sheet(fbr, "s.xlsx")
    assert long_row["tool_calls"] == '1 of 21 calls failed:\nCall: tool20({"id": 7})\nFAILED: denied'
    assert (long_row["full_text"], short_row["full_text"]) == (
        "Full text, row 2",
        "",
    )
    workbook = openpyxl.load_workbook(fbr.root / "s.xlsx")
    assert [workbook.active.row_dimensions[number].height for number in (2, 3)] == [408.75, 318.75]
    chunks = [text for _, text in workbook["Full text"].values]
    assert output in "".join(chunks)
    assert all(f"tool{number}(" in "".join(chunks) for number in range(21))
    assert max(sum(len(line) // 140 + 1 for line in chunk.split("\n")) for chunk in chunks) <= 27
    assert fbr("add", "--from", "s.xlsx").stderr == ""


def test_a_workbook_defines_and_offers_only_what_is_not_hidden(fbr):
    add_local_run(fbr, 1, input="Question", output="Answer")
    fbr("traces", "-o", "s.xlsx")
    workbook = openpyxl.load_workbook(fbr.root / "s.xlsx")
    assert [[text or "" for text in row] for row in workbook["Rubric"].values][1:] == [
        ["cites", "yes, no. Pass: yes. Not applicable: N/A. Required.", ""],
        ["score", "A number from 0 up to 1. Not applicable: NA.", "=How useful?"],
        ["categories", "Session", "Forgets a turn."],
    ]
    assert workbook["Rubric"]["C3"].data_type == "s"
    choices = [list(filter(None, row)) for row in workbook["Choices"].values if any(row)]
    assert choices == [["positive", "negative"], ["Session"], ["yes", "no", "N/A"], ["NA"]]
    headings = {cell.value: cell for cell in workbook.active[1]}
    assert ("judge" in headings, headings["cites"].number_format) == (False, '@" *"')
    assert workbook.active.column_dimensions[headings["tags"].column_letter].hidden
    edit_sheet(fbr, "s.xlsx", score="NA")
    assert fbr("add", "--from", "s.xlsx").stderr == (
        "notice: the required criterion `cites` has no value: row 2 of the sheet `Traces`\n"
    )
    import_file(fbr, f"trace,cites *\n{A},n/a\n")
    assert [entry["value"] for entry in load_entry_fields(fbr)] == ["N/A", "NA"]


def test_a_long_definition_keeps_the_drop_down(fbr):
    fbr.update_config(rubric={"criteria": {"tone": {"values": [1, 2], "description": "😀" * 300}}})
    add_local_run(fbr, 1)
    fbr("traces", "-o", "s.xlsx")
    rules = openpyxl.load_workbook(fbr.root / "s.xlsx").active.data_validations.dataValidation
    (rule,) = (rule for rule in rules if rule.prompt.startswith("1, 2."))
    assert (rule.type, len(rule.prompt.encode("utf-16-le")) <= 2 * 255) == ("list", True)


def test_a_row_without_edits_may_have_a_rounded_id(fbr):
    add_local_run(fbr, 1)
    fbr("traces", "-o", "s.csv")
    edit_sheet(fbr, "s.csv", trace="1.23E+31")
    assert "Skipped 1 row" in fbr("add", "--from", "s.csv").stdout
    edit_sheet(fbr, "s.csv", comment="Note")
    assert "lost digits" in fbr("add", "--from", "s.csv", exit_code=2).stderr


def test_a_csv_file_has_the_definitions_in_its_first_row(fbr):
    for number in (1, 2):
        add_local_run(fbr, number)
    fbr("traces", "-o", "s.csv")
    assert ["Session | Forgets a turn." in row["rubric"] for row in read_sheet(fbr, "s.csv")] == [True, False]


@both_formats
def test_new_entries_get_the_kept_tags(fbr, name):
    fbr.update_config(keep_tags=["plan"])
    add_local_run(fbr, 1, tags={"plan": "größe\x85", "email": "a@example.com"})
    fbr("traces", "-o", name)
    fbr("add", "--from", name, "--positive")
    assert load_entry_fields(fbr)[0]["trace_tags"] == {"plan": "größe\x85"}


@both_formats
def test_a_session_is_one_row_and_gets_one_verdict(fbr, name):
    for number in (1, 2):
        add_local_run(fbr, number, session="s", input=f"Q{number}", output=f"A{number}")
    fbr("traces", "--sessions", "-o", name)
    (row,) = read_sheet(fbr, name)
    assert row["conversation"] == "User: Q1\n\nAssistant: A1\n\nUser: Q2\n\nAssistant: A2"
    edit_sheet(fbr, name, sentiment="fail")
    fbr("add", "--from", name)
    assert load_entry_fields(fbr) == [
        {"session": "s", "sentiment": "negative", "trace_time": "2026-02-03T12:02:00.000Z"}
    ]
    heading, *lines = fbr("traces", "--sessions").stdout.splitlines()
    assert heading.startswith("session s  ")
    assert [line.split()[1] for line in lines[:4]] == ["Q1", "A1", "Q2", "A2"]


def test_drafts_are_shown_apart_from_verdicts(fbr):
    add_local_run(fbr, 1)
    write_exact_entries(fbr, {"trace": A, "reviewer": "qa-1", "draft": True, "comment": "Odd"})
    assert fbr("traces").stdout.splitlines()[1:] == ["  draft   qa-1: Odd"]
    fbr("traces", "--drafts", "-o", "s.csv")
    (row,) = read_sheet(fbr, "s.csv")
    assert (row["verdict_1"], row["comment"]) == ("qa-1\n(draft)\n“Odd”", "")


@pytest.mark.parametrize("criterion", ["tool_calls", "documents", "final", "draft", "conversation"])
def test_a_criterion_named_like_a_new_column_is_read_from_old_and_new_sheets(fbr, criterion):
    fbr.update_config(rubric={"criteria": {criterion: {"values": [1, 2]}}})
    import_file(fbr, f"trace,input,output,sentiment,{criterion}\n{A},Q,A,,1\n")
    add_local_run(fbr, 2, messages=make_messages(*make_call_messages(1, "2")), documents=[{"content": "2"}])
    fbr("traces", "-o", "s.csv")
    edit_sheet(fbr, "s.csv", **{f"{criterion} (criterion)": 2})
    fbr("add", "--from", "s.csv")
    assert [(entry["name"], entry["value"]) for entry in load_entry_fields(fbr)] == [
        (criterion, 1),
        (criterion, 2),
    ]
    add_local_run(fbr, 1)
    fbr.apply_and_verify()
    assert "changed 0, left 2 unchanged" in import_file(fbr, fbr("list", "--format", "csv").stdout).stdout
