"""The queue file format, and its separation from feedback and outputs."""

import shutil
from pathlib import Path

import pytest

from tests.helpers.runs import create_local_project

VALID_FILE = "queue_format: 1\ntargets: [main]\nruns:\n  - {trace: 123, reviewers: [007]}\n"


def test_the_frozen_sample_opens_whole(local_project):
    shutil.copytree(
        Path(__file__).parents[1] / "data/formats/queue-1", local_project.root, dirs_exist_ok=True
    )
    (status,) = local_project("queue", "status", "--format", "json").json
    assert [status[name] for name in ("runs", "done", "expired", "open")] == [5, 3, 1, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_numeric_names_are_read_as_written(local_project, encoding):
    local_project.write_file("queues/week.yaml", VALID_FILE.replace("\n", "\r\n").encode(encoding))
    local_project.write_entries({"trace": "123", "reviewer": "007"})
    assert "1 of 1 run done" in local_project("queue", "status").stdout


@pytest.mark.parametrize(
    ("old", "new", "expected_error"),
    [
        ("format: 1", "format: 2", "1:15: this release reads only"),
        ("[main]", "[mian]", "2:11: fbr.yaml has no target `mian`; did you mean `main`?"),
        ("reviewers", "reviewer", "4:18: unknown field `reviewer`"),
        ("trace: 123", "time: 2026-01-01", "4:5: a run needs either"),
        ("123", "123, event: e", "4:5: `event` needs `session`"),
        ("123", "123, time: soon", "4:24: `time` must be"),
        ("123", "123, target: other", "4:26: `target` must be one of"),
        ("[007]", "[a, a]", "4:29: `reviewers` must be"),
        ("}\n", "}\n  - {trace: 123}\n", "5:5: trace 123 is listed twice"),
        ("runs:", "<<<<<<< HEAD\nruns:", "3:1: unresolved merge conflict"),
    ],
)
@pytest.mark.parametrize("command", ["validate", "queue status"])
def test_an_error_names_the_file_and_the_line(local_project, command, old, new, expected_error):
    local_project.write_entries()
    local_project.write_file("queues/week.yaml", VALID_FILE.replace(old, new))
    assert f"queues/week.yaml:{expected_error}" in local_project(*command.split(), exit_code=2).stderr


def test_an_unknown_queue_and_a_foreign_file_are_named(local_project):
    local_project.write_entries()
    local_project.write_file("queues/week.yaml", VALID_FILE)
    local_project.write_file("queues/broker.yaml", "durable: true\n")
    assert "did you mean `week`" in local_project("queue", "status", "weak", exit_code=2).stderr
    assert "no `queue_format`: queues/broker.yaml" in local_project("validate").stderr


def test_a_target_at_the_root_reads_feedback_in_the_directory_but_no_queue(tmp_path):
    fbr = create_local_project(tmp_path, 2)
    fbr.update_target(path=".")
    fbr.write_entries({"trace": "t1"}, name="queues/a.yaml")
    fbr("queue", "create", "week")
    fbr.commit_changes()
    assert fbr("validate").text == "Valid: 1 entry in 1 file.\n"
    assert "only the traces whose entries changed" in fbr("plan", "--changed-since", "HEAD").stdout


@pytest.mark.parametrize("name", ["week.yaml", "new.yaml", "week.expired/0"])
def test_no_output_is_written_into_the_directory(tmp_path, name):
    fbr = create_local_project(tmp_path, 1)
    fbr("queue", "create", "week")
    assert (
        "queues/ directory" in fbr("traces", "--format", "json", "-o", f"queues/{name}", exit_code=2).stderr
    )
