"""Record ownership."""

import json

import pytest

from tests.fakes.uipath import AGENT_SPAN, FOLDER, OTHER_FOLDER, TOOL_SPAN, format_guid
from tests.helpers.apply_helpers import create_applied_entries
from tests.helpers.cli_runner import Project
from tests.helpers.plan_helpers import JOB_KEY, get_single_row
from tests.helpers.service_drivers import make_trace_id


@pytest.mark.parametrize("returns_folder", [True, False])
def test_marker_is_valid_only_in_its_scope_and_on_its_trace(fbr, service, server, returns_folder):
    server.filters_by_folder, server.returns_folder = False, returns_folder
    fbr.write_entries(service.make_address(1))
    fbr.apply_and_verify()
    managed_row = get_single_row(server)
    server.add_row(make_trace_id(2), metadata=managed_row["metadata"])
    moved_metadata = (
        managed_row["metadata"] if returns_folder else managed_row["metadata"].replace(FOLDER, OTHER_FOLDER)
    )
    server.add_row(make_trace_id(1), metadata=moved_metadata, folderKey=OTHER_FOLDER)
    fbr.write_entries()
    assert [change["id"] for change in fbr.get_plan()["changes"]] == [managed_row["id"]]


def test_a_marker_from_a_later_release_stops_the_target(fbr, service, server):
    service.add_unmanaged_record(1, metadata={"_fbr": {"v": 4, "owner": "qa"}})
    fbr.write_entries(service.make_address(1))
    assert "upgrade fbr" in fbr("apply", exit_code=1).stderr
    assert server.write_count == 0


@pytest.mark.parametrize(
    "location", [(make_trace_id(2), AGENT_SPAN), (make_trace_id(1), TOOL_SPAN)], ids=["trace", "span"]
)
def test_job_marker_copied_to_an_older_record_is_ignored(fbr, server, location):
    server.add_trace(make_trace_id(1), job=JOB_KEY)
    unmanaged_row = server.add_row(*location, comment="From a user")
    fbr.write_entries({"job": JOB_KEY, "span": "agent"})
    fbr.apply_and_verify()
    server.edit_row(unmanaged_row["id"], metadata=list(server.rows.values())[-1]["metadata"])
    assert fbr.get_planned_actions() == []


@pytest.mark.parametrize("has_entry", [True, False])
@pytest.mark.parametrize("span", [AGENT_SPAN, "agent", None])
def test_record_with_copied_metadata_on_another_span_is_not_modified(fbr, service, server, span, has_entry):
    entry = {"trace": service.make_address(1)["trace"]} | ({"span": span} if span else {})
    fbr.write_entries(entry)
    fbr.apply_and_verify()
    unmanaged_row = server.add_row(
        make_trace_id(1), TOOL_SPAN, metadata=get_single_row(server)["metadata"], comment="Theirs"
    )
    fbr.write_entries(*[entry] * has_entry)
    fbr.apply_and_verify("--yes")
    assert (unmanaged_row["id"] in server.rows, len(server.rows)) == (True, 1 + has_entry)
    assert fbr("show", unmanaged_row["id"], "--format", "json").json["standing"] == "unmanaged"


def test_only_the_older_record_is_managed_if_the_service_assigned_the_span(fbr, server):
    fbr.update_target(missing_traces="create")
    fbr.write_entries({"trace": make_trace_id(1)})
    fbr.apply_and_verify()
    unmanaged_row = server.add_row(make_trace_id(1), TOOL_SPAN, metadata=get_single_row(server)["metadata"])
    assert fbr.get_planned_actions() == []
    assert fbr("show", unmanaged_row["id"], "--format", "json").json["standing"] == "unmanaged"


def test_trace_level_marker_is_not_valid_on_a_span(local, tmp_path):
    fbr = Project.from_service(local, tmp_path / "project")
    fbr.write_entries({"trace": make_trace_id(1)})
    fbr.apply_and_verify()
    (managed_row,) = local.execute_sql("SELECT metadata FROM feedback")
    unmanaged_id = local.add_unmanaged_record(1, metadata=json.loads(managed_row["metadata"]))
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert list(local.get_records()) == [unmanaged_id]


@pytest.mark.parametrize("by_id", [False, True])
def test_markers_of_records_moved_to_another_folder_are_updated_in_place(fbr, service, server, by_id):
    entries = create_applied_entries(fbr, service, 3)
    ids = {record.address_index: id for id, record in service.get_records().items()}
    for id in ids.values():
        server.edit_row(id, folderKey=OTHER_FOLDER)
    fbr.update_target(folder=OTHER_FOLDER)
    fbr.write_entries(entries[0], entries[1] | ({"key": "renamed", "id": ids[1]} if by_id else {}))
    assert fbr.get_planned_actions() == [("update", False)] * 2
    assert fbr("show", ids[0], "--format", "json").json["standing"] == "drifted"
    output = fbr.apply_and_verify().stdout
    assert "marks the record for the scope that it has moved to" in output
    assert f"that no entry needs: 1; they are not modified (such as {ids[2]})" in output
    assert sorted(server.rows) == sorted(ids.values())


def test_marker_for_another_scope_is_not_claimed_unless_the_service_returns_the_scope(fbr, service, server):
    create_applied_entries(fbr, service, 1)
    server.filters_by_folder = server.returns_folder = False
    fbr.update_target(folder=OTHER_FOLDER)
    assert fbr.get_planned_actions() == [("create", False)]


@pytest.mark.parametrize("difference", ["owner", "span"])
def test_moved_record_is_not_claimed_if_owner_or_span_differs(fbr, service, server, difference):
    create_applied_entries(fbr, service, 1)
    server.edit_row(*server.rows, folderKey=OTHER_FOLDER)
    fbr.update_target(folder=OTHER_FOLDER)
    if difference == "owner":
        fbr.update_config(owner="sales")
    else:
        server.edit_row(*server.rows, spanId=format_guid(TOOL_SPAN))
    assert fbr.get_planned_actions() == [("create", False)]


@pytest.mark.parametrize(("span", "is_managed"), [({}, True), ({"span": AGENT_SPAN}, False)], ids=str)
def test_trace_level_record_is_managed_only_if_its_entry_addresses_the_root(
    fbr, service, server, span, is_managed
):
    fbr.write_entries({"trace": service.make_address(1)["trace"]} | span)
    fbr.apply_and_verify()
    server.edit_row(*server.rows, spanId=None)
    fbr.write_entries()
    assert fbr.get_planned_actions() == [("delete", True)] * is_managed


@pytest.mark.parametrize(
    ("span", "resolved_ids"), [(AGENT_SPAN, None), ("agent", f"{make_trace_id(0)}/{AGENT_SPAN}")]
)
def test_marker_stores_resolved_ids_only_if_the_entry_does_not_specify_them(
    fbr, service, server, span, resolved_ids
):
    create_applied_entries(fbr, service, 1, span=span)
    assert json.loads(get_single_row(server)["metadata"])["_fbr"].get("at") == resolved_ids
