"""The index under .fbr/cache/: what it spares, and that it never changes an answer."""

import json
import os
import random
import shutil
import sys

import pytest

from reconciler import open_project
from reconciler.model.errors import InvalidFiles
from reconciler.workspace.feedback import reader
from reconciler.workspace.index import entries, file_table, index_file
from tests.helpers.cli_runner import REPOSITORY_ROOT, Project

FILE_COUNT = 12
TARGETS = {"main": {"backend": "local", "path": "feedback", "archive": "archive"}}
needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and permissions")


def format_entry(trace, fields="sentiment: negative, comment: Private text"):
    return f"feedback:\n- {{trace: {trace}, {fields}}}\n"


@pytest.fixture
def fbr(tmp_path, monkeypatch):
    """Return a committed project with a saved index that trusts the signatures of even the newest files."""
    monkeypatch.setattr(entries, "_MIN_SAVED_READ_COUNT", 1)
    monkeypatch.setattr(file_table, "_TIMESTAMP_RESOLUTION_NS", 20_000_000)
    fbr = Project(tmp_path / "project", TARGETS)
    for number in range(FILE_COUNT):
        fbr.write_file(f"feedback/{number}.yaml", format_entry(f"t{number}"))
    fbr.commit_changes()
    fbr("validate")
    return fbr


@pytest.fixture
def parsed_names(monkeypatch):
    names, parse_yaml = set(), reader.parse_yaml
    monkeypatch.setattr(reader, "parse_yaml", lambda name, data: names.add(name) or parse_yaml(name, data))
    return names


def get_index_path(fbr):
    (path,) = fbr.root.glob(".fbr/cache/*.index")
    return path


def assert_is_duplicate(fbr, trace, *, location):
    result = fbr("add", "--trace-id", trace, "--positive", exit_code=2)
    assert f"already has an entry at {location}" in result.text


@pytest.mark.parametrize(
    ("arguments", "expected_names"),
    [
        (["validate"], set()),
        (["add", "--trace-id", "new", "--positive"], {"feedback/new.yaml"}),
        (["edit", "--trace-id", "t3", "--comment", "Other"], {"feedback/3.yaml"}),
        (["remove", "--trace-id", "t3"], {"feedback/3.yaml", "feedback/0.yaml"}),  # a list must remain
    ],
)
def test_command_parses_only_the_files_that_it_needs(fbr, parsed_names, arguments, expected_names):
    fbr.write_file("feedback/5.yaml", format_entry("t5", "sentiment: positive"))
    (fbr.root / "feedback/6.yaml").touch()
    fbr(*arguments)
    assert parsed_names == {"feedback/5.yaml", *expected_names}


def test_review_parses_only_the_files_of_its_runs(fbr, parsed_names):
    spans = [{"traceId": "a" * 32, "spanId": "b" * 16, "name": "agent", "startTimeUnixNano": "1"}]
    fbr.write_file("traces.jsonl", json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}))
    fbr.update_target(traces="traces.jsonl", missing_traces="skip")
    fbr.write_file("feedback/1.yaml", format_entry("a" * 32))
    fbr("apply")
    fbr("validate")
    parsed_names.clear()
    with open_project(fbr.root) as project:
        trace = project.start_review(reviewer="qa-1").fetch_trace().result()
    assert (len(trace.entries), len(trace.feedback), parsed_names) == (1, 1, {"feedback/1.yaml"})


def test_repair_after_a_failed_first_scan_parses_only_the_repaired_file(fbr, parsed_names):
    get_index_path(fbr).unlink()
    fbr.write_file("feedback/5.yaml", "feedback: [")
    fbr("validate", exit_code=2)
    fbr.write_file("feedback/5.yaml", format_entry("t5"))
    parsed_names.clear()
    assert fbr("validate").stdout == "Valid: 12 entries in 12 files.\n"
    assert parsed_names == {"feedback/5.yaml"}


def test_index_contains_no_review_text(fbr):
    fbr("edit", "--trace-id", "t1", "--category", "Private category")
    fbr("validate")
    assert b"Private" not in get_index_path(fbr).read_bytes()
    assert fbr.run_git("status", "--porcelain") == "M feedback/1.yaml"


