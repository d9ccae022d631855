"""Measures processes, and creates the projects and records that the benchmarks use."""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tests.fakes.uipath import AGENT_SPAN, FakeUiPath
from tests.helpers.cli_runner import REPOSITORY_ROOT, Project
from tests.helpers.service_drivers import UiPathDriver, make_trace_id

LATENCY_SECONDS = 0.05
# Installed without development tools, which its dependencies would otherwise import.
FBR_EXECUTABLE = REPOSITORY_ROOT / ".tools/installed/bin/fbr"
FIRST_RELEASE_EXECUTABLE = REPOSITORY_ROOT / ".tools/first-release/bin/fbr"

# A child inherits its parent's peak memory, so a small intermediate process measures the command.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
actions = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=actions), 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    request_count: int
    server_load: float  # the fraction of one core that the fake server used

    def __str__(self):
        requests = f", {self.request_count:,} requests" if self.request_count else ""
        memory = f", {self.megabytes:.0f} MB" if self.megabytes else ""
        return f"{self.seconds:.2f} s{requests}{memory}"


def measure_command(command, project, server=None, *, exit_code=0, run_count=1, reset_state=None):
    """Return the median of `run_count` runs of `command`. `reset_state` is called before each run."""
    measurements = []
    for _ in range(run_count):
        if reset_state:
            reset_state()
        if server:
            server.requests.clear()
        env, cpu_start = (
            {"PATH": os.environ["PATH"], "HOME": str(project.root), **project.env},
            time.process_time(),
        )
        launcher_command = [sys.executable, "-IS", "-c", _LAUNCHER, *map(str, command)]
        process = subprocess.run(
            launcher_command, cwd=project.root, env=env, capture_output=True, text=True, check=True
        )
        seconds, peak_rss, status = map(float, process.stdout.split())
        assert status == exit_code, f"{command} exited with {status:.0f}\n{process.stderr[:2000]}"
        megabytes = peak_rss * (1 if sys.platform == "darwin" else 1024) / 1e6
        request_count = len(server.requests) if server else 0
        measurements.append(
            Measurement(seconds, megabytes, request_count, (time.process_time() - cpu_start) / seconds)
        )
    if sys.stderr.isatty() or os.environ.get("BENCH_VERBOSE"):
        print(*command[1:5], "->", measurements[-1], file=sys.stderr)
    return statistics.median_low(measurements)


def measure_interleaved(commands, project, server=None, *, run_count):
    """Return the median of each of `commands`. They alternate, so that noise affects all of them equally."""
    rounds = [[measure_command(command, project, server) for command in commands] for _ in range(run_count)]
    return [statistics.median_low(runs) for runs in zip(*rounds, strict=True)]


def make_review(number, word="total"):
    """Return the content fields of a typical entry."""
    return {
        "sentiment": "negative" if number % 3 else "positive",
        "comment": f"The {word} in answer {number} leaves out shipping.\nThe tool returned it separately.",
        "categories": ["Output"],
        "metadata": {"ticket": f"QA-{number}", "severity": number % 4, "checks": {"first": word}},
    }


def make_span_entry(number, word="total"):
    return {"trace": make_trace_id(number), "span": AGENT_SPAN} | make_review(number, word)


def format_feedback_file(entries):
    """Return `entries` as handwritten YAML: plain scalars, a block scalar `comment`, flow collections."""

    def format_entry(fields):
        lines = [
            f"{name}: |\n      " + value.replace("\n", "\n      ")
            if name == "comment"
            else f"{name}: {value if isinstance(value, str) else json.dumps(value)}"
            for name, value in fields.items()
        ]
        return "  - " + "\n    ".join(lines) + "\n"

    return "feedback:\n" + "".join(map(format_entry, entries))


def write_entries(project, entries, entries_per_file=100):
    for start in range(0, len(entries), entries_per_file):
        project.write_file(
            f"feedback/{start:06}.yaml", format_feedback_file(entries[start : start + entries_per_file])
        )


@contextmanager
def create_temp_directory():
    with tempfile.TemporaryDirectory() as directory:
        yield Path(directory)


@contextmanager
def create_uipath_project():
    with create_temp_directory() as root, FakeUiPath() as server:
        server.latency = LATENCY_SECONDS
        yield Project.from_service(UiPathDriver(server), root), server


def print_table_header(title, *columns):
    print(f"\n## {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def describe_machine():
    system = f"{platform.system()} {platform.machine()}"
    return f"{os.cpu_count()} cores, {system}, Python {platform.python_version()}"
