"""Checks that the documentation matches the product's behaviour."""

import re
import shlex

import pytest

from docs import command_reference
from tests.fakes.uipath import AGENT_SPAN
from tests.helpers.cli_runner import REPOSITORY_ROOT
from tests.helpers.console_blocks import LOOP_HEADING, read_page, run_console_blocks
from tests.helpers.github_workflow import ACTION
from tests.helpers.runs import make_job_key
from tests.helpers.spreadsheets import edit_sheet

PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/**/*.md")])
TRACE, LATER_TRACE = "4bf92f3577b34da6a3ce929d0e0e4736", "9d1c7e52a6f04b38b7e2c4a1d0f35e68"


def test_walkthrough_output_matches_the_documentation(fbr, server):
    (fbr.root / "fbr.yaml").unlink()
    server.add_trace(TRACE, job=make_job_key(1))
    server.add_row(TRACE, AGENT_SPAN, comment="That is not what I paid.")
    server.add_trace(
        LATER_TRACE, job=make_job_key(2), prompt="When will my order arrive?", output="On Thursday."
    )
    server.spans[LATER_TRACE][1]["AgentVersion"] = "1.3.0"
    server.job_overrides[make_job_key(2)] = {"CreationTime": "2026-02-03T09:30:00Z"}
    first_section, second_section, third_section = re.split(
        "<!--.*-->", read_page("walkthrough.md").partition(LOOP_HEADING)[0]
    )
    assert run_console_blocks(fbr, first_section) == 5
    for row_index, sentiment in enumerate(["positive", "negative"]):
        edit_sheet(fbr, "week.xlsx", row_index, sentiment=sentiment)
    assert run_console_blocks(fbr, second_section) == 7
    server.edit_row(list(server.rows)[-1], comment="Shipping is missing from the total.")
    assert run_console_blocks(fbr, third_section) == 4


def test_readme_commands_succeed(local_project):
    (local_project.root / "fbr.yaml").unlink()
    page = (REPOSITORY_ROOT / "README.md").read_text("utf-8")
    for command in re.findall(r"^fbr (.*?)(?: +#.*)?$", page, re.MULTILINE):
        local_project(*shlex.split(command))
    assert local_project("plan").stdout == "No changes. 1 record up to date.\n"


def test_command_reference_is_up_to_date():
    assert command_reference.PAGE_PATH.read_text("utf-8") == command_reference.render_page(), (
        "run `make reference`, or `python -m docs.command_reference`"
    )


def test_every_action_input_output_and_environment_variable_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    action = (REPOSITORY_ROOT / "docs/github-action.md").read_text("utf-8")
    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in action] == []
    source = "".join(path.read_text("utf-8") for path in REPOSITORY_ROOT.glob("reconciler/**/*.py"))
    assert {
        name
        for name in re.findall(r'"((?:FBR|UIPATH|MLFLOW_TR|GOOGLE|PHOENIX)\w+)"', source)
        if name not in manual
    } == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_module_that_the_architecture_names_exists():
    page = (REPOSITORY_ROOT / "docs/architecture.md").read_text("utf-8")
    paths = set(re.findall(r"`(\w+/[\w/]+\.py)`", page))
    roots = (REPOSITORY_ROOT, REPOSITORY_ROOT / "reconciler")
    assert paths
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
