"""Spreadsheets that `traces` writes, and spreadsheets that users save."""

import csv
import io
import json
import zipfile
from datetime import date

import openpyxl
import pytest

import reconciler
from reconciler.workspace import atomic_write
from reconciler.workspace.spreadsheets import reader
from tests.helpers.cli_runner import Project
from tests.helpers.runs import add_local_run, add_run, create_local_project, load_entry_fields
from tests.helpers.service_drivers import make_trace_id

A, B, C = make_trace_id(1), make_trace_id(2), make_trace_id(3)
RUBRIC = {
    "categories": ["Tone", "Facts, figures"],
    "criteria": {
        "correctness": {"values": [1, 2, 3], "pass": [3], "description": "Is it right?"},
        "helpfulness": {"min": 0, "max": 1},
        "pii": {"values": [True, False]},
    },
}


@pytest.fixture
def fbr(tmp_path):
    return create_local_project(tmp_path / "project", 3, rubric=RUBRIC)


def import_sheet(fbr, content, *options, name="sheet.csv", code=0):
    fbr.write_file(name, content)
    return fbr("add", "--from", name, *options, exit_code=code)


def create_workbook(*rows, title="Labels"):
    workbook, file = openpyxl.Workbook(), io.BytesIO()
    workbook.active.title = title
    for row in rows:
        workbook.active.append(row)
    workbook.save(file)
    return file.getvalue()


def read_feedback_files(fbr):
    return {path: data for path, data in fbr.read_all_files().items() if "feedback" in path.parts}


