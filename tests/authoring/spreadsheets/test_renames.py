"""A sheet that was sent out before a rename comes back under the new names."""

from tests.helpers.runs import create_local_project
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.spreadsheets import edit_sheet, get_fields


def test_a_sheet_from_before_a_rename_edits_the_renamed_entries(tmp_path):
    fbr = create_local_project(tmp_path, 1, rubric={"criteria": {"score": {"values": [1, 2, 3]}}})
    fbr("add", "--trace-id", make_trace_id(1), "--reviewer", "qa1", "--name", "score", "--value", 1)
    fbr("traces", "--reviewed", "--reviewer", "qa1", "-o", "sheet.csv")
    fbr("rename", "criterion", "score", "quality")
    fbr("rename", "reviewer", "qa1", "qa-1")
    edit_sheet(fbr, "sheet.csv", score="3")
    fbr("add", "--from", "sheet.csv", "--yes")
    assert get_fields(fbr, "reviewer", "name", "value") == [("qa-1", "quality", 3)]
