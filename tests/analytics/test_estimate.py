"""fbr stats --queue Q --against JUDGE. The contract tests compare the estimate with ppi-python."""

import pytest

from tests.helpers.ratings import (
    create_queue,
    get_stats,
    make_entry,
    make_rating,
    write_judged_traces,
    write_labels,
)

ESTIMATE = ("--queue", "q", "--against", "judge")
POPULATION_SIZE = 400
PASSES = [number % 5 > 1 for number in range(POPULATION_SIZE)]  # 60%
LENIENT_JUDGE = [number % 5 > 0 for number in range(POPULATION_SIZE)]  # 80%


@pytest.fixture
def labels(local_project):
    """Create a queue of 100 runs, and return their true labels by trace number."""
    write_judged_traces(local_project, LENIENT_JUDGE)
    return {number: PASSES[number] for number in create_queue(local_project, "--sample", "100")}


def get_estimate(fbr, *options):
    return get_stats(fbr, *ESTIMATE, *options)["estimate"]


def test_the_reviewers_correct_a_lenient_judge(local_project, labels):
    write_labels(local_project, labels)
    estimate = get_estimate(local_project)
    low, high = estimate["interval"]
    assert (estimate["population"], estimate["labelled"], estimate["judge_pass_rate"]) == (400, 100, 0.8)
    assert (low < 0.6 < high < 0.8, estimate["widened"]) == (True, False)
    share_low, share_high = get_stats(local_project)["total"]["interval"]
    assert high - low < share_high - share_low
    sentence = f"the reviewers would pass {low:.1%} to {high:.1%} of all 400 runs."
    for output_format in ("text", "markdown"):
        assert sentence in local_project("stats", *ESTIMATE, "--format", output_format).stdout


def test_a_verdict_outside_the_queue_does_not_change_the_estimate(local_project, labels):
    write_labels(local_project, labels)
    expected = get_estimate(local_project)
    write_labels(local_project, dict.fromkeys(range(POPULATION_SIZE), False) | labels)
    assert get_estimate(local_project) == expected


def test_a_judge_in_the_files_gives_the_same_estimate_and_has_no_vote(local_project, labels):
    write_labels(local_project, labels)
    expected = get_stats(local_project, *ESTIMATE)
    judge_entries = (
        make_entry(number, "positive" if passes else "negative", reviewer="judge")
        for number, passes in enumerate(LENIENT_JUDGE)
    )
    write_labels(local_project, labels, *judge_entries)
    write_judged_traces(local_project, [None] * POPULATION_SIZE)
    assert get_stats(local_project, *ESTIMATE) == expected


def test_the_interval_allows_for_any_outcome_of_unreviewed_and_disputed_runs(local_project, labels):
    skipped, disputed = list(labels)[:20], list(labels)[20]
    bounds = []
    for passes in (False, True):
        write_labels(local_project, labels | dict.fromkeys([*skipped, disputed], passes))
        bounds.append(get_estimate(local_project)["interval"][passes])
    finished = {number: passes for number, passes in labels.items() if number not in skipped}
    write_labels(local_project, finished | {disputed: True}, make_entry(disputed, reviewer="qa-2"))
    estimate = get_estimate(local_project)
    assert (estimate["labelled"], estimate["unreviewed"], estimate["disputed"]) == (79, 20, 1)
    assert estimate["interval"] == bounds
    assert "20 unreviewed and 1 disputed runs" in local_project("stats", *ESTIMATE).stdout


def test_too_few_labels_give_a_reason_and_no_estimate(local_project, labels):
    write_labels(local_project, dict(list(labels.items())[:9]))
    estimate = get_estimate(local_project)
    assert (estimate["pass_rate"], estimate["interval"]) == (None, None)
    assert estimate["reasons"]["pass_rate"].endswith("the queue has 9")
    assert "There is no estimate: it needs at least 10" in local_project("stats", *ESTIMATE).stdout


def test_a_sample_without_a_failure_has_an_interval_of_positive_width(local_project, labels):
    write_labels(local_project, dict.fromkeys(labels, True))
    estimate = get_estimate(local_project)
    assert (estimate["pass_rate"], estimate["widened"]) == (1, True)
    assert estimate["interval"] == pytest.approx([0.954, 1], abs=0.001)


