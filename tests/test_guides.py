"""Runs the guides and the demo, and compares their output with the pages."""

import re
import shlex
import shutil

import pytest
import yaml

from tests.fakes.uipath import AGENT_SPAN
from tests.helpers.cli_runner import REPOSITORY_ROOT
from tests.helpers.console_blocks import read_page, run_console_blocks
from tests.helpers.runs import make_job_key

DEMO_DIRECTORY = REPOSITORY_ROOT / "examples/demo"


@pytest.fixture
def empty_project(local_project):
    (local_project.root / "fbr.yaml").unlink()
    return local_project


@pytest.fixture
def demo_project(local_project):
    shutil.copytree(DEMO_DIRECTORY, local_project.root, dirs_exist_ok=True)
    return local_project


def get_yaml_block(text):
    return re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1]


def create_script(*keys_by_screen):
    async def press_keys(driver):
        for number, keys in enumerate(keys_by_screen, 1):
            await driver.wait_for_text(f" {number}/{len(keys_by_screen)} ")
            await driver.wait_for_text("User")
            await driver.press_keys(keys)

    return press_keys


def test_review_your_agent(empty_project):
    for name in ("tool_calls.jsonl", "failed_tool.jsonl"):
        recording = REPOSITORY_ROOT / "tests/data/recordings/openai-agents" / name
        empty_project.write_file(f"otel/{name}", recording.read_bytes())
    page = read_page("guides/review-your-agent.md")
    assert run_console_blocks(empty_project, page, review_scripts=[create_script("n", "y")]) == 6


def test_set_up_a_team_creates_a_valid_project(empty_project):
    page = read_page("guides/set-up-a-team.md")
    init_section, rubric_section, _ = re.split(r"^## [23]\.", page, flags=re.MULTILINE)
    assert run_console_blocks(empty_project, init_section) == 1
    empty_project.write_file("fbr.yaml", empty_project.read_file("fbr.yaml") + get_yaml_block(rubric_section))
    assert run_console_blocks(empty_project, rubric_section) == 1
    assert "Wrong fact" in empty_project.read_file(".fbr-schemas/feedback.schema.json")


def test_set_up_a_team_finishes_a_queue(demo_project):
    section = read_page("guides/set-up-a-team.md").partition("## 3.")[2]
    assert run_console_blocks(demo_project, section, review_scripts=[create_script("1 enter")]) == 8


@pytest.mark.parametrize(
    ("name", "command_count"), [("find-failures", 5), ("check-a-judge", 4), ("compare-versions", 5)]
)
def test_guide_on_the_demo_project(demo_project, name, command_count):
    assert run_console_blocks(demo_project, read_page(f"guides/{name}.md")) == command_count


def test_change_back_end(fbr, server):
    trace_ids = ["4bf92f3577b34da6a3ce929d0e0e4736", "9d1c7e52a6f04b38b7e2c4a1d0f35e68"]
    for number, trace_id in enumerate(trace_ids, 1):
        server.add_trace(trace_id, job=make_job_key(number))
    fbr.write_entries(*({"trace": trace_id, "span": "agent", "reviewer": "qa-1"} for trace_id in trace_ids))
    fbr.commit_changes(hours_ago=48)
    fbr("apply")
    server.add_row(trace_ids[0], AGENT_SPAN, comment="That is not what I paid.")
    before_change, _, after_change = read_page("guides/change-back-end.md").partition("## 2.")
    assert run_console_blocks(fbr, before_change) == 3
    fbr.update_config(**yaml.safe_load(get_yaml_block(after_change)))
    assert run_console_blocks(fbr, after_change) == 4
    assert len(server.rows) == 3


def test_demo_settles_a_disagreement_and_finds_a_regression(demo_project):
    script = demo_project.read_file("demo.sh").replace("\\\n", "")
    commands = re.findall(r'^step "[^"]*" ([^|\n]*)', script, re.MULTILINE)
    output = "".join(demo_project(*shlex.split(command)).stdout for command in commands)
    assert "60 of 60 runs done, 1 disputed" in output
    assert "1.2 is worse than 1.1" in output
    assert demo_project("queue", "status", "week-12", "--format", "json").json["disputed"] == 0
    assert len(demo_project.read_file("regressions.jsonl").splitlines()) == 25
