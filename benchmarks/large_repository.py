"""Commands among 1,000 and 50,000 files of one entry each, without and with the index.

Usage: python -m benchmarks.large_repository [FBR_EXECUTABLE]
"""

import json
import shutil
import statistics
import sys
from pathlib import Path

from benchmarks.harness import (
    FBR_EXECUTABLE,
    create_temp_directory,
    describe_machine,
    format_feedback_file,
    make_review,
    measure_command,
    print_row,
    print_table_header,
)
from tests.helpers.cli_runner import Project
from tests.helpers.service_drivers import make_trace_id

FILE_COUNTS = (1000, 50_000)
RUN_COUNT = 5
NEW_TRACE_ID = make_trace_id(10**6)
REVIEW_SCRIPT = """
import reconciler
with reconciler.open_project() as project:
    project.start_review(reviewer="qa-1").fetch_trace().result()
"""


def create_project(root, file_count):
    """Return a committed project whose local store has 20 traces, each with an entry."""
    project = Project(root, {"main": {"backend": "local", "path": "feedback", "traces": "traces.jsonl"}})
    spans = [
        {"traceId": make_trace_id(number), "spanId": "1" * 16, "name": "agent", "startTimeUnixNano": "1"}
        for number in range(20)
    ]
    project.write_file("traces.jsonl", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    for number in range(file_count):
        write_entry(project, number)
    project.run_git("init", "-q", "-b", "main")
    project.run_git("config", "gc.auto", "0")
    project.commit_changes()
    return project


def write_entry(project, number, word="total"):
    entry = {"trace": make_trace_id(number)} | make_review(number, word)
    project.write_file(f"feedback/{entry['trace']}.yaml", format_feedback_file([entry]))


def measure_after_changes(command, project):
    """Measure `command` after three files have changed."""
    (project.root / f"feedback/{NEW_TRACE_ID}.yaml").unlink(missing_ok=True)
    for number in range(3):
        write_entry(project, number, "sum")
    return measure_command(command, project)


def print_measurements(title, small, large):
    print_row(title, small, large, f"{large.seconds / small.seconds:.1f}")


def main(executable=FBR_EXECUTABLE):
    commands = {
        "`add`": [executable, "add", "--trace-id", NEW_TRACE_ID, "--positive"],
        "`edit`": [executable, "edit", "--trace-id", make_trace_id(0), "--comment", "Edited"],
        "the start of `review`": [Path(executable).with_name("python"), "-c", REVIEW_SCRIPT],
        "`validate`": [executable, "validate"],
        "`plan --changed-since`": [executable, "plan", "--changed-since", "HEAD"],
    }
    columns = (f"{file_count:,} files" for file_count in FILE_COUNTS)
    print_table_header(f"One file for each entry ({describe_machine()})", "work", *columns, "ratio")
    with create_temp_directory() as root:
        projects = [create_project(root / str(file_count), file_count) for file_count in FILE_COUNTS]
        for title, command in commands.items():
            for project in projects:
                shutil.rmtree(project.root / ".fbr/cache", ignore_errors=True)
            # The projects alternate, so that noise affects both equally.
            cold, *warm = (
                [measure_after_changes(command, project) for project in projects]
                for _ in range(1 + RUN_COUNT)
            )
            print_measurements(f"{title}, cold", *cold)
            print_measurements(f"{title}, warm", *map(statistics.median_low, zip(*warm, strict=True)))


if __name__ == "__main__":
    main(*sys.argv[1:])
