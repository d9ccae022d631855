"""Spreadsheets against real MLflow and Phoenix servers."""

import mlflow
import pytest

from reconciler.authoring.spreadsheets import tag_matching
from tests.helpers.cli_runner import Project
from tests.helpers.phoenix_driver import generate_address, make_trace_spans
from tests.helpers.runs import load_entry_fields
from tests.helpers.spreadsheets import edit_sheet, get_fields, import_file

CASES = ["7_2", "it's", "twice", "twice"]
MATCH = ("--match", "tag:case=id")


@pytest.fixture(params=["mlflow_service", "phoenix"])
def service(request):
    return request.getfixturevalue(request.param)


def add_tagged_trace(service, case):
    tags = {"case": case, "agent_version": "1.10"}
    if service.target["backend"] == "phoenix":
        address = generate_address()
        attributes = {f"metadata.{key}": value for key, value in tags.items()}
        service.add_spans(make_trace_spans(address, root_attributes=attributes))
        return address["trace"]
    with mlflow.start_span("request") as span:
        mlflow.update_current_trace(tags=tags)
    mlflow.flush_trace_async_logging()
    return span.trace_id.removeprefix("tr-")


def test_rows_are_matched_by_a_tag_and_revised_in_a_sheet(service, tmp_path, monkeypatch):
    fbr = Project.from_service(service, tmp_path)
    fbr.update_config(keep_tags=["case"])
    trace_ids = [add_tagged_trace(service, case) for case in CASES]
    errors = import_file(fbr, "id,sentiment\n7_2,fail\nnone,fail\ntwice,fail\n", *MATCH, code=2).stderr
    assert ("no run has the tag `case=none`" in errors, "2 runs have" in errors) == (True, True)
    content = "id,sentiment,reviewer\n7_2,fail,qa-1\nit's,pass,qa-1\n"
    import_file(fbr, content, *MATCH)
    assert dict(get_fields(fbr, "trace", "trace_tags")) == {
        trace_ids[index]: {"case": CASES[index]} for index in (0, 1)
    }
    for entry in load_entry_fields(fbr):
        assert (entry["metadata"], "trace_time" in entry) == ({"agent_version": "1.10"}, True)
    monkeypatch.setattr(tag_matching, "MAX_FILTERED_LISTINGS", 1)
    assert "left 2 unchanged" in import_file(fbr, content, *MATCH).stdout
    fbr.apply_and_verify()

    fbr("traces", "--reviewed", "--reviewer", "qa-1", "-o", "s.xlsx")
    edit_sheet(fbr, "s.xlsx", comment="Wrong pier")
    assert "changed 1, left 1 unchanged" in fbr("add", "--from", "s.xlsx").stdout
    assert fbr.get_planned_actions() == [("update", False)]
    fbr.apply_and_verify()
