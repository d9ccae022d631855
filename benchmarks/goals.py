"""The speed goals, each as a ratio of two measurements from this run."""

import shutil
import sys
from functools import partial

from benchmarks import history, opentofu
from benchmarks.harness import (
    FBR_EXECUTABLE,
    FIRST_RELEASE_EXECUTABLE,
    create_uipath_project,
    describe_machine,
    make_span_entry,
    measure_command,
    measure_interleaved,
    print_row,
    print_table_header,
    write_entries,
)
from tests.fakes.uipath import FOLDER
from tests.helpers.apply_helpers import store_entries

EMPTY_PLAN = [FBR_EXECUTABLE, "plan", "--exit-code"]
RUN_COUNT = 3
PLAN_RUN_COUNT = 5

ADD_LOOP_SCRIPT = """
import sys, reconciler
with reconciler.open_project() as project:
    for number in range(int(sys.argv[1])):
        project.add(trace=f"{number + 1:032x}", sentiment="negative")
"""
LIST_ONLY_SCRIPT = f"""
import httpx, os
client = httpx.Client(headers={{"Authorization": "Bearer " + os.environ["UIPATH_ACCESS_TOKEN"]}})
url, rows = os.environ["UIPATH_URL"] + "/llmopstenant_/api/Feedback", []
while page := client.get(url, params={{"folderKey": "{FOLDER}", "skip": len(rows), "take": 100}}).json():
    rows += page
"""


def report_speedup(label, measurement, baseline_name, baseline, goal=None):
    ratio = baseline.seconds / measurement.seconds
    result = f"{goal} times: {'met' if ratio >= goal else 'missed'}" if goal else ""
    print_row(label, measurement, f"{baseline_name}: {baseline}", f"{ratio:.1f} times as fast", result)


def report_ratio_limit(
    label, measurement, baseline_name, baseline, max_ratio, metric="seconds", max_megabytes=None
):
    ratio = getattr(measurement, metric) / getattr(baseline, metric)
    is_met = ratio <= max_ratio and (max_megabytes is None or measurement.megabytes <= max_megabytes)
    limit = f"at most {max_ratio}" + (f", and {max_megabytes} MB" if max_megabytes else "")
    unit = "time" if metric == "seconds" else "memory"
    print_row(
        label,
        measurement,
        f"{baseline_name}: {baseline}",
        f"{ratio:.2f} times the {unit}",
        f"{limit}: {'met' if is_met else 'missed'}",
    )


def compare_with_opentofu():
    entries = [make_span_entry(number) for number in range(1000)]
    with create_uipath_project() as (project, server):

        def reset_state():
            for id in list(server.rows):
                server.remove_row(id)
            (project.root / "terraform.tfstate").unlink(missing_ok=True)

        for fields in entries:
            server.add_trace(fields["trace"])
        write_entries(project, entries)
        apply = measure_command(
            [FBR_EXECUTABLE, "apply"], project, server, run_count=RUN_COUNT, reset_state=reset_state
        )
        plan = measure_command(EMPTY_PLAN, project, server, run_count=PLAN_RUN_COUNT)
        if not opentofu.find_installation():
            for label, measurement in (
                ("empty plan, 1,000 entries", plan),
                ("first apply, 1,000 entries", apply),
            ):
                print_row(label, measurement, "OpenTofu is not installed: `make peers`", "", "")
            return apply.server_load
        tofu = opentofu.prepare_configuration(project, server, entries)
        for parallelism, goals in ((10, (30, 6)), (32, (None, None))):
            flag, name = f"-parallelism={parallelism}", f"OpenTofu at parallelism {parallelism}"
            tofu_apply = measure_command(
                [*tofu, "apply", "-auto-approve", flag],
                project,
                server,
                run_count=RUN_COUNT,
                reset_state=reset_state,
            )
            assert len(server.rows) == len(entries)
            tofu_plan = measure_command(
                [*tofu, "plan", "-detailed-exitcode", flag], project, server, run_count=PLAN_RUN_COUNT
            )
            report_speedup("empty plan, 1,000 entries", plan, name, tofu_plan, goals[0])
            report_speedup("first apply, 1,000 entries", apply, name, tofu_apply, goals[1])
    return apply.server_load


def compare_with_first_release():
    if not FIRST_RELEASE_EXECUTABLE.exists():
        print_row("empty plan, 10,000 entries", "", "0.1.0 is not installed: `make first-release`", "", "")
        return 0
    with create_uipath_project() as (project, server):
        entries = [make_span_entry(number) for number in range(10_000)]
        write_entries(project, entries)
        store_entries(server, entries)
        commands = (EMPTY_PLAN, [FIRST_RELEASE_EXECUTABLE, *EMPTY_PLAN[1:]])
        plan, first_release_plan = measure_interleaved(commands, project, server, run_count=PLAN_RUN_COUNT)
    report_ratio_limit("empty plan, 10,000 entries", plan, "release 0.1.0", first_release_plan, 1)
    return plan.server_load


