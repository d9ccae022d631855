"""Project.add_entries, and the index that it shares with Project.add."""

import os
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

import pytest

from reconciler import open_project
from reconciler.authoring import entry_writer
from reconciler.authoring.add import InvalidEntries
from reconciler.model.errors import InvalidFiles, UsageError
from reconciler.workspace.feedback import reader
from reconciler.workspace.git.client import Git
from reconciler.workspace.index import change_monitor, file_table
from tests.helpers.service_drivers import make_trace_id

LARGE_COUNT = 120
NEW = 9000


def make_fields(number, **fields):
    return {"trace": make_trace_id(number), "sentiment": "positive"} | fields


def format_entries(*numbers):
    return "feedback:\n" + "".join(f"- {{trace: {make_trace_id(n)}, sentiment: positive}}\n" for n in numbers)


def write_file(project, name, text):
    """Write `text` in place, which keeps the inode of an existing file."""
    path = project.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_files(project):
    paths = (project.root / "feedback").rglob("*.yaml")
    return {path.relative_to(project.root).as_posix(): path.read_bytes() for path in paths}


def run_git(root, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def create_project(root, *, in_git=False):
    root.mkdir()
    (root / "fbr.yaml").write_text("owner: tests\ntargets:\n  main: {backend: local}\n")
    if in_git:
        run_git(root, "init", "--initial-branch=main")
    return open_project(root)


def assert_is_duplicate(project, number, *, location, file=None):
    with pytest.raises(UsageError, match=f"already has an entry at {location}"):
        project.add(file=file, **make_fields(number))


@pytest.fixture
def clock(monkeypatch):
    """Replace the clock of the index with one that advances only by counted operations."""
    clock = SimpleNamespace(seconds=0, counts=Counter())

    def count_calls(owner, name):
        function = getattr(owner, name)

        def count_call(*arguments, **options):
            clock.counts[name] += 1
            clock.seconds += 1
            return function(*arguments, **options)

        monkeypatch.setattr(owner, name, count_call)

    count_calls(os, "stat")
    count_calls(reader, "parse_entry")
    count_calls(Git, "_run_command")
    monkeypatch.setattr(change_monitor, "time", SimpleNamespace(perf_counter=lambda: clock.seconds))
    return clock


@pytest.fixture
def project(tmp_path):
    return create_project(tmp_path / "project")


@pytest.fixture
def large_project(tmp_path, clock, monkeypatch):
    """Return a project in git whose last full scan expires only when a test advances `clock`."""
    monkeypatch.setattr(change_monitor, "_SCAN_INTERVAL_FACTOR", 10**4)
    project = create_project(tmp_path / "project", in_git=True)
    write_file(project, "feedback/bulk.yaml", format_entries(*range(100, 100 + LARGE_COUNT)))
    write_file(project, "feedback/team/a.yaml", format_entries(1))
    (project.root / "feedback/empty").mkdir()
    project.add(**make_fields(2))
    project.add(**make_fields(2, key="second"))  # the second call starts the monitor
    return project


@pytest.mark.parametrize("file", [None, "feedback/a.yaml"])
def test_add_entries_writes_the_same_files_as_add(tmp_path, file):
    items = [make_fields(1), make_fields(2, comment="a\nb"), make_fields(1, key="second")]
    loop_project, batch_project = create_project(tmp_path / "loop"), create_project(tmp_path / "batch")
    for project in (loop_project, batch_project):
        write_file(project, "feedback/a.yaml", "defaults: {reviewer: ana}\nfeedback: []\n")
    expected = [loop_project.add(file=file, **fields) for fields in items]
    added = batch_project.add_entries(iter(items), file=file)
    assert (added, read_files(batch_project)) == (expected, read_files(loop_project))
    assert added.to_json() == [fields | ({"reviewer": "ana"} if file else {}) for fields in items]


def test_add_entries_without_items_writes_nothing(project):
    assert project.add_entries([]) == []
    assert [path.name for path in project.root.iterdir()] == ["fbr.yaml"]


@pytest.mark.parametrize("file", [None, "feedback/a.yaml"])
def test_add_entries_reports_every_problem_and_writes_nothing(project, file):
    write_file(project, "feedback/a.yaml", format_entries(1))
    before = read_files(project)
    items = [
        make_fields(2),
        make_fields(1),
        make_fields(3, sentiment="great"),
        make_fields(2, comment="again"),
        "trace",
        make_fields(4, sentiment=None),
    ]
    with pytest.raises(InvalidEntries) as error:
        project.add_entries(items, file=file)
    expected = {1: "a.yaml:2", 2: "sentiment", 3: "duplicates entries[0]", 4: "mapping", 5: "no `sentiment`"}
    assert [problem.item_index for problem in error.value.problems] == list(expected)
    for item_index, message in error.value.problems:
        assert expected[item_index] in message
        assert f"entries[{item_index}]: {message}" in str(error.value)
    assert read_files(project) == before


def test_add_entries_detects_duplicates_that_defaults_create(project):
    write_file(project, "feedback/a.yaml", "defaults: {key: ana}\nfeedback: []\n")
    with pytest.raises(InvalidEntries, match=r"entries\[1\]: .* duplicates entries\[0\]"):
        project.add_entries([make_fields(1), make_fields(1, key="ana")], file="feedback/a.yaml")


@pytest.mark.parametrize("error_type", [OSError, KeyboardInterrupt])
def test_failed_write_rolls_back_the_batch(large_project, monkeypatch, error_type):
    write_file(large_project, f"feedback/{make_trace_id(3)}.yaml", "# kept\n")
    before, items = read_files(large_project), [make_fields(number) for number in (3, 4, 5)]
    replace_file = entry_writer.replace_if_unmodified

    def fail_last_write(path, *arguments, **options):
        if path.stem == make_trace_id(5):
            raise error_type
        replace_file(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(entry_writer, "replace_if_unmodified", fail_last_write)
        with pytest.raises(error_type):
            large_project.add_entries(items)
    assert read_files(large_project) == before
    assert large_project.add_entries(items).to_json() == items


def test_edit_that_keeps_a_recent_stat_signature_is_detected(project, monkeypatch):
    monkeypatch.setattr(file_table, "compute_signature", lambda file_stat: 1)
    write_file(project, "feedback/a.yaml", format_entries(1))
    assert_is_duplicate(project, 1, location="feedback/a.yaml")
    write_file(project, "feedback/a.yaml", format_entries(NEW))
    assert_is_duplicate(project, NEW, location="feedback/a.yaml")


@pytest.mark.parametrize("name", ["b.yaml", "team/b.yaml", "empty/b.yaml", "new/b.yaml"])
def test_new_file_is_detected_by_the_next_call(large_project, name):
    write_file(large_project, f"feedback/{name}", format_entries(NEW))
    assert_is_duplicate(large_project, NEW, location=f"feedback/{name}")


@pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege")
def test_new_file_under_a_symbolic_link_is_detected_by_the_next_call(large_project):
    write_file(large_project, "shared/team/a.yaml", format_entries(4))
    (large_project.root / "feedback/link").symlink_to("../shared")
    large_project.add(**make_fields(3))
    write_file(large_project, "shared/team/b.yaml", format_entries(NEW))
    assert_is_duplicate(large_project, NEW, location="feedback/link/team/b.yaml")


def test_new_archive_is_detected_by_the_next_call(large_project):
    archive = large_project.targets[0].archive_directory
    write_file(large_project, f"{archive}/.fbr-archive", "")
    write_file(large_project, f"{archive}/old.yaml", format_entries(NEW))
    assert_is_duplicate(large_project, NEW, location=f"{archive}/old.yaml")


def test_edit_of_the_destination_file_is_detected_by_the_next_call(large_project):
    write_file(large_project, "feedback/team/a.yaml", format_entries(1, NEW))
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml:3", file="feedback/team/a.yaml")


def test_edited_destination_file_is_validated_against_the_other_files(large_project):
    write_file(large_project, "feedback/team/a.yaml", format_entries(1, 100))
    with pytest.raises(InvalidFiles, match=r"already has an entry at feedback/bulk\.yaml:2"):
        large_project.add(file="feedback/team/a.yaml", **make_fields(NEW))


def test_entry_removed_in_place_can_be_added_by_the_next_call(large_project):
    write_file(large_project, "feedback/team/a.yaml", "feedback: []\n")
    assert large_project.add(**make_fields(1)) in large_project.entries()


def test_replacement_that_keeps_size_and_mtime_is_detected(large_project, clock, monkeypatch):
    monkeypatch.setattr(file_table, "_TIMESTAMP_RESOLUTION_NS", 0)
    clock.seconds += 10**9
    large_project.add(**make_fields(3))
    path = large_project.root / "feedback/team/a.yaml"
    old_stat = path.stat()
    path.with_suffix(".tmp").write_text(format_entries(NEW))
    path.with_suffix(".tmp").replace(path)
    os.utime(path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml")


@pytest.mark.parametrize("name", ["team/a.yaml", f"{make_trace_id(2)}.yaml", "written.yaml"])
def test_in_place_edit_is_detected_by_the_next_call(large_project, name):
    large_project.add(file="feedback/written.yaml", **make_fields(3))
    write_file(large_project, f"feedback/{name}", format_entries(NEW))
    assert_is_duplicate(large_project, NEW, location=f"feedback/{name}")


def test_unreported_edit_is_detected_when_the_scan_expires(large_project, clock):
    (large_project.root / "alias").hardlink_to(large_project.root / "feedback/team/a.yaml")
    large_project.add(**make_fields(3))
    write_file(large_project, "alias", format_entries(NEW))
    clock.seconds += 10**9
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml")


@pytest.mark.parametrize("name", [".gitignore", "feedback/team/.gitignore", ".git/info/exclude"])
def test_changed_ignore_rule_is_detected_by_the_next_call(large_project, name):
    write_file(large_project, name, "a.yaml\n")
    added = large_project.add(**make_fields(1))
    (large_project.root / added.source.file).unlink()
    large_project.add(**make_fields(3))
    write_file(large_project, name, "")
    assert_is_duplicate(large_project, 1, location="feedback/team/a.yaml")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_does_not_consume_the_changes_of_its_parent(large_project):
    write_file(large_project, "feedback/team/a.yaml", format_entries(NEW))
    if not (process_id := os.fork()):
        try:
            large_project.add(**make_fields(NEW))
        finally:
            os._exit(0)
    os.waitpid(process_id, 0)
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml")


def test_invalid_file_fails_every_call_until_it_is_repaired(large_project):
    write_file(large_project, "feedback/b.yaml", "feedback: [")
    for _ in range(2):
        with pytest.raises(InvalidFiles):
            large_project.add(**make_fields(3))
    write_file(large_project, "feedback/b.yaml", format_entries(NEW))
    assert_is_duplicate(large_project, NEW, location="feedback/b.yaml")


def test_git_checkout_is_detected_by_the_next_call(large_project):
    root = large_project.root
    run_git(root, "add", ".")
    run_git(root, "commit", "-m", "Base")
    run_git(root, "checkout", "-b", "other")
    large_project.add(file="feedback/team/a.yaml", **make_fields(NEW))
    run_git(root, "commit", "-am", "Other")
    run_git(root, "checkout", "main")
    large_project.add(**make_fields(3))
    run_git(root, "checkout", "other")
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml")
    run_git(root, "checkout", "main")
    assert large_project.add(**make_fields(NEW)) in large_project.entries()


def test_another_process_is_detected_by_the_next_call(large_project):
    script = f"import reconciler; reconciler.open_project({str(large_project.root)!r})"
    script += f".add(file='feedback/team/a.yaml', **{make_fields(NEW)})"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert_is_duplicate(large_project, NEW, location="feedback/team/a.yaml:3")


def test_changed_target_path_is_detected_by_the_next_call(large_project):
    write_file(large_project, "fbr.yaml", "owner: tests\ntargets:\n  main: {backend: local, path: other}\n")
    assert large_project.add(**make_fields(1)).source.file.startswith("other/")


def test_entries_does_not_use_the_index(large_project):
    write_file(large_project, "feedback/team/a.yaml", format_entries(NEW))
    assert make_trace_id(NEW) in {entry.address.trace for entry in large_project.entries()}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has inotify")
@pytest.mark.parametrize("in_git", [False, True])
@pytest.mark.parametrize("file", [None, "feedback/a.yaml"])
def test_cost_of_add_does_not_grow_with_the_entry_count(tmp_path, clock, in_git, file):
    counts = []
    for entry_count in (LARGE_COUNT, 5 * LARGE_COUNT):
        project = create_project(tmp_path / str(entry_count), in_git=in_git)
        project.add_entries(map(make_fields, range(1, entry_count)), file=file)
        project.add(file=file, **make_fields(entry_count))
        clock.counts.clear()
        for number in range(NEW, NEW + 40):
            project.add(file=file, **make_fields(number))
        counts.append(clock.counts.copy())
    assert counts[0]["parse_entry"] == counts[1]["parse_entry"] <= 2 * 40
    assert counts[1]["stat"] < 2 * counts[0]["stat"]
    assert counts[1]["_run_command"] < (80 if file else 40)


@pytest.mark.parametrize("file", [None, "feedback/a.yaml"])
def test_add_entries_parses_each_entry_once(project, clock, file):
    project.add_entries(map(make_fields, range(1, 201)), file=file)
    assert clock.counts["parse_entry"] == 200
