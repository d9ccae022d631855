"""Records are backed up before they are overwritten or deleted."""

import json

import pytest

from tests.fakes.uipath import AGENT_SPAN
from tests.helpers.apply_helpers import create_applied_entries, get_comments
from tests.helpers.service_drivers import make_trace_id


def test_nothing_is_deleted_if_the_backup_cannot_be_saved(fbr, service):
    create_applied_entries(fbr, service, 1)
    fbr.write_entries()
    fbr.write_file(".fbr/backups", "a file is in the way")
    assert "the backup cannot be saved" in fbr("apply", "--yes", exit_code=1).stdout
    assert get_comments(service) == ["c0"]


@pytest.mark.parametrize(
    "metadata",
    ["[1, 2]", "not json", '{"a": NaN}', '{"_fbr.note": 1}', "[" * 5000, '{"a": 0.12345678901234567890}'],
)
def test_unrepresentable_metadata_is_preserved_in_the_backup(fbr, service, server, metadata):
    row = server.add_row(make_trace_id(1), AGENT_SPAN, metadata=metadata)
    fbr.write_entries(service.make_address(1) | {"id": row["id"]})
    fbr("apply", exit_code=3)
    fbr.apply_and_verify("--yes")
    fbr.write_file("feedback/a.yaml", fbr.list_backups()[0].read_bytes())
    fbr.apply_and_verify()
    assert json.loads(row["metadata"])["value"] in (metadata, [1, 2])


def test_an_unrepresentable_record_is_backed_up_even_if_its_content_compares_equal(fbr, service, server):
    row = server.add_row(make_trace_id(1), AGENT_SPAN, metadata="[1, 2]")
    fbr.write_entries(service.make_address(1) | {"id": row["id"], "metadata": {"value": [1, 2]}})
    assert fbr.get_planned_actions() == [("update", True)]
    fbr.apply_and_verify("--yes")
    (backup,) = fbr.list_backups()
    assert "its metadata is not a mapping" in backup.read_text()


def delete_and_restore(fbr, server):
    """Delete every record, apply the backups, and return the restored rows."""
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert not server.rows
    for backup in fbr.list_backups():
        fbr.write_file(f"feedback/{backup.name}", backup.read_bytes())
    fbr.apply_and_verify()
    return list(server.rows.values())


def make_category(name):
    return {"id": "00000000-0000-0000-0000-000000000009", "category": name}


@pytest.mark.parametrize(
    ("edit", "original", "comment"),
    [
        ({"comment": "é" * 1_048_577}, {"comment": "é" * 1_048_577}, "é" * 1_048_576),
        ({"comment": "half \ud83d"}, {"comment": "half \ud83d"}, "half \ufffd"),
        ({"feedbackCategories": [make_category("c" * 257)]}, {"categories": ["c" * 257]}, "text"),
        ({"feedbackCategories": [make_category(" ")]}, {"categories": [" "]}, "text"),
        ({"feedbackCategories": [make_category("\udc00")]}, {"categories": ["\udc00"]}, "text"),
        ({"agentVersion": "1" * 101}, {"agent_version": "1" * 101}, "text"),
        ({"agentId": "a" * 257}, {"agent_id": "a" * 257}, "text"),
    ],
    ids=["long comment", "lone surrogate", "long name", "blank name", "surrogate name", "version", "agent"],
)
def test_an_unrepresentable_field_is_restored_in_the_metadata(fbr, service, server, edit, original, comment):
    fbr.write_entries(service.make_address(1) | {"comment": "text", "metadata": {"fbr_original": "mine"}})
    fbr.apply_and_verify()
    (id,) = server.rows
    server.edit_row(id, **edit)
    (row,) = delete_and_restore(fbr, server)
    metadata = json.loads(row["metadata"])
    assert json.loads(metadata["fbr_original_"]) == original
    assert (row["comment"], metadata["fbr_original"]) == (comment, "mine")


@pytest.mark.parametrize(
    "metadata",
    [{"\ud83d": 1}, {"a": "\ud83d"}, {"_fbr.a": 1}, {"a": 10**1001}, {"a": [0] * 100}],
    ids=["surrogate key", "surrogate value", "reserved", "huge number", "too many values"],
)
def test_unrepresentable_metadata_and_comment_are_both_restored(fbr, service, server, monkeypatch, metadata):
    for module in ("state.backups", "yaml.parser"):  # Otherwise the first could import the patched value.
        monkeypatch.setattr(f"reconciler.workspace.{module}.MAX_VALUES", 100)
    create_applied_entries(fbr, service, 1)
    (row,) = server.rows.values()
    server.edit_row(row["id"], comment="\udc00", metadata=json.dumps(json.loads(row["metadata"]) | metadata))
    (row,) = delete_and_restore(fbr, server)
    restored_metadata = json.loads(row["metadata"])
    assert json.loads(restored_metadata["value"]) == metadata
    assert json.loads(restored_metadata["fbr_original"]) == {"comment": "\udc00"}


def test_a_backup_that_exceeds_the_value_limit_is_split(fbr, service, server, monkeypatch):
    create_applied_entries(fbr, service, 5)
    for module in ("state.backups", "yaml.parser"):
        monkeypatch.setattr(f"reconciler.workspace.{module}.MAX_VALUES", 40)
    delete_and_restore(fbr, server)
    assert len(fbr.list_backups()) == 3
    assert get_comments(service) == ["c0", "c1", "c2", "c3", "c4"]