def measure_scaling():
    measurements = {}
    for entry_count in (10_000, 100_000):
        with create_uipath_project() as (project, server):
            entries = [make_span_entry(number) for number in range(entry_count)]
            write_entries(project, entries)
            store_entries(server, entries)
            measurements["validate", entry_count] = measure_command(
                [FBR_EXECUTABLE, "validate"],
                project,
                run_count=RUN_COUNT,
                reset_state=partial(shutil.rmtree, project.root / ".fbr/cache", ignore_errors=True),
            )
            measurements["empty plan", entry_count] = plan = measure_command(
                EMPTY_PLAN, project, server, run_count=RUN_COUNT
            )
            if entry_count == 10_000:
                list_only = measure_command(
                    [FBR_EXECUTABLE.with_name("python"), "-c", LIST_ONLY_SCRIPT],
                    project,
                    server,
                    run_count=RUN_COUNT,
                )
                report_speedup("empty plan, 10,000 entries", plan, "a script that only lists", list_only, 2)
    for label in ("validate", "empty plan"):
        report_ratio_limit(
            f"{label}, 100,000 entries",
            measurements[label, 100_000],
            "10,000",
            measurements[label, 10_000],
            12,
            max_megabytes=600,
        )
    return plan.server_load


def measure_with_unmanaged_records():
    measurements, list_measurements = {}, {}
    for unmanaged_count in (2000, 200_000):
        with create_uipath_project() as (project, server):
            entries = [make_span_entry(number) for number in range(200)]
            write_entries(project, entries)
            store_entries(server, entries)
            store_entries(
                server,
                (make_span_entry(number, "price") for number in range(unmanaged_count)),
                with_marker=False,
            )
            measurements[unmanaged_count] = measure_command(EMPTY_PLAN, project, server, run_count=RUN_COUNT)
            list_measurements[unmanaged_count] = measure_command([FBR_EXECUTABLE, "list"], project, server)
    report_ratio_limit(
        "empty plan, 200 among 200,000",
        measurements[200_000],
        "among 2,000",
        measurements[2000],
        2,
        "megabytes",
    )
    report_ratio_limit(
        "`list` of 20 among 200,000",
        list_measurements[200_000],
        "among 2,000",
        list_measurements[2000],
        2,
        "megabytes",
    )
    return measurements[200_000].server_load


def measure_long_history():
    def measure_plan(project, server):
        return measure_command([FBR_EXECUTABLE, "plan"], project, server, run_count=RUN_COUNT)

    short, _ = history.measure_plans(measure_plan, is_long=False)
    long, unknown_state = history.measure_plans(measure_plan, is_long=True)
    report_ratio_limit("plan with 3 updates, 10,000 commits", long, "one commit", short, 2)
    print_row("the same, with records in an unknown state", unknown_state, "", "", "")
    return long.server_load


def measure_add_loop():
    measurements = {}
    for entry_count in (800, 6400):
        with create_uipath_project() as (project, _):
            command = [FBR_EXECUTABLE.with_name("python"), "-c", ADD_LOOP_SCRIPT, str(entry_count)]
            measurements[entry_count] = measure_command(command, project)
    report_ratio_limit("a loop of 6,400 `project.add()`", measurements[6400], "800", measurements[800], 10)
    return 0


def measure_startup():
    with create_uipath_project() as (project, _):
        write_entries(project, [make_span_entry(number) for number in range(10)])
        commands = (
            [FBR_EXECUTABLE.with_name("python"), "-c", "import typer"],
            [FBR_EXECUTABLE, "--help"],
            [FBR_EXECUTABLE, "validate"],
        )
        import_only, help_run, validate = measure_interleaved(commands, project, run_count=21)
    report_ratio_limit("`--help`", help_run, "`import typer`", import_only, 2)
    report_ratio_limit("`validate`, one file", validate, "`import typer`", import_only, 3.5)
    return 0


def main():
    print_table_header(f"Goals ({describe_machine()})", "work", "fbr", "compared with", "ratio", "goal")
    selected = sys.argv[1:] or [
        "compare_with_opentofu",
        "compare_with_first_release",
        "measure_scaling",
        "measure_with_unmanaged_records",
        "measure_long_history",
        "measure_add_loop",
        "measure_startup",
    ]
    server_load = max([globals()[name]() for name in selected])
    print(f"\nWhile fbr ran, the fake server used at most {server_load:.0%} of one core.")


if __name__ == "__main__":
    main()