def test_edit_with_the_same_size_inode_and_mtime_is_detected(fbr):
    path = fbr.root / "feedback/1.yaml"
    old_stat = path.stat()
    path.write_text(format_entry("tx"), newline="")
    os.utime(path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
    assert_is_duplicate(fbr, "tx", location="feedback/1.yaml")
    fbr("add", "--trace-id", "t1", "--positive")


def test_checkout_and_merge_are_detected(fbr):
    for branch, name in (("first", "feedback/1.yaml"), ("second", "feedback/2.yaml")):
        fbr.run_git("checkout", "-qb", branch, "main")
        fbr.write_file(name, format_entry("tx"))
        fbr.commit_changes()
        assert_is_duplicate(fbr, "tx", location=name)
    fbr.run_git("merge", "-q", "--no-edit", "first")
    for _ in range(2):
        assert "feedback/2.yaml:2:3: trace tx already has" in fbr("validate", exit_code=2).text
    fbr.run_git("checkout", "-q", "main")
    fbr("add", "--trace-id", "tx", "--positive")


@pytest.mark.parametrize(
    "rubric", [{"negative_needs": ["categories"]}, {"metadata": {"required": ["ticket"]}}]
)
def test_changed_rubric_is_applied_to_every_file(fbr, rubric):
    fbr.update_config(rubric=rubric)
    assert f"{FILE_COUNT} problems" in fbr("validate", exit_code=2).text


def test_removed_file_invalidates_an_unchanged_entry_that_depended_on_it(fbr):
    fbr.update_config(rubric={"negative_needs": ["comment"]})
    fbr.write_file("feedback/tone.yaml", format_entry("t1", "name: tone, sentiment: negative"))
    fbr("validate")
    (fbr.root / "feedback/1.yaml").unlink()
    assert "feedback/tone.yaml:2:3: `tone` is negative" in fbr("validate", exit_code=2).text


def test_concurrent_processes_leave_a_usable_index(fbr, parsed_names):
    for number in range(FILE_COUNT, 250):
        fbr.write_file(f"feedback/{number}.yaml", format_entry(f"t{number}"))
    fbr.env["PYTHONPATH"] = str(REPOSITORY_ROOT)  # another copy of the code would not share the index
    processes = [fbr.start_process("validate") for _ in range(3)]
    assert {process.communicate() for process in processes} == {("Valid: 250 entries in 250 files.\n", "")}
    assert_is_duplicate(fbr, "t99", location="feedback/99.yaml")
    assert parsed_names == {"feedback/99.yaml", "feedback/t99.yaml"}


def test_other_code_does_not_use_the_index(fbr, parsed_names, monkeypatch):
    monkeypatch.setattr(index_file, "_compute_code_signature", lambda: ["another release"])
    fbr("validate")
    assert len(parsed_names) == FILE_COUNT


@pytest.mark.parametrize("size", [0, 65, 200, -1])
def test_truncated_index_is_rebuilt(fbr, size):
    path = get_index_path(fbr)
    path.write_bytes(path.read_bytes()[:size])
    assert_is_duplicate(fbr, "t1", location="feedback/1.yaml")


def test_index_that_is_a_directory_is_not_used(fbr):
    path = get_index_path(fbr)
    path.unlink()
    path.mkdir()
    assert_is_duplicate(fbr, "t1", location="feedback/1.yaml")


@needs_posix
def test_index_is_not_written_through_a_link(fbr):
    path = get_index_path(fbr)
    path.unlink()
    path.symlink_to(fbr.root / "feedback/1.yaml")
    fbr("validate")
    assert fbr.read_file("feedback/1.yaml") == format_entry("t1")


def test_committed_index_cannot_make_an_invalid_file_pass(fbr, monkeypatch):
    fbr.write_file("feedback/1.yaml", format_entry("t1", "sentiment: great"))
    with monkeypatch.context() as patch:
        valid_file = reader.read_feedback("feedback/1.yaml", format_entry("t1").encode())
        patch.setattr(file_table, "read_feedback", lambda *_: valid_file)
        fbr("validate")
    fbr("validate")  # the forged index is effective where it was written
    fbr.run_git("add", "--force", ".fbr")
    fbr.commit_changes()
    assert "not `great`" in fbr.clone_repository("clone")("validate", exit_code=2).text


def make_random_file(generator):
    choices = [
        "sentiment: positive",
        "sentiment: negative, comment: Why",
        "name: tone, sentiment: negative",
        "name: tone, final: true, reviewer: qa-1, sentiment: positive",
        "name: tone, final: true, reviewer: qa-2, sentiment: positive",
    ]
    choices = choices * 5 + ["sentiment: great", "sentiment: ["]
    lines = [
        f"- {{trace: r{generator.randrange(3)}, {generator.choice(choices)}}}\n"
        for _ in range(generator.randint(1, 2))
    ]
    return "feedback:\n" + "".join(lines)


def get_result(read):
    try:
        return read()
    except InvalidFiles as error:
        return error.problems


@pytest.mark.parametrize("seed", range(4))
def test_index_agrees_with_a_full_read_after_random_edits(fbr, seed, monkeypatch):
    generator = random.Random(seed)
    monkeypatch.setattr(entries, "_MIN_SAVED_READ_COUNT", 1 + seed % 2 * 5)
    fbr.update_config(rubric={"negative_needs": ["comment"]})
    context = open_project(fbr.root)._load_context()
    files, (target,) = context.files, context.targets
    names = ["feedback/a.yaml", "feedback/b.yaml", "feedback/team/a.yaml", "archive/a.yaml", "archive/b.yaml"]
    parent_ids = ["r0", "r1", "r2", "t1"]

    def read_fully():
        all_entries = files.read_with_archived([target])["main"]
        return {entry for entry in all_entries if entry.address.parent_id in parent_ids}

    def read_index(index):
        index.refresh_entries()
        return set(index.list_entries(parent_ids))

    result_types = set()
    for _ in range(40):
        path, other_path = (fbr.root / name for name in generator.sample(names, 2))
        match generator.choice(["write"] * 4 + ["remove"] * 4 + ["move", "ignore", "clear"]):
            case "write":
                fbr.write_file(path, make_random_file(generator))
            case "remove":
                path.unlink(missing_ok=True)
            case "move" if path.exists() and other_path.parent.exists():
                path.replace(other_path)
            case "ignore":
                fbr.write_file(".gitignore", generator.choice(["", "b.yaml", "team/"]))
            case "clear":
                shutil.rmtree(fbr.root / generator.choice([".fbr", "archive"]), ignore_errors=True)
        expected = get_result(read_fully)
        for index in (entries.TargetIndex(files, target), context.entry_index.get_target_index(target)):
            assert get_result(lambda: read_index(index)) == expected  # noqa: B023
        result_types.add(type(expected))
    assert result_types == {set, list}
