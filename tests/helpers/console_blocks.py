"""Runs the commands that a page of the manual shows."""

import re
import shlex

from tests.helpers.cli_runner import REPOSITORY_ROOT
from tests.helpers.tui_driver import run_review

LOOP_HEADING = "## From notes to settled verdicts"


def read_page(name):
    return (REPOSITORY_ROOT / "docs" / name).read_text("utf-8")


def run_console_blocks(fbr, text, *, review_scripts=()):
    """Run each `$ fbr` line in `text`, compare its output with the lines below, and return the count.

    Each `fbr review` is driven by the next coroutine function of `review_scripts`.
    The expected exit code is 0, unless `$ echo $?` and another code follow the output.
    """
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL))
    commands = re.findall(r"^\$ fbr (.*)\n((?:(?!\$ ).*\n)*)(?:\$ echo \$\?\n(\d))?", blocks, re.MULTILINE)
    review_scripts = iter(review_scripts)
    for command, expected_output, exit_code in commands:
        name, *options = shlex.split(command)
        if name == "review":
            actual_output = run_review(fbr, *options, reviewer=None)(next(review_scripts)).stdout
        else:
            actual_output = fbr(name, *options, exit_code=int(exit_code or 0)).stdout
        pattern = ".*".join(map(re.escape, expected_output.split("…")))
        assert re.fullmatch(pattern, actual_output, re.DOTALL), actual_output
    return len(commands)
