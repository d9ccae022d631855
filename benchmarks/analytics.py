"""How the run time of `stats`, `agreement` and `report` scales with the entry count, on the local store."""

import json
import time
from random import Random

from benchmarks.harness import (
    FBR_EXECUTABLE,
    create_temp_directory,
    describe_machine,
    measure_command,
    print_row,
    print_table_header,
    write_entries,
)
from tests.helpers.browser import open_browser_page
from tests.helpers.cli_runner import Project
from tests.helpers.ratings import RUBRIC, make_trace_url
from tests.helpers.service_drivers import make_trace_id

ENTRY_COUNTS = (1000, 10_000, 100_000)
REVIEWERS = ("qa-1", "qa-2", "qa-3", "judge")
COMMANDS = (
    "validate",
    "stats --by category",
    "stats --by agent_version --baseline 1.0",
    "stats --by reviewer",
    "agreement",
    "agreement --format json",
    "agreement --against judge",
    "report",
)


def populate_project(project, entry_count):
    """Write and apply scores by four reviewers per trace. Each score is random with probability 0.2."""
    random, entries, traces = Random(1), [], []
    for number in range(entry_count // len(REVIEWERS)):
        traces.append(
            {
                "trace": make_trace_id(number),
                "url": make_trace_url(number),
                "agent_version": f"1.{number % 5}",
            }
        )
        score = random.randint(1, 5)
        for reviewer in REVIEWERS:
            value = score if random.random() < 0.8 else random.randint(1, 5)
            details = {"comment": f"Answer {number} leaves out shipping.", "categories": [f"C{number % 17}"]}
            verdict = {"name": "correctness", "value": value, "reviewer": reviewer}
            entries.append({"trace": make_trace_id(number)} | verdict | details)
    project.write_file("traces.jsonl", "\n".join(map(json.dumps, traces)))
    write_entries(project, entries)
    project("apply")


def measure_report_page(path):
    with open_browser_page() as page:
        start = time.perf_counter()
        page.goto(f"{path.as_uri()}#view=records", timeout=0)
        page.wait_for_selector(".record")
        opened_at = time.perf_counter()
        page.fill("#search", "answer 7")
        page.wait_for_selector("#clear")
        searched_at = time.perf_counter()
    megabytes = path.stat().st_size / 1e6
    return (
        f"{megabytes:.1f} MB, opens in {opened_at - start:.2f} s, searches in {searched_at - opened_at:.2f} s"
    )


def main():
    print(describe_machine())
    columns = []
    for entry_count in ENTRY_COUNTS:
        with create_temp_directory() as root:
            project = Project(root, {"main": {"backend": "local", "traces": "traces.jsonl"}})
            project.update_config(rubric=RUBRIC)
            populate_project(project, entry_count)
            measurements = [
                measure_command([FBR_EXECUTABLE, *command.split()], project, run_count=3)
                for command in COMMANDS
            ]
            columns.append([*measurements, measure_report_page(root / "report.html")])
    print_table_header("Figures", "command", *(f"{entry_count:,} entries" for entry_count in ENTRY_COUNTS))
    for cells in zip([*(f"`{command}`" for command in COMMANDS), "the page"], *columns, strict=True):
        print_row(*cells)


if __name__ == "__main__":
    main()
