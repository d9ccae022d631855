"""No temporary file with customers' text outlives a process that fails or is interrupted."""

import os
import signal
import subprocess
import sys
import tracemalloc

import openpyxl
import pytest

from reconciler.render.common.spreadsheets import Column
from reconciler.render.common.workbooks import write_xlsx
from reconciler.workspace import atomic_write
from tests.helpers.cli_runner import Project
from tests.helpers.platforms import skip_on_windows
from tests.helpers.runs import add_run

pytestmark = [pytest.mark.slow, skip_on_windows("the signals are POSIX")]

# Sends SIGTERM to itself while the named temporary file of a system without O_TMPFILE exists.
SIGNAL_DURING_COMMIT = """
import os, signal
from reconciler.cli import main
from reconciler.workspace import atomic_write
atomic_write._open_linkable_file = lambda directory: None
os.fsync = lambda descriptor: signal.raise_signal(signal.SIGTERM)
main()
"""


@pytest.fixture
def fbr(service, tmp_path):
    fbr = Project.from_service(service, tmp_path / "project")
    (tmp_path / "temp").mkdir()
    fbr.env |= {"TMPDIR": str(tmp_path / "temp"), "FBR_TIMEOUT": "60"}
    fbr.write_entries(*(add_run(fbr, service, number) for number in range(8)))
    return fbr


def list_files(directory):
    return {path for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
@pytest.mark.parametrize("command", ["traces -o out.xlsx", "export -o out.jsonl"])
def test_a_signal_while_rows_are_written_leaves_no_file(fbr, server, tmp_path, command, signal_name):
    original_files = list_files(tmp_path)

    def send_signal():
        process.send_signal(signal.Signals[signal_name])
        process.wait(30)

    server.inject_fault(send_signal, "spans", skip=5)
    process = fbr.start_process(*command.split(), "--concurrency", "1")
    expected = ("", -signal.SIGKILL) if signal_name == "SIGKILL" else ("\nInterrupted.\n", 1)
    assert (process.communicate()[1], process.returncode) == expected
    assert list_files(tmp_path) == original_files


def test_nohup_is_respected(fbr, server):
    server.inject_fault(lambda: process.send_signal(signal.SIGHUP), "spans")
    process = fbr.start_process(
        "traces", "-o", "out.csv", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN)
    )
    assert "Wrote 8 traces" in process.communicate()[1]


def test_a_signal_during_the_commit_leaves_no_file(fbr, tmp_path):
    fbr.write_file("out.xlsx", "")
    command = [sys.executable, "-c", SIGNAL_DURING_COMMIT, "traces", "-o", "out.xlsx"]
    process = subprocess.run(command, cwd=fbr.root, env=os.environ | fbr.env, capture_output=True, text=True)
    assert (process.stderr, fbr.read_file("out.xlsx")) == ("\nInterrupted.\n", "")
    assert list(tmp_path.rglob(".fbr-*.tmp")) == []


@pytest.mark.parametrize("has_linkable_files", [True, False])
def test_a_replaced_file_keeps_its_mode(tmp_path, monkeypatch, has_linkable_files):
    if not has_linkable_files:
        monkeypatch.setattr(atomic_write, "_open_linkable_file", lambda directory: None)
    path = tmp_path / "out"
    atomic_write.replace_file(path, b"old")
    path.chmod(0o640)
    atomic_write.replace_file(path, b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777, list_files(tmp_path)) == (b"new", 0o640, {path})


def test_a_failed_workbook_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def generate_rows():
        yield from [{"input": "private"}] * 3
        assert list_files(tmp_path) == set()
        raise OSError("the service failed")

    with (
        pytest.raises(OSError, match="service failed"),
        atomic_write.AtomicFile(tmp_path / "out") as replacement,
    ):
        write_xlsx(replacement.file, "Traces", [Column(heading="input")], generate_rows())
    assert list_files(tmp_path) == set()


def test_a_large_workbook_is_not_kept_in_memory(tmp_path):
    columns, row_count, cell_length = [Column(heading="input")], 1000, 30_000
    with (tmp_path / "empty.xlsx").open("wb") as file:
        write_xlsx(file, "Traces", columns, [])  # Loads the lazy imports.
    rows = ({"input": f"{index}é".ljust(cell_length, "x")} for index in range(row_count))
    tracemalloc.start()
    with (tmp_path / "out.xlsx").open("wb") as file:
        write_xlsx(file, "Traces", columns, rows)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < row_count * cell_length / 10
    worksheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert worksheet.cell(row_count + 1, 1).value.startswith("999éx")
