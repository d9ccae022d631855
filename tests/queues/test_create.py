"""`queue create`."""

import pytest
import yaml

from reconciler import open_project
from reconciler.workspace.config.loader import load_config
from reconciler.workspace.queues.reader import read_queue
from tests.helpers.runs import add_local_run, create_local_project, get_run_numbers
from tests.helpers.service_drivers import make_trace_id

THREE_REVIEWERS = ("--assign", "qa-1", "--assign", "qa-2", "--assign", "qa-3")


@pytest.fixture
def project(tmp_path):
    return create_local_project(tmp_path / "project", 40)


def load_queue(fbr, name="week"):
    return read_queue(load_config(fbr.root), name)


def test_a_queue_has_the_sample_of_traces_and_no_text(fbr, addresses):
    fbr("queue", "create", "week", "--sample", 4, "--seed", 3, *THREE_REVIEWERS)
    sampled_numbers = get_run_numbers(fbr("traces", "--sample", 4, "--seed", 3, "--format", "json").json)
    assert [run.address.to_json() for run in load_queue(fbr).runs] == [addresses[n] for n in sampled_numbers]
    assert not any(word in fbr.read_file("queues/week.yaml") for word in ("Question", "Answer"))


def test_the_default_limit_does_not_apply_and_the_overlap_is_shared(project):
    result = project("queue", "create", "week", *THREE_REVIEWERS, "--overlap", 0.2, "--format", "json").json
    assert (result["runs"], result["population"], result["created"]) == (40, 40, True)
    assert [reviewer["assigned"] for reviewer in result["reviewers"]] == [16, 16, 16]


def test_the_same_selection_gives_the_same_bytes_at_another_time(project):
    options = ("--since", "9999d", "--sample", 10, "--overlap", 0.5)
    project("queue", "create", "first", *options, *THREE_REVIEWERS)
    project("queue", "create", "second", *options, "--assign", "qa-3", "--assign", "qa-1", "--assign", "qa-2")
    assert project.read_file("queues/first.yaml") == project.read_file("queues/second.yaml")
    fields = yaml.safe_load(project.read_file("queues/first.yaml"))
    assert fields["selection"] == {"since": "9999d", "sample": 10, "seed": 0}
    assert fields["population"] == {
        "size": 40,
        "after": "2026-02-03T12:01:00.000Z",
        "before": "2026-02-03T12:40:00.001Z",
    }


def test_the_population_can_be_listed_again_after_new_runs_arrive(project):
    project("queue", "create", "week", "--after", "2026-02-03T12:30:30", "--sample", 3)
    add_local_run(project, 41, input="Question 41")
    with open_project(project.root) as api:
        traces = api.traces(**load_queue(project).population_selection)
    assert get_run_numbers(traces.to_json()) == list(range(40, 30, -1))


@pytest.mark.parametrize(
    ("options", "expected_bias"),
    [
        ("--sample 5", None),
        ("--all", None),
        ("--limit 5", "--limit"),
        ("--sample 9 --limit 5", "--limit"),
        ("--sample 5 --unreviewed", "--unreviewed"),
        ("--negative", "--negative"),
    ],
)
def test_the_file_shows_whether_the_queue_is_a_random_sample(project, options, expected_bias):
    project.write_entries({"trace": make_trace_id(1)})
    project("queue", "create", "week", *options.split())
    bias = load_queue(project).find_sampling_bias()
    assert (bias and bias.split()[-1]) == expected_bias
    lines = project.read_file("queues/week.yaml").splitlines(keepends=True)
    project.write_file("queues/week.yaml", "".join([*lines, "  - {trace: added}\n"]))
    assert load_queue(project).find_sampling_bias()


def test_an_existing_queue_is_never_overwritten(project):
    project("queue", "create", "week", "--sample", 5)
    project.write_file("queues/week.yaml", "# Note\r\n" + project.read_file("queues/week.yaml"))
    files = project.read_all_files()
    assert "is up to date" in project("queue", "create", "week", "--sample", 5).stdout
    assert "refusing to overwrite" in project("queue", "create", "week", "--sample", 6, exit_code=2).stderr
    assert "only in case" in project("queue", "create", "Week", "--sample", 5, exit_code=2).stderr
    assert project.read_all_files() == files


@pytest.mark.parametrize(
    ("arguments", "exit_code", "message"),
    [
        (["../week"], 2, "a queue's name must be"),
        (["nul"], 2, "a queue's name must be"),
        (["week", "--assign", "qa-1", "--assign", "qa-1 "], 2, "twice"),
        (["week", "--assign", " "], 2, "--assign must be"),
        (["week", "--assign", "qa-1", "--overlap", "0.2"], 2, "at least two reviewers"),
        (["week", *THREE_REVIEWERS, "--overlap", "20"], 2, "from 0 to 1"),
        (["week", *THREE_REVIEWERS, "--overlap", "nan"], 2, "from 0 to 1"),
        (["week", "--reviewer", "qa-1"], 2, "--assign"),
        (["week", "--errored"], 1, "no run matches"),
    ],
)
def test_invalid_arguments_write_nothing(project, arguments, exit_code, message):
    assert message in project("queue", "create", *arguments, exit_code=exit_code).stderr
    assert not (project.root / "queues").exists()


@pytest.mark.parametrize("service", ["uipath"], indirect=True)
def test_a_target_that_fails_prevents_a_partial_queue(fbr, service, addresses):
    fbr.write_file("traces.jsonl", '{"trace": "t1"}\n')
    other_target = {"backend": "local", "traces": "traces.jsonl", "path": "other"}
    fbr.update_config({"main": service.target, "other": other_target})
    fbr("queue", "create", "both")
    assert [run.target for run in load_queue(fbr, "both").runs] == ["main"] * 6 + ["other"]
    service.server.inject_fault(403, "GET .*Jobs", times=99)
    fbr("queue", "create", "week", exit_code=1)
    assert not (fbr.root / "queues/week.yaml").exists()


def test_a_single_feedback_file_is_refused_for_several_reviewers(project):
    project.update_target(path="feedback.yaml")
    assert "merge conflicts" in project("queue", "create", "week", *THREE_REVIEWERS, exit_code=2).stderr
    project("queue", "create", "week", "--assign", "qa-1")
