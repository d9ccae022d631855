"""Data stored by released versions stays readable. The files under `formats/` are never regenerated."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.helpers.service_drivers import read_format_fixture


@pytest.fixture
def fbr(local_project):
    shutil.copytree(
        Path(__file__).parent.parent / "data/formats" / "1", local_project.root, dirs_exist_ok=True
    )
    with closing(sqlite3.connect(local_project.root / "store.db")) as database:
        database.executescript(read_format_fixture("local.sql"))
    return local_project


def test_the_files_the_database_and_its_markers_agree(fbr):
    assert fbr("plan").stdout == "No changes. 3 records up to date.\n"


def test_a_backup_restores_its_records(fbr):
    fbr.write_file("feedback/a.yaml", read_format_fixture("backup.yaml"))
    assert fbr("plan").stdout == "No changes. 3 records up to date.\n"


def test_a_marker_in_a_map_of_strings_still_matches(google, tmp_path, local_project):
    google.server.add_row(**json.loads(read_format_fixture("google-entry.json")))
    local_project.update_config({"main": google.target})
    local_project.env = google.env
    local_project.write_entries({"session": "s1", "event": "answer", "metadata": {"text": "2", "number": 2}})
    assert local_project("plan").stdout == "No changes. 1 record up to date.\n"


@pytest.mark.parametrize("entries", ["feedback/a.yaml", "backup.yaml"])
def test_verdicts_their_rubric_and_their_markers_agree(local_project, entries):
    samples = Path(__file__).parent.parent / "data/formats" / "2"
    local_project.write_file("fbr.yaml", (samples / "fbr.yaml").read_bytes())
    local_project.write_file("feedback/a.yaml", (samples / entries).read_bytes())
    with closing(sqlite3.connect(local_project.root / "store.db")) as database:
        database.executescript(read_format_fixture("local.sql").partition("INSERT")[0])
        database.executescript(read_format_fixture("local-rows.sql", version=2))
    assert local_project("plan").stdout == "No changes. 6 records up to date.\n"


def test_a_marker_with_the_rubric_sentiment_still_matches(google, local_project):
    google.server.add_row(**json.loads(read_format_fixture("google-entry.json", version=2)))
    local_project.update_config(
        {"main": google.target}, rubric={"criteria": {"correctness": {"pass_from": 4}}}
    )
    local_project.env = google.env
    verdict = {"sentiment": None, "name": "correctness", "value": 2, "expected": "45", "reviewer": "qa-1"}
    local_project.write_entries({"session": "s1", "event": "answer"} | verdict)
    assert local_project("plan").stdout == "No changes. 1 record up to date.\n"


def test_an_entry_with_none_of_the_new_fields_gets_the_marker_of_version_1(google, local_project):
    sample = json.loads(read_format_fixture("google-entry.json"))
    local_project.update_config({"main": google.target})
    local_project.env = google.env
    local_project.write_entries({"session": "s1", "event": "answer", "metadata": {"text": "2", "number": 2}})
    local_project("apply")
    (row,) = google.server.rows.values()
    assert row["customMetadata"] == sample["customMetadata"]


@pytest.fixture
def version_3_project(local_project):
    shutil.copytree(Path(__file__).parent.parent / "data/formats/3", local_project.root, dirs_exist_ok=True)
    with closing(sqlite3.connect(local_project.root / "store.db")) as database:
        database.executescript(read_format_fixture("local.sql").partition("INSERT")[0])
        database.executescript(read_format_fixture("local-rows.sql", version=3))
    return local_project


def test_drafts_final_entries_sessions_and_their_markers_agree(version_3_project):
    assert version_3_project("plan").stdout == "No changes. 5 records up to date. 1 draft not applied.\n"


def test_an_export_with_outcomes_and_a_session_is_kept_after_its_traces_expire(version_3_project):
    version_3_project("export", "-o", "export.jsonl")
    assert version_3_project.read_file("export.jsonl") == read_format_fixture("export.jsonl", version=3)
