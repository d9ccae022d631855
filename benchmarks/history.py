"""Plans in repositories with long histories. Usage: python -m benchmarks.history [FBR_EXECUTABLE]"""

import subprocess
import sys
import time
from itertools import chain

from benchmarks.harness import (
    FBR_EXECUTABLE,
    create_uipath_project,
    format_feedback_file,
    make_span_entry,
    measure_command,
    print_row,
    print_table_header,
    write_entries,
)
from tests.helpers.apply_helpers import store_entries

ENTRY_COUNT, COMMIT_COUNT = 1000, 10_000


def import_commits(project, commits):
    """Create a repository with one commit for each mapping of file names to text in `commits`."""
    start_time = int(time.time()) - 365 * 86_400
    project.run_git("init", "-q", "-b", "main")
    with subprocess.Popen(
        ["git", "fast-import", "--quiet"], cwd=project.root, stdin=subprocess.PIPE, text=True
    ) as git:
        for number, files in enumerate(chain([{"fbr.yaml": project.read_file("fbr.yaml")}], commits)):
            committer = f"T <t@example.com> {start_time + 60 * number} +0000"
            git.stdin.write(f"commit refs/heads/main\ncommitter {committer}\ndata 0\n")
            git.stdin.writelines(
                f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items()
            )
    project.run_git("reset", "-q", "--hard")


def iterate_edits(entries, commit_count, *, entries_per_file):
    """Yield commits that each edit one entry other than the first three. The last restores all files."""
    starts = range(0, len(entries), entries_per_file)
    texts = [format_feedback_file([entry]).removeprefix("feedback:\n") for entry in entries]

    def format_file(start):
        return {f"feedback/{start:06}.yaml": "feedback:\n" + "".join(texts[start : start + entries_per_file])}

    all_files = {**format_file(start) for start in starts}
    yield all_files
    for number in range(commit_count - 2):
        index = 3 + number * 101 % (len(entries) - 3)
        texts[index] = texts[index].replace("shipping", f"shipping {number}", 1)
        yield format_file(index - index % entries_per_file)
    yield all_files


def iterate_additions(entries, *, is_single_file):
    """Yield commits that each add one of `entries`."""
    text = "feedback:\n"
    for number, entry in enumerate(entries):
        if is_single_file:
            text += format_feedback_file([entry]).removeprefix("feedback:\n")
            yield {"feedback/all.yaml": text}
        else:
            yield {f"feedback/{number:06}.yaml": format_feedback_file([entry])}


def store_unknown_states(server):
    """Give the first three records a state that no commit has, so that a plan reads all history."""
    for id in list(server.rows)[:3]:
        server.remove_row(id)
    store_entries(server, [make_span_entry(number, "price") for number in range(3)])


def measure_plans(measure_plan, *, is_long):
    """Measure a plan with three updates, and one with unknown record states."""
    entries = [make_span_entry(number) for number in range(ENTRY_COUNT)]
    with create_uipath_project() as (project, server):
        store_entries(server, entries)
        import_commits(project, iterate_edits(entries, COMMIT_COUNT if is_long else 0, entries_per_file=100))
        write_entries(project, [make_span_entry(number, "sum") for number in range(3)] + entries[3:])
        project.commit_changes()
        update_measurement = measure_plan(project, server)
        store_unknown_states(server)
        return update_measurement, measure_plan(project, server)


def main(executable=FBR_EXECUTABLE):
    layouts = {
        "edits among 1,000 entries, one file": {"entries_per_file": ENTRY_COUNT},
        "edits among 1,000 entries, one file each": {"entries_per_file": 1},
        "one new entry a commit, one file": {"is_single_file": True},
        "one new entry a commit, one file each": {"is_single_file": False},
    }
    commit_counts = (COMMIT_COUNT // 20, COMMIT_COUNT // 2)
    print_table_header(
        "A plan with records in an unknown state",
        "history",
        *(f"{count:,} commits" for count in commit_counts),
        "ratio",
    )
    for title, options in layouts.items():
        measurements = []
        for commit_count in commit_counts:
            is_growing = "is_single_file" in options
            entries = [
                make_span_entry(number) for number in range(commit_count if is_growing else ENTRY_COUNT)
            ]
            commits = (
                iterate_additions(entries, **options)
                if is_growing
                else iterate_edits(entries, commit_count, **options)
            )
            with create_uipath_project() as (project, server):
                server.latency = 0
                import_commits(project, commits)
                store_entries(server, entries)
                store_unknown_states(server)
                measurements.append(measure_command([executable, "plan"], project))
        print_row(title, *measurements, f"{measurements[1].seconds / measurements[0].seconds:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
