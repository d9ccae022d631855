"""A set that version 0.2.0 wrote is updated without loss."""

import json

import pytest

from tests.fakes.uipath import AGENT_SPAN
from tests.helpers.export_sets import make_history, parse_rows, write_old_export, write_traces
from tests.helpers.otlp import format_line, make_span, make_span_id
from tests.helpers.runs import add_run, expire_run


def update_set(project, **options):
    project("export", "-o", "set.jsonl", **options)
    return parse_rows(project.read_file("set.jsonl"))


def write_outdated_rows(project, **fields):
    """Write the current rows without `documents` and with `fields`, and return the current rows."""
    rows = parse_rows(project("export").stdout)
    outdated_rows = [{key: row[key] for key in row if key != "documents"} | fields for row in rows]
    project.write_file("set.jsonl", "".join(json.dumps(row) + "\n" for row in outdated_rows))
    return rows


def test_rows_of_existing_traces_become_equal_to_a_new_export(local_project):
    write_old_export(local_project)
    write_traces(local_project, [1, 2, 3, 4])
    row = update_set(local_project)[3]
    assert row["output"] == "At 09:15."
    assert row["documents"] == [{"content": "Timetable", "span": make_span_id(2)}]
    assert local_project.read_file("set.jsonl") == local_project("export").stdout


def test_rows_of_expired_traces_retain_every_value(local_project):
    old_rows = write_old_export(local_project)
    write_traces(local_project, [4])
    rows = update_set(local_project)
    for number, old_row, row in zip((1, 2, 3), old_rows, rows, strict=False):
        inputs = old_row["inputs"] | {"history": make_history(number)}
        assert row.pop("outcomes")["overall"]["sentiment"] == "negative"
        assert row == old_row | {"inputs": inputs, "tags": row["tags"] | old_row["tags"], "documents": None}
        assert f"Comment {number}" in row["tags"]["fbr.feedback"]
    text = local_project.read_file("set.jsonl")
    assert len(update_set(local_project)) == 4
    assert local_project.read_file("set.jsonl") == text


@pytest.mark.parametrize(
    ("span", "span_id"),
    [
        (make_span(1, 1), None),
        (make_span(1, 3, parent=1, attributes={"input.value": "Fragment"}), make_span_id(1)),
    ],
    ids=["no payloads", "no root"],
)
def test_a_row_is_retained_if_its_trace_has_lost_spans(local_project, span, span_id):
    write_old_export(local_project)
    write_traces(local_project, [1])
    expected = write_outdated_rows(local_project, span_id=span_id)[0]
    local_project.write_file("traces.jsonl", format_line(span))
    assert update_set(local_project)[0] == expected | {"span_id": span_id, "documents": None}


def test_rows_are_fetched_once_and_retain_keys_that_a_user_added(fbr, service, server):
    fbr.write_entries(add_run(fbr, service, 1), add_run(fbr, service, 2))
    first, second = write_outdated_rows(fbr, split="test")
    expire_run(fbr, service, 2)
    rows = update_set(fbr)
    assert rows == [first | {"split": "test"}, second | {"split": "test", "documents": None}]
    server.requests.clear()
    assert (update_set(fbr), server.requests) == (rows, [])


def test_a_failed_fetch_is_retried_by_the_next_export(fbr, service, server):
    fbr.write_entries(add_run(fbr, service, 1))
    rows = write_outdated_rows(fbr, output="Misread")
    server.redacted_span_ids = {AGENT_SPAN}
    assert update_set(fbr, exit_code=1)[0]["output"] == "Misread"
    server.redacted_span_ids = set()
    assert update_set(fbr) == rows


def test_a_sheet_with_verdicts_in_a_documents_column_is_not_overwritten(fbr, service):
    address = add_run(fbr, service, 1)
    fbr.write_file(
        "review.csv", f"trace,input,output,documents\n{address['trace']},Question,Answer,relevant\n"
    )
    assert "column `documents`" in fbr("traces", "-o", "review.csv", exit_code=2).stderr


@pytest.mark.parametrize("fields", [{"tags": None}, {"messages": ["yes"]}, {"messages": None}])
def test_a_row_with_malformed_tags_or_messages_is_an_error(fbr, service, fields):
    fbr.write_entries(add_run(fbr, service, 1))
    write_outdated_rows(fbr, **fields)
    assert "set.jsonl:1:1: this line is not a valid" in fbr("export", "-o", "set.jsonl", exit_code=2).stderr