def test_a_generated_workbook_round_trips_without_flags(fbr):
    add_local_run(fbr, 4, input="=1+1", output="😀" * 20_000, url="http://127.0.0.1/trace/4")
    fbr("traces", "-o", "sheet.xlsx")
    workbook = openpyxl.load_workbook(fbr.root / "sheet.xlsx")
    sheet = workbook.active
    cells = {heading.value: cell for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (sheet.freeze_panes, cells["input"].alignment.wrap_text) == ("A2", True)
    assert (cells["trace"].number_format, cells["url"].hyperlink.target) == ("@", "http://127.0.0.1/trace/4")
    assert (cells["input"].value, cells["input"].data_type) == ("=1+1", "s")
    assert cells["output"].value.endswith("longer than a cell can hold]")
    ranges = {str(rule.sqref)[0]: rule.formula1 for rule in sheet.data_validations.dataValidation}
    (choice_cells,) = workbook["Choices"][ranges[cells["categories"].column_letter].partition("!")[2]]
    assert [cell.value for cell in choice_cells] == RUBRIC["categories"]

    cell_values = {
        "sentiment": "negative",
        "comment": "-5 is wrong",
        "categories": "Facts, figures",
        "correctness": 1,
    }
    for name, value in (cell_values | {"expected": "2", "reviewer": "qa"}).items():
        cells[name].value = value
    workbook.save(fbr.root / "sheet.xlsx")
    assert "has a value in column `sentiment`" in fbr("traces", "-o", "sheet.xlsx", exit_code=2).stderr
    run = fbr("add", "--from", "sheet.xlsx")
    assert ("Added 3 entries" in run.stdout, "Skipped 3 rows" in run.stdout, run.stderr) == (True, True, "")
    shared = {"trace": make_trace_id(4), "reviewer": "qa", "trace_time": "2026-02-03T12:04:00.000Z"}
    assert load_entry_fields(fbr) == [
        shared | {"sentiment": "negative", "comment": "-5 is wrong", "categories": ["Facts, figures"]},
        shared | {"name": "correctness", "value": 1},
        shared | {"expected": "2"},
    ]


@pytest.mark.parametrize("service", ["uipath", "google"])
def test_a_csv_sheet_round_trips_on_each_service(request, service, tmp_path):
    service = request.getfixturevalue(service)
    fbr = Project.from_service(service, tmp_path)
    add_run(fbr, service, 1)
    (row,) = csv.DictReader(io.StringIO(fbr("traces", "--format", "csv").stdout))
    text = io.StringIO()
    csv.writer(text).writerows([row, (row | {"sentiment": "no", "expected": "45"}).values()])
    import_sheet(fbr, text.getvalue())
    assert (
        "notice" not in fbr.apply_and_verify().stdout
    )  # Such as a notice that UiPath hides that span's feedback.
    assert [(record.address_index, record.sentiment) for record in service.get_records().values()] == [
        (1, "negative")
    ]


def test_formula_escaping_is_removed_on_import(fbr, local_project):
    comments = ["=1+1", "'=quoted", "@you", "'tis"]
    local_project.write_entries(
        *({"trace": make_trace_id(n), "comment": text} for n, text in enumerate(comments))
    )
    local_project.apply_and_verify()
    csv_text = local_project("list", "--format", "csv").stdout
    assert '"=1' not in csv_text
    import_sheet(fbr, csv_text)
    assert [entry["comment"] for entry in load_entry_fields(fbr)] == comments


@pytest.mark.parametrize(
    ("separator", "encoding"), [(",", "utf-8"), (";", "utf-8"), ("\t", "utf-16"), ("|", "utf-8-sig")]
)
def test_delimiters_encodings_and_extra_rows_are_handled(fbr, separator, encoding):
    rows = [
        ["Review of week 12"],
        [],
        ["No.", " Trace ID ", "Sentiment", "Comments", "Helpfulness", "PII"],
        [1, f"tr-{A}", "PASS", "Très bien, même détaillé;\nmerci", "0,75", "no"],
        [""] * 6,
        [2, B.upper(), " Fail ", "", "", ""],
        ["Total", "2 traces", "", "", "", ""],
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert "not read: `No.`" in import_sheet(fbr, text.getvalue().encode(encoding)).stderr
    assert load_entry_fields(fbr) == [
        {"trace": A, "sentiment": "positive", "comment": "Très bien, même détaillé;\nmerci"},
        {"trace": A, "name": "helpfulness", "value": 0.75},
        {"trace": A, "name": "pii", "value": False},
        {"trace": B, "sentiment": "negative"},
    ]


def test_words_and_emoji_are_parsed_as_sentiments(fbr):
    words = ["yes", "👍🏽", "Thumbs up", "TRUE", "No.", "👎", "thumbs-down", "-1"]
    import_sheet(
        fbr, "trace,sentiment\n" + "".join(f"{make_trace_id(n)},{word}\n" for n, word in enumerate(words))
    )
    assert [entry["sentiment"] for entry in load_entry_fields(fbr)] == ["positive"] * 4 + ["negative"] * 4


def test_map_assigns_columns_and_flags_provide_fallback_values(fbr):
    text = f"Run,Grade,Notes,reviewer\n{A},3,Fine,\n{B},1,Off,qa-2\n"
    map_options = ["--map", "trace=Run", "--map", "correctness=Grade", "--map", "comment=notes"]
    import_sheet(fbr, text, *map_options, "--reviewer", "qa-1", "--file", "feedback/week.yaml")
    assert [(entry["reviewer"], entry["value"], entry["comment"]) for entry in load_entry_fields(fbr)] == [
        ("qa-1", 3, "Fine"),
        ("qa-2", 1, "Off"),
    ]
    assert list(read_feedback_files(fbr)) == [fbr.root / "feedback/week.yaml"]


def test_json_lines_preserve_value_types(local_project):
    rows = [
        {"trace": A, "name": "grade", "value": "2"},
        {"trace": B, "expected": {"n": 1}, "metadata": {"a": 1}},
    ]
    local_project.write_file("rows.jsonl", "".join(json.dumps(row) + "\n\n" for row in rows))
    with reconciler.open_project(local_project.root) as project:
        assert (
            repr(project.add_from(local_project.root / "rows.jsonl"))
            == "<SheetResult 2 added, 0 changed, 0 unchanged>"
        )
    assert load_entry_fields(local_project) == rows


def test_a_row_updates_its_entry_in_place_and_a_missing_column_clears_nothing(fbr):
    before = f"""# Week 12
feedback:
  - trace: {A}
    sentiment: positive  # for now
    comment: Stays
    categories: [Tone]
  - {{trace: {B}, sentiment: positive}}
"""
    fbr.write_file("feedback/a.yaml", before)
    output = import_sheet(fbr, f"trace,sentiment\n{A},fail\n{B},pass\n{C},pass\n", "--yes").stdout
    assert "changed 1, left 1 unchanged" in output
    assert fbr.read_file() == before.replace("positive  #", "negative  #")
    import_sheet(fbr, f"trace,comment\n{B},Later\n", "--file", "feedback/a.yaml")
    import_sheet(
        fbr,
        f"trace,sentiment,comment\n{A},fail,\n{make_trace_id(4)},pass,\n",
        "--yes",
        "--file",
        "feedback/a.yaml",
    )
    assert [entry.get("comment") for entry in load_entry_fields(fbr)] == [None, "Later", None, None]


def test_an_expected_value_or_a_flag_does_not_clear_a_comment(fbr):
    fbr.write_entries({"trace": A, "comment": "Stays", "categories": "Tone", "expected": "41"})
    import_sheet(fbr, f"trace,sentiment,comment,categories,expected\n{A},,,,42\n", "--yes")
    import_sheet(fbr, f"trace,sentiment\n{A},fail\n", "--comment", "For new ones")
    (entry,) = load_entry_fields(fbr)
    assert (entry["comment"], entry["categories"], entry["expected"]) == ("Stays", ["Tone"], "42")
    assert (
        "sentiment, comment cleared"
        in import_sheet(fbr, f"trace,sentiment,comment\n{A},pass,\n", "--yes").stdout
    )


def test_a_version_is_ignored_if_a_spreadsheet_may_have_rounded_it(fbr):
    headings = ["trace", "output", "sentiment", "agent_version"]
    import_sheet(fbr, f"{','.join(headings)}\n{A},x,pass,1.1\n")
    import_sheet(
        fbr, create_workbook(headings, [B, "x", "pass", 1.1], [C, "x", "pass", "1.10"]), name="sheet.xlsx"
    )
    assert [entry.get("agent_version") for entry in load_entry_fields(fbr)] == [None, None, "1.10"]


@pytest.mark.parametrize("version", ["1.10", "2027-01-08 rc:1 ü"])
def test_a_csv_file_from_traces_keeps_the_version_that_a_spreadsheet_rounded(local_project, version):
    add_local_run(local_project, 1, agent_version=version)
    text = local_project("traces", "--format", "csv").stdout
    assert version in text
    import_sheet(local_project, text.replace(version, "1.1"), "--positive")
    assert [entry["agent_version"] for entry in load_entry_fields(local_project)] == [version]


def test_a_version_is_stored_in_metadata_if_the_service_has_no_field_for_it(tmp_path):
    fbr = Project(tmp_path, {"main": {"backend": "mlflow", "experiment": "1"}})
    import_sheet(fbr, f"trace,sentiment,agent_version\n{A},pass,1.10\n")
    assert load_entry_fields(fbr)[0]["metadata"] == {"agent_version": "1.10"}
    assert [
        row["group"] for row in fbr("stats", "--by", "agent_version", "--format", "json").json["rows"]
    ] == ["1.10"]


def test_each_row_is_assigned_to_its_target(fbr):
    fbr.write_file("other.jsonl", json.dumps({"trace": make_trace_id(9)}))
    other = {"backend": "local", "path": "other", "database": "other.db", "traces": "other.jsonl"}
    fbr.update_config(fbr.config["targets"] | {"other": other})
    fbr("traces", "-o", "sheet.csv")
    assert (
        "target `other`, which was not"
        in fbr("add", "--from", "sheet.csv", "--positive", "--target", "main").stderr
    )
    assert "Added 1 entry to other/" in fbr("add", "--from", "sheet.csv", "--positive").stdout
    fbr.apply_and_verify()


def test_an_ambiguous_name_column_is_an_error(local_project):
    text = f"Trace ID,Name,Sentiment\n{A},qa-2,FAIL\n"
    assert "--map reviewer=Name" in import_sheet(local_project, text, code=2).stderr
    import_sheet(local_project, text, "--map", "reviewer=Name")
    assert load_entry_fields(local_project)[0]["reviewer"] == "qa-2"


def test_each_problem_reports_its_cell_and_nothing_is_written(fbr):
    rows = [
        ["trace", "sentiment", "categories", "correctness", "comment"],
        [A, "pass"],
        [1.23e31, "pass"],
        [B, "maybe"],
        [C, "fail", "Ton"],
        [make_trace_id(4), None, None, 7],
        [make_trace_id(5), "fail", None, date(2026, 1, 2)],
        [A, "fail"],
        ["x" * 129, "fail"],
    ]
    output = import_sheet(fbr, create_workbook(*rows), name="sheet.xlsx", code=2).stderr.splitlines()
    expected = [
        "row 3, column A `trace`: a spreadsheet has turned this id into the number 1.23E+31",
        "row 4, column B `sentiment`: `maybe` is not a sentiment",
        "row 5, column C `categories`: the rubric has no category `Ton`; did you mean `Tone`",
        "row 6, column D `correctness`: `correctness` cannot be 7",
        "row 7, column D `correctness`: the cell is stored as a date",
        "row 8: row 2 of the sheet `Labels` has different content for",
        "row 9, column A `trace`:",
    ]
    assert [
        line
        for line, fragment in zip(output[:-1], expected, strict=True)
        if f"sheet `Labels`, {fragment}" not in line
    ] == []
    assert read_feedback_files(fbr) == {}


def test_a_failed_write_rolls_back_the_written_files(fbr, monkeypatch):
    fbr.write_entries({"trace": A})
    before, rewrite = read_feedback_files(fbr), atomic_write.replace_if_unmodified

    def fail_on_new_files(path, data, **options):
        if options["expected_content"] is None:
            raise OSError("the disk is full")
        rewrite(path, data, **options)

    monkeypatch.setattr("reconciler.workspace.transaction.replace_if_unmodified", fail_on_new_files)
    import_sheet(fbr, f"trace,sentiment\n{A},pass\n{B},pass\n", "--yes", code=1)
    assert read_feedback_files(fbr) == before


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (f"run,sentiment\n{A},pass", "", "--map trace=COLUMN"),
        (f"trace,grade\n{A},pass", "", "no column contains a verdict"),
        (f"trace,grade\n{A},pass", "--map sentiment=mark", "the columns are: trace, grade"),
        (f"trace,grade\n{A},pass", "--map sentimnet=grade", "did you mean `sentiment`"),
        (
            f"trace,grade\n{A},pass",
            "--map sentiment=grade --map comment=grade",
            "same column to more than one field",
        ),
        (f"trace,Trace ID,sentiment\n{A},{A},pass", "", "also maps to `trace`"),
        (f"trace,sentiment,comment\n{A},pass,one, two", "", "more cells than the header"),
        (f'trace,sentiment,comment\n{A},pass,"open\n{B},pass,', "", "quote in row 2"),
        ("trace;sentiment\n1,23E+31;pass", "", "lost digits"),
        (f"trace,sentiment,comment\n{A},pass,#NAME?", "", "contains the formula error #NAME?"),
        (f"trace,sentiment,metadata\n{A},pass,QA-12", "", "must be a JSON object"),
        (f"trace,sentiment\n{A},pass", "--metadata [1]", "must be a JSON object"),
        ('{"trace": 1}\n[', "", "sheet.csv:2:1: each line must be one JSON object"),
        (b"PK\x03\x04 cut short", "", "the file is corrupt"),
        (b"\xd0\xcf\x11\xe0", "", "the file is XLS"),
        (create_workbook(["notes"]), "", "--map trace=COLUMN"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "binary",
)
def test_an_invalid_sheet_reports_the_reason(fbr, content, options, reason):
    assert reason in import_sheet(fbr, content, *options.split(), code=2).stderr


def test_an_ambiguous_decimal_comma_is_an_error(local_project):
    output = import_sheet(local_project, f"trace;name;value\n{A};cost;1,250", code=2).stderr
    assert "`1,250` could be 1.25 or 1250" in output


def test_a_sheet_over_a_size_limit_is_rejected(fbr, monkeypatch):
    monkeypatch.setattr(reader, "MAX_ROWS", 2)
    assert "limit of 2 rows" in import_sheet(fbr, "trace,sentiment\n" + f"{A},pass\n" * 3, code=2).stderr
    monkeypatch.setattr(reader, "MAX_BYTES", 10**6)
    assert "limit of 1 MB" in import_sheet(fbr, " " * 2 * 10**6, code=2).stderr
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2 * 10**6)
    assert "uncompressed size exceeds" in import_sheet(fbr, zip_buffer.getvalue(), code=2).stderr


def test_a_comment_without_a_verdict_produces_a_notice(fbr):
    assert "is not a verdict: row 2" in import_sheet(fbr, f"trace,sentiment,comment\n{A},,Look\n").stderr


def test_a_sheet_among_the_feedback_files_gets_a_notice(fbr):
    fbr.write_entries({"trace": A})
    fbr.write_file("feedback/labels.xlsx", "")
    for command in ("validate", "plan"):
        assert "`fbr add --from FILE`: feedback/labels.xlsx" in fbr(command).text
