"""The local store."""

import sqlite3
import subprocess

import pytest

from tests.helpers.service_drivers import make_trace_id


def test_the_state_directory_is_ignored_by_git(local_project):
    local_project.write_entries({"trace": make_trace_id(1)})
    local_project.commit_changes()
    local_project("plan")
    assert not (local_project.root / ".fbr").exists()
    local_project.apply_and_verify()
    assert local_project.run_git("status", "--porcelain") == ""


def test_concurrent_applies_neither_corrupt_the_database_nor_duplicate_a_record(local_project):
    local_project.write_entries(*({"trace": make_trace_id(index)} for index in range(500)))
    processes = [local_project.start_process("apply", stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [(process.communicate()[1], process.returncode) for process in processes] == [("", 0)] * 3
    assert local_project.get_plan()["summary"] == dict.fromkeys(
        ("create", "update", "replace", "delete", "blocked", "expired", "drafts"), 0
    ) | {"unchanged": 500}
    database = sqlite3.connect(local_project.root / ".fbr/local.db")
    assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    database.close()


@pytest.mark.parametrize(
    ("script", "expected_error"),
    [
        ("CREATE TABLE unrelated (x)", "another program"),
        ("PRAGMA user_version = 2", "upgrade fbr"),
        (None, "not a database"),
    ],
)
def test_an_incompatible_database_is_not_modified(local_project, script, expected_error):
    path = local_project.write_file(".fbr/local.db", b"" if script else b"words " * 100)
    if script:
        database = sqlite3.connect(path)
        database.execute(script)
        database.close()
    local_project.write_entries({"trace": make_trace_id(1)})
    original_bytes = path.read_bytes()
    assert expected_error in local_project("apply", exit_code=1).stderr
    assert path.read_bytes() == original_bytes


@pytest.mark.parametrize("symlink_path", [".fbr", ".fbr/local.db"])
def test_a_database_symlink_that_leaves_the_project_is_rejected(local_project, tmp_path, symlink_path):
    local_project.write_entries({"trace": make_trace_id(1)})
    (local_project.root / symlink_path).parent.mkdir(exist_ok=True)
    (local_project.root / symlink_path).symlink_to(tmp_path / "outside")
    assert "out of the project" in local_project("apply", exit_code=1).stderr
    assert not (tmp_path / "outside").exists()
