"""A revision changes all files or none, even if its process is killed."""

import os
import subprocess
import sys
from itertools import count

import pytest

from reconciler.workspace import transaction
from reconciler.workspace.state.locks import lock_feedback_files
from tests.helpers.cli_runner import REPOSITORY_ROOT

# Runs fbr, and kills it before its Nth operation that changes a directory entry.
KILLING_SCRIPT = """
import itertools, os, runpy, signal, sys
step_index, steps = int(sys.argv.pop(1)), itertools.count()
def kill_at_step(event, _):
    if event in ("os.rename", "os.remove", "os.link") and next(steps) == step_index:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
sys.addaudithook(kill_at_step)
runpy.run_module("reconciler", run_name="__main__")
"""
NAMES = [f"feedback/{letter}.yaml" for letter in "abcd"]
RENAME = ["rename", "reviewer", "old", "new"]


def write_project(fbr):
    fbr.update_config()
    for name in NAMES:
        fbr.write_entries({"trace": name, "reviewer": "old"}, name=name)
    return read_project(fbr)


def read_project(fbr):
    return {name: fbr.read_file(name) for name in ("fbr.yaml", *NAMES) if (fbr.root / name).exists()}


def run_until_killed(fbr, step_index, *arguments):
    """Return False if the command finishes before `step_index`."""
    command = [sys.executable, "-c", KILLING_SCRIPT, str(step_index), *arguments]
    env = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    process = subprocess.run(command, cwd=fbr.root, env=env, capture_output=True, text=True)
    assert process.returncode not in (1, 2), process.stderr
    return process.returncode != 0


def interrupt_rename(fbr):
    """Leave the project as a kill does after fbr.yaml, a.yaml and b.yaml. Return both complete states."""
    before = write_project(fbr)
    fbr(*RENAME)
    after = read_project(fbr)
    write_project(fbr)
    replace_file = transaction.replace_if_unmodified

    def fail_at_third_file(path, *arguments, **options):
        if path.name == "c.yaml":
            raise OSError("killed")
        replace_file(path, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transaction, "replace_if_unmodified", fail_at_third_file)
        patch.setattr(transaction, "_recover_from_log", lambda root: None)
        fbr(*RENAME, exit_code=1)
    assert read_project(fbr) not in (before, after)
    return before, after


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [RENAME, ["remove", "--reviewer", "old", "--yes"]])
def test_the_next_command_sees_all_or_none_after_a_kill_at_each_step(fbr, arguments):
    before = write_project(fbr)
    fbr(*arguments)
    after = read_project(fbr)
    partial_count = 0
    for step_index in count():
        write_project(fbr)
        if not run_until_killed(fbr, step_index, *arguments):
            break
        partial_count += read_project(fbr) not in (before, after)
        if partial_count:  # the recovery is killed too
            run_until_killed(fbr, 1, "validate")
        fbr("plan")
        assert read_project(fbr) in (before, after), step_index
        assert [*fbr.root.glob("*.tmp"), *fbr.root.glob("feedback/*.tmp")] == []
    assert partial_count >= len(NAMES) - 1


def test_a_failed_write_is_rolled_back_at_once(fbr, monkeypatch):
    before, replace_file = write_project(fbr), transaction.replace_if_unmodified

    def modify_last_file(path, *arguments, **options):
        fbr.write_file(NAMES[-1], "feedback: []\n")
        replace_file(path, *arguments, **options)

    monkeypatch.setattr(transaction, "replace_if_unmodified", modify_last_file)
    assert "modified concurrently" in fbr(*RENAME, exit_code=1).stderr
    assert read_project(fbr) == before | {NAMES[-1]: "feedback: []\n"}


def test_a_process_that_waited_for_the_lock_recovers_first(fbr):
    before, _ = interrupt_rename(fbr)
    with lock_feedback_files(fbr.root):
        assert read_project(fbr) == before


@pytest.mark.parametrize(("name", "is_completed"), [(NAMES[1], True), (NAMES[2], False)])
def test_recovery_chooses_the_side_that_a_modified_file_is_on(fbr, caplog, name, is_completed):
    before, after = interrupt_rename(fbr)
    fbr.write_file(name, text := fbr.read_file(name) + "# later\n")
    fbr("validate")
    assert read_project(fbr) == (after if is_completed else before) | {name: text}
    assert ("completed" if is_completed else "rolled back") in caplog.text


def test_files_that_git_restored_are_not_written_again(fbr):
    before, _ = interrupt_rename(fbr)
    for name, text in before.items():
        fbr.write_file(name, text)
    fbr("validate")
    assert read_project(fbr) == before


def test_modified_files_on_both_sides_stop_the_next_command(fbr):
    before, _ = interrupt_rename(fbr)
    texts = {name: fbr.read_file(name) + "# later\n" for name in NAMES[1:3]}
    for name, text in texts.items():
        fbr.write_file(name, text)
    assert f"modified since ({NAMES[1]})" in fbr("apply", exit_code=1).stderr
    assert read_project(fbr) == before | texts
    fbr(*RENAME)


def test_a_committed_or_damaged_log_is_not_replayed(fbr):
    interrupt_rename(fbr)
    partial_state = read_project(fbr)
    fbr.commit_changes()
    fbr.run_git("add", "--force", ".fbr/transaction.log")
    assert "tracked by git" in fbr("validate", exit_code=1).stderr
    fbr.run_git("reset", "-q")
    for text in ("[", '[["../outside.yaml", "text", null]]\n'):
        fbr.write_file(".fbr/transaction.log", text)
        assert "is damaged" in fbr("validate", exit_code=1).stderr
    assert read_project(fbr) == partial_state


@pytest.mark.skipif(sys.platform == "win32", reason="os.kill cannot send SIGINT")
@pytest.mark.parametrize("extra_file_count", [0, 70], ids=["sequential", "concurrent"])
def test_an_interrupt_restores_the_files_before_the_process_exits(fbr, extra_file_count):
    write_project(fbr)
    for index in range(extra_file_count):
        fbr.write_entries({"trace": f"t{index}", "reviewer": "old"}, name=f"feedback/{index}.yaml")
    before = {path: data for path, data in fbr.read_all_files().items() if path.suffix == ".yaml"}
    script = KILLING_SCRIPT.replace('"SIGKILL"', '"SIGINT"')
    command = [sys.executable, "-B", "-c", script, "9", *RENAME]  # -B: writing bytecode would be a step
    env = os.environ | {"PYTHONPATH": str(REPOSITORY_ROOT)}
    process = subprocess.run(command, cwd=fbr.root, env=env, capture_output=True, text=True)
    assert (process.returncode, process.stderr.strip()) == (1, "Interrupted: restoring the files.")
    assert before.items() <= fbr.read_all_files().items()
    assert not (fbr.root / ".fbr/transaction.log").exists()
