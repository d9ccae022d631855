"""fbr init."""

import json
import re

import pytest
import yaml

from tests.helpers.cli_runner import Project
from tests.helpers.service_drivers import make_trace_id

TRACE_ID = make_trace_id(1)


@pytest.fixture
def empty_project(tmp_path):
    project = Project(tmp_path / "Shop Reviews", {"unused": {}})
    (project.root / "fbr.yaml").unlink()
    return project


def test_init_creates_a_working_project_with_local_schemas(empty_project):
    empty_project("init")
    assert re.search(r"^owner: shop-reviews-[0-9a-f]{8}$", empty_project.read_file("fbr.yaml"), re.MULTILINE)
    empty_project("plan", "--exit-code")
    empty_project("add", "--trace-id", TRACE_ID, "--positive")
    assert "1 created" in empty_project.apply_and_verify().stdout
    for path in [empty_project.root / "fbr.yaml", *empty_project.root.glob("feedback/*")]:
        schema_path = re.match(r"# yaml-language-server: \$schema=(\S+)", path.read_text("utf-8"))[1]
        assert "$schema" in json.loads((path.parent / schema_path).read_text("utf-8"))


@pytest.mark.parametrize(
    "flags",
    [
        "uipath --folder Shared/Support",
        "google --project p --location eu --engine 007",
        "mlflow --experiment 12",
        "phoenix --project support-agent",
    ],
)
def test_the_commented_example_of_each_back_end_is_valid(empty_project, flags):
    empty_project("init", "--backend", *flags.split())
    example = (
        empty_project.read_file("feedback/reviews.yaml").partition("#\n")[2].removesuffix("feedback: []\n")
    )
    empty_project.write_file("feedback/reviews.yaml", re.sub(r"(?m)^# ", "", example))
    assert empty_project("validate").stdout == "Valid: 1 entry in 1 file.\n"


def test_init_overwrites_nothing_and_checks_its_flags(empty_project):
    assert "`folder` is missing" in empty_project("init", "--backend", "uipath", exit_code=2).stderr
    assert "unknown field `folder`" in empty_project("init", "--folder", "x", exit_code=2).stderr
    assert empty_project.read_all_files() == {}
    empty_project.write_file("feedback/reviews.yaml", "mine")
    assert "Kept feedback/reviews.yaml" in empty_project("init").stdout
    files = empty_project.read_all_files()
    assert "exists already" in empty_project("init", exit_code=2).stderr
    assert (empty_project.read_all_files(), empty_project.read_file("feedback/reviews.yaml")) == (
        files,
        "mine",
    )


def test_the_workflows_are_written_to_the_repository_root_and_reference_the_project(empty_project):
    empty_project.commit_changes()
    empty_project("-C", "qa/it's: here", "init", "--workflows", "--action", "acme/fbr@v1")
    assert len(list(empty_project.root.glob(".github/workflows/*.yml"))) == 4
    workflow = yaml.safe_load(empty_project.read_file(".github/workflows/fbr-qa-it-s-here-plan.yml"))
    step = workflow["jobs"]["plan"]["steps"][-1]
    assert (step["uses"], step["with"]["directory"]) == ("acme/fbr@v1", "qa/it's: here")
    assert workflow[True] == {"pull_request": None, "merge_group": None}
    workflow = yaml.safe_load(empty_project.read_file(".github/workflows/fbr-qa-it-s-here-apply.yml"))
    assert workflow[True]["push"]["paths"] == ["qa/it's: here/fbr.yaml", "qa/it's: here/feedback/**"]


def test_workflows_follow_an_existing_project_and_init_rejects_its_feedback_directory(fbr):
    fbr.update_target(path="reviews")
    fbr.run_git("init", "-q", "-b", "master")
    fbr("init", "--workflows", "--folder", "Other", exit_code=2)
    fbr("init", "--workflows")
    push = yaml.safe_load(fbr.read_file(".github/workflows/fbr-apply.yml"))[True]["push"]
    assert push == {"branches": ["master"], "paths": ["fbr.yaml", "reviews/**"]}
    assert "is under the path `reviews` of the target" in fbr("-C", "reviews/new", "init", exit_code=2).stderr


def test_enterprise_server_workflows_use_no_cloud_only_feature(fbr):
    assert "requires --workflows" in fbr("init", "--enterprise-server", exit_code=2).stderr
    fbr("init", "--workflows", "--enterprise-server")
    for name in ("apply", "manual", "plan", "drift"):
        text = fbr.read_file(f".github/workflows/fbr-{name}.yml")
        workflow = yaml.safe_load(text)
        assert workflow["jobs"][name]["runs-on"] == ["self-hosted", "linux"]
        if name in ("apply", "manual"):
            assert workflow["concurrency"].keys() == {"group", "cancel-in-progress"}
            assert re.findall(r"actions/upload-artifact@[0-9a-f]{40} # v(\d+)", text) == ["3"]


def test_the_file_from_init_never_allows_deleting_everything(empty_project):
    empty_project("init")
    assert empty_project("validate").stdout == "Valid: 0 entries.\n"
    empty_project("add", "--trace-id", TRACE_ID, "--positive")
    empty_project.apply_and_verify()
    (empty_project.root / f"feedback/{TRACE_ID}.yaml").unlink()
    assert "has no .yaml file with a `feedback:` list" in empty_project("apply", "--yes", exit_code=2).stderr
    empty_project.write_file(
        "feedback/reviews.yaml", empty_project.read_file("feedback/reviews.yaml") + "feedback: []\n"
    )
    assert "1 deleted" in empty_project.apply_and_verify("--yes").stdout


def test_the_example_of_the_local_store_is_a_trace(empty_project):
    empty_project("init")
    assert "#   - trace: " in empty_project.read_file("feedback/reviews.yaml")


def test_the_schemas_are_refreshed_for_the_parent_project_and_never_create_one(empty_project):
    assert "there is no fbr.yaml" in empty_project("init", "--schemas", exit_code=2).stderr
    empty_project("init")
    empty_project.write_file("docs/notes.txt", "")
    before = set(empty_project.read_all_files())
    assert "Wrote .fbr-schemas/" in empty_project("-C", "docs", "init", "--schemas").stdout
    assert set(empty_project.read_all_files()) == before


def test_init_names_traces_that_git_would_commit(local_project):
    (local_project.root / "fbr.yaml").unlink()
    local_project.commit_changes()
    assert "add `otel` to .gitignore" in local_project("init", "--traces", "otel").stderr
    local_project.write_file(".gitignore", "otel\n")
    assert ".gitignore" not in local_project("init", "--workflows").stderr
