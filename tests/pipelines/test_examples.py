"""The example pipelines for Azure Pipelines and GitLab CI, and the options of `apply` that they use."""

import pytest

from tests.helpers.apply_helpers import get_comments
from tests.helpers.ci_pipelines import AzurePipeline, GitLabPipeline
from tests.helpers.platforms import IS_WINDOWS

pytestmark = pytest.mark.slow


@pytest.fixture
def entries(fbr, service):
    """Return three entries that are on main and applied."""
    entries = [service.make_address(number) | {"comment": f"c{number}"} for number in range(3)]
    commit_entries(fbr, *entries)
    fbr("apply")
    return entries


@pytest.fixture(params=[AzurePipeline, GitLabPipeline])
def pipeline(request, fbr, service):
    if IS_WINDOWS:
        pytest.skip("the pipelines need a Linux agent")
    return request.param(fbr, service.env)


def commit_entries(fbr, *entries):
    fbr.write_entries(*entries)
    fbr.commit_changes()


def test_a_pull_request_is_planned_and_its_text_stays_text(pipeline, fbr, service, entries):
    text = "$(touch x) ###vso[task.complete]forged\r##[error]forged\n\x1b[0Ksection_start:1:forged"
    fbr.run_git("checkout", "-q", "-b", "review")
    commit_entries(fbr, *entries[1:], service.make_address(5) | {"comment": text})
    job = pipeline.run_plan("review")
    assert job.is_successful, job.log
    assert "1 to create, 0 to update, 0 to replace, 1 to delete" in job.log
    assert "$(touch x)" in job.log
    assert get_comments(service) == ["c0", "c1", "c2"]

    commit_entries(fbr, {"trace": text})
    invalid_job = pipeline.run_plan("review")
    assert not invalid_job.is_successful
    assert "$(touch x)" in invalid_job.log
    prefixes = ["##vso[", "##["] if isinstance(pipeline, AzurePipeline) else ["\x1b"]
    assert [prefix for prefix in prefixes if prefix in job.log + invalid_job.log] == []


def test_a_merge_is_applied_and_only_the_manual_job_deletes(pipeline, fbr, service, entries):
    commit_entries(
        fbr, entries[1] | {"comment": "edited"}, entries[2], service.make_address(5) | {"comment": "new"}
    )
    apply_job = pipeline.run_apply()
    assert apply_job.is_successful, apply_job.log
    assert get_comments(service) == ["c0", "c2", "edited", "new"]
    assert any("comment: c1" in path.read_text() for path in apply_job.artifacts)

    fbr.write_file("README.md", "A later commit that changes no project file.")
    fbr.commit_changes()
    delete_job = pipeline.run_delete(apply_job)
    assert delete_job.is_successful, delete_job.log
    assert get_comments(service) == ["c2", "edited", "new"]
    assert any("comment: c0" in path.read_text() for path in delete_job.artifacts)


def test_the_manual_job_refuses_another_plan_and_a_missing_plan(pipeline, fbr, service, entries):
    empty_job = pipeline.run_apply()
    assert (empty_job.is_successful, empty_job.outputs, empty_job.artifacts) == (True, {}, [])
    commit_entries(fbr, *entries[1:])
    apply_job = pipeline.run_apply()
    assert not pipeline.run_delete(empty_job._replace(commit=apply_job.commit)).is_successful

    (id,) = (id for id, record in service.get_records().items() if record.address_index == 0)
    service.edit_comment(id, "edited after the approval")
    delete_job = pipeline.run_delete(apply_job)
    assert (delete_job.is_successful, "nothing was written" in delete_job.log) == (False, True)
    assert len(service.get_records()) == 3


def test_old_jobs_apply_nothing(pipeline, fbr, service, entries):
    commit_entries(fbr, *entries[1:])
    apply_job = pipeline.run_apply()
    commit_entries(fbr, *entries, service.make_address(5))
    stale_commit = fbr.run_git("rev-parse", "HEAD")
    commit_entries(fbr, *entries)
    for job in (pipeline.run_delete(apply_job), pipeline.run_apply(stale_commit)):
        assert not job.is_successful
        assert "differs from this commit in feedback/a.yaml" in job.log
    assert get_comments(service) == ["c0", "c1", "c2"]


def test_a_mass_delete_requires_a_limit_and_the_manual_job(pipeline, fbr, service):
    commit_entries(fbr, *map(service.make_address, range(11)))
    fbr("apply")
    commit_entries(fbr)
    assert "--max-deletes 11" in pipeline.run_apply().log
    pipeline.variables["FBR_MAX_DELETES"] = "11 --yes"
    assert not pipeline.run_apply().is_successful
    pipeline.variables["FBR_MAX_DELETES"] = "11"
    apply_job = pipeline.run_apply()
    assert len(service.get_records()) == 11
    assert pipeline.run_delete(apply_job).is_successful
    assert service.get_records() == {}


def test_gitlab_jobs_that_write_share_a_lock_and_the_delete_is_manual(fbr):
    apply_job, delete_job = map(GitLabPipeline(fbr, {}).get_job, ("fbr-apply", "fbr-delete"))
    assert apply_job["resource_group"] == delete_job["resource_group"]
    assert [rule["when"] for rule in delete_job["rules"]] == ["manual"]
    assert delete_job["artifacts"]["when"] == "always"


def test_azure_stages_that_write_share_an_environment_and_the_delete_requires_approval(fbr):
    apply, approve, delete = map(AzurePipeline(fbr, {}).get_stage, ("Apply", "Approve", "Delete"))
    assert apply["jobs"][0]["environment"] == delete["jobs"][0]["environment"]
    assert apply["lockBehavior"] == delete["lockBehavior"] == "sequential"
    assert approve["jobs"][0]["steps"][0]["inputs"]["onTimeout"] == "reject"
    assert "eq(dependencies.Approve.result, 'Succeeded')" in delete["condition"]


def test_the_branch_check_fails_closed_and_force_does_not_override_it(fbr, service, entries):
    commit_entries(fbr, *entries, service.make_address(5))
    clone = fbr.clone_repository("clone", "--depth=1")
    assert "git fetch failed" in clone("apply", "--branch", "missing", exit_code=1).stderr
    for name in ("", "main:other", "*"):
        assert "must be a branch name" in clone("apply", "--branch", name, exit_code=2).stderr
    commit_entries(fbr, *entries)
    assert "differs from this commit" in clone("apply", "--force", "--branch", "main", exit_code=1).stderr
    assert get_comments(service) == ["c0", "c1", "c2"]