def test_a_judge_that_scored_only_the_queue_is_not_used(local_project, labels):
    write_labels(local_project, labels)
    write_judged_traces(local_project, map(labels.get, range(POPULATION_SIZE)))
    estimate = get_estimate(local_project)
    assert (estimate["judged"], estimate["judge_ignored"], estimate["judge_weight"]) == (100, True, 0)
    assert estimate["pass_rate"] == pytest.approx(sum(labels.values()) / 100)
    assert "The judge is not used" in local_project("stats", *ESTIMATE).stdout


def test_the_population_keeps_its_size_when_runs_expire_or_arrive(local_project, labels):
    write_labels(local_project, labels)
    write_judged_traces(local_project, [*LENIENT_JUDGE, *[False] * 50])
    rows = local_project.read_file("traces.jsonl").splitlines()
    local_project.write_file("traces.jsonl", "\n".join(rows[100:]))
    estimate = get_estimate(local_project)
    assert (estimate["population"], estimate["judged"], estimate["labelled"]) == (400, 300, 100)
    local_project.write_file("traces.jsonl", "\n".join(rows[POPULATION_SIZE:]))
    assert "no longer exist" in local_project("stats", *ESTIMATE, exit_code=1).stderr


def test_runs_that_are_not_applicable_are_outside_the_rate(local_project):
    local_project.update_config(rubric={"criteria": {"tone": {"pass": ["ok"], "not_applicable": ["N/A"]}}})
    write_judged_traces(local_project, [True] * 40)
    values = ["ok", "N/A", "N/A", "rude"]
    local_project.write_entries(*(make_rating(n, values[n % 4], "tone") for n in create_queue(local_project)))
    estimate = get_estimate(local_project, "--name", "tone")
    assert (estimate["pass_rate"], estimate["labelled"], estimate["not_applicable"]) == (0.5, 20, 20)


@pytest.mark.parametrize(
    ("options", "reason"),
    [(["--limit", "50"], "only the newest runs"), (["--negative", "--sample", "50"], "with --negative")],
)
def test_a_queue_that_is_no_random_sample_is_refused(local_project, options, reason):
    write_judged_traces(local_project, LENIENT_JUDGE)
    write_labels(local_project, {number: PASSES[number] for number in create_queue(local_project, *options)})
    result = local_project("stats", *ESTIMATE, exit_code=2)
    assert (result.stdout, reason in result.stderr) == ("", True)


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        (["--against", "judge"], 2, "--against needs --queue"),
        ([*ESTIMATE, "--after", "2026-01-05T03:00"], 2, "whole population"),
        ([*ESTIMATE, "--source", "judge"], 2, "--source"),
        ([*ESTIMATE, "--overall", "--name", "tone"], 2, "estimates one criterion"),
        ([*ESTIMATE, "--name", "tone"], 2, "no verdict of `tone` passes or fails"),
        (["--queue", "q", "--against", "judg"], 1, "did you mean `judge`?"),
    ],
)
def test_invalid_options_are_named(local_project, labels, options, exit_code, message):
    local_project.update_config(rubric={"criteria": {"judge": {"pass": [True]}, "tone": {}}})
    write_labels(local_project, labels, make_rating(min(labels), "ok", "tone"))
    assert message in local_project("stats", *options, exit_code=exit_code).stderr


def test_a_judge_needs_a_pass_rule_and_every_target_of_the_queue(local_project, labels):
    write_labels(local_project, labels)
    write_judged_traces(local_project, ["yes"] * POPULATION_SIZE)
    local_project.update_config(rubric={"criteria": {"judge": {}}})
    assert "no verdict of `judge` passes" in local_project("stats", *ESTIMATE, exit_code=2).stderr
    local_project.update_config(
        local_project.config["targets"] | {"b": {"backend": "local", "database": "b.db"}}
    )
    assert "not selected" in local_project("stats", *ESTIMATE, "--target", "b", exit_code=2).stderr
