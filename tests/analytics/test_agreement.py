"""fbr agreement. The contract tests compare its metrics with reference implementations."""

import re

import pytest

from tests.helpers.ratings import (
    RUBRIC,
    get_agreement_criteria,
    make_entry,
    make_rating,
    make_ratings,
    make_trace_url,
    write_judged_traces,
    write_labels,
    write_traces_file,
)
from tests.helpers.service_drivers import make_trace_id

AGAINST_JUDGE = ("--against", "judge")


def test_pair_metrics_are_computed_on_shared_items(local_project):
    values_by_reviewer = {
        "a": ["x", "x", "y", "y", "x"],
        "b": ["x", "y", "y", "y", None],
        "c": [None] * 4 + ["y", "x"],
    }
    local_project.write_entries(*make_ratings(values_by_reviewer, "tone"))
    (tone,) = get_agreement_criteria(local_project)
    assert [
        (pair["reviewers"], pair["items"], pair["observed"], pair["kappa"]) for pair in tone["pairs"]
    ] == [
        (["a", "b"], 4, 0.75, 0.5),
        (["a", "c"], 1, 0, 0),
    ]
    assert (tone["name"], tone["level"], tone["alpha"]) == ("tone", "nominal", pytest.approx(0.25))


def test_numbers_use_interval_alpha_and_true_does_not_equal_one(local_project):
    local_project.write_entries(
        *make_ratings({"a": [1, 3, 5], "b": [1.0, 4, 5]}), *make_ratings({"a": [True], "b": [1]}, "tone")
    )
    correctness, tone = get_agreement_criteria(local_project)
    assert (correctness["level"], correctness["alpha"]) == ("interval", pytest.approx(96 / 101))
    assert (tone["level"], tone["pairs"][0]["observed"]) == ("nominal", 0)


def test_a_disagreement_has_source_locations_and_a_trace_url(local_project):
    local_project.update_config(rubric=RUBRIC)
    write_traces_file(local_project, {}, {})
    local_project.write_entries(make_rating(0, 5, reviewer="a"), make_rating(1, 2, reviewer="a"))
    local_project.write_entries(
        make_rating(1, 4, reviewer="b"), make_rating(0, 5, reviewer="b"), name="archive/main/b.yaml"
    )
    (item,) = get_agreement_criteria(local_project)[0]["disagreements"]
    assert (item["address"], item["url"]) == ({"trace": make_trace_id(1)}, make_trace_url(1))
    assert item["verdicts"][1] == {
        "reviewer": "b",
        "value": 4,
        "sentiment": "positive",
        "source": {"file": "archive/main/b.yaml", "line": 2},
    }
    assert f"2 (negative)  feedback/a.yaml:7      {make_trace_url(1)}\n" in local_project("agreement").stdout
    assert (
        f"| `feedback/a.yaml:7` | [`open`]({make_trace_url(1)}) |"
        in local_project("agreement", "--format", "markdown").stdout
    )


def test_agreement_requires_no_service(fbr, service, server, local_project):
    fbr.write_entries(make_entry(1, reviewer="a"), make_entry(1, "positive", reviewer="b"))
    fbr.update_target(folder="Shared/Support")
    assert (len(get_agreement_criteria(fbr)[0]["disagreements"]), server.requests) == (1, [])
    local_project.write_file("feedback/a.yaml", fbr.read_file())
    local_project.update_target(traces="missing.jsonl")
    result = local_project("agreement")
    assert ("feedback/a.yaml:2" in result.stdout, "trace links are unavailable" in result.stderr) == (
        True,
        True,
    )


def test_an_undefined_metric_is_null_and_has_a_reason(local_project):
    assert local_project("agreement").stdout == "There are no verdicts to compare.\n"
    local_project.write_entries(
        *make_ratings({"a": [3, 3], "b": [3, 3]}), *make_ratings({"a": [1], "b": [None, 1]}, "tone")
    )
    identical, disjoint = get_agreement_criteria(local_project)
    assert (identical["alpha"], identical["pairs"][0]["kappa"], identical["pairs"][0]["observed"]) == (
        None,
        None,
        1,
    )
    assert "every verdict is the same" in identical["pairs"][0]["reasons"]["kappa"]
    assert (disjoint["alpha"], disjoint["pairs"]) == (None, [])
    assert disjoint["reasons"] == {"alpha": "no two reviewers have judged the same item"}
    assert "n/a for alpha, kappa: every verdict is the same" in local_project("agreement").stdout


def test_only_verdicts_on_the_same_item_are_compared(local_project):
    local_project.write_entries(
        *(
            make_entry(1, reviewer="a", key="1"),
            make_entry(1, reviewer="b", key="2"),
            make_entry(1, "positive"),
        ),
        *(make_entry(2, reviewer="a"), make_entry(2, "positive", reviewer="b", span="agent")),
        *(make_entry(3, reviewer=name, key="facts") for name in "ab"),
        *(make_entry(3, "positive", reviewer=name, key="style") for name in "ab"),
        *(make_entry(4, None, reviewer=name, expected=name) for name in "ab"),
    )
    (overall,) = get_agreement_criteria(local_project)
    assert (overall["name"], overall["items"], overall["disagreements"]) == (None, 2, [])
    assert "have no reviewer: 1" in local_project("agreement").stderr


def test_a_sentiment_is_compared_with_the_rubric_sentiment_of_a_value(local_project):
    local_project.update_config(rubric=RUBRIC)
    local_project.write_entries(
        make_rating(1, 2, reviewer="a"), make_entry(1, name="correctness", reviewer="b")
    )
    assert get_agreement_criteria(local_project)[0]["pairs"][0]["observed"] == 1


def test_min_kappa_determines_the_exit_code(local_project):
    local_project.write_entries(
        *make_ratings({"a": [1, 1, 2, 2] * 3, "b": [1, 2, 2, 2] * 3}),
        *make_ratings({"a": [1] * 10, "b": [1] * 10}, "tone"),
    )
    local_project("agreement", "--min-kappa", "0.5")
    result = local_project("agreement", "--min-kappa", "0.51", "--format", "json", exit_code=3)
    assert result.stderr == "The kappa of a and b on correctness is 0.500, and does not reach 0.51.\n"
    assert len(result.json["criteria"]) == 2
    local_project("agreement", "--min-kappa", "1", "--name", "tone")
    assert (
        "Nothing was compared"
        in local_project("agreement", "--min-kappa", "0", "--reviewer", "a", exit_code=3).stderr
    )
    for invalid_value in ("60", "nan"):
        local_project("agreement", "--min-kappa", invalid_value, exit_code=2)


def test_a_judge_is_compared_with_reviewers_by_the_rubric_pass_values(local_project):
    local_project.update_config(rubric={"criteria": {"correctness": {"pass": [4, 5, "yes"]}}})
    values_by_reviewer = {
        "a": [5, 4, 4, 1, 2],
        "b": [None, None, None, 1],
        "judge": ["yes", "yes", "no", "no", "yes"],
    }
    local_project.write_entries(*make_ratings(values_by_reviewer))
    (comparison,) = get_agreement_criteria(local_project, *AGAINST_JUDGE)
    first, second = comparison["pairs"]
    assert (first["reviewers"], first["observed"]) == (["a", "judge"], 0.6)
    assert (first["true_positive_rate"], first["true_negative_rate"]) == (pytest.approx(2 / 3), 0.5)
    assert {"reviewer": "positive", "judge": "negative", "count": 1} in first["confusion"]
    assert (second["true_positive_rate"], second["true_negative_rate"]) == (None, 1)
    assert second["reasons"]["true_positive_rate"].endswith("is positive")
    assert (comparison["pooled"]["items"], len(comparison["disagreements"])) == (5, 2)
    assert local_project("agreement", *AGAINST_JUDGE).stdout.endswith(
        "            negative  positive\n  negative         1         1\n  positive         1         2\n"
    )


@pytest.mark.parametrize(("reviewer_value", "judge_value"), [(True, "yes"), (True, 1), ("good", "pass")])
def test_judge_values_on_a_different_scale_are_not_compared(local_project, reviewer_value, judge_value):
    local_project.write_entries(*make_ratings({"a": [reviewer_value], "judge": [judge_value]}))
    (comparison,) = get_agreement_criteria(local_project, *AGAINST_JUDGE)
    (pair,) = comparison["pairs"]
    assert (comparison["alpha"], pair["observed"], pair["kappa"], comparison["disagreements"]) == (
        None,
        None,
        None,
        [],
    )
    assert "specify in the rubric" in pair["reasons"]["kappa"]
    assert (
        "specify in the rubric"
        in local_project("agreement", *AGAINST_JUDGE, "--min-kappa", "-1", exit_code=3).stdout
    )


def test_different_values_of_the_rubric_are_a_disagreement(local_project):
    local_project.update_config(rubric={"criteria": {"tone": {"values": ["curt", "warm"]}}})
    local_project.write_entries(
        make_rating(1, "curt", "tone"), make_rating(1, "warm", "tone", reviewer="judge")
    )
    assert get_agreement_criteria(local_project, *AGAINST_JUDGE)[0]["pairs"][0]["observed"] == 0


def test_equal_values_need_no_rubric(local_project):
    local_project.write_entries(
        *make_ratings({None: [True, True, False], "judge": [True, False, False]}, "safe"),
        *make_ratings({None: list(range(13)), "judge": [0.5] * 13}, "score"),
    )
    safe, score = (
        comparison["pairs"][0] for comparison in get_agreement_criteria(local_project, *AGAINST_JUDGE)
    )
    assert (safe["reviewers"], safe["true_positive_rate"], safe["true_negative_rate"]) == (
        [None, "judge"],
        0.5,
        1,
    )
    assert (score["observed"], score["true_positive_rate"]) == (0, None)
    assert "too many values for a table" in local_project("agreement", *AGAINST_JUDGE).stdout


def test_a_judge_verdict_on_the_span_takes_precedence_over_one_on_the_trace(local_project):
    span, other_span = "00000000000000a1", "00000000000000a2"
    local_project.write_entries(
        *(
            make_entry(1, span=span),
            make_entry(1, span=span, reviewer="judge"),
            make_entry(1, "positive", reviewer="judge"),
        ),
        *(make_entry(2, span="agent"), make_entry(2, reviewer="judge")),
        *(make_entry(3), make_entry(3, span=span, reviewer="judge")),
        *(make_entry(4, span=other_span), make_entry(4, "positive", span=span, reviewer="judge")),
    )
    (comparison,) = get_agreement_criteria(local_project, *AGAINST_JUDGE)
    assert (comparison["items"], comparison["disagreements"]) == (3, [])


def test_a_missing_judge_or_criterion_is_named_in_the_error(local_project):
    local_project.write_entries(make_rating(1, 2))
    local_project.apply_and_verify()
    assert (
        "pass --name with one of: correctness"
        in local_project("agreement", *AGAINST_JUDGE, exit_code=2).stderr
    )
    assert (
        "no judge named `correctness`"
        in local_project("agreement", "--against", "correctness", exit_code=1).stderr
    )


def test_the_gate_fails_after_retention_deletes_most_judged_traces(local_project):
    labels = {number: number % 2 == 0 for number in range(113)}
    write_labels(local_project, labels)
    write_judged_traces(local_project, [passes != (number >= 82) for number, passes in labels.items()])
    gate = ("agreement", *AGAINST_JUDGE, "--min-kappa", "0.6")
    assert "is 0.451" in local_project(*gate, exit_code=3).stderr
    write_judged_traces(local_project, list(labels.values())[:12])
    result = local_project(*gate, "--format", "json", exit_code=3)
    (overall,) = result.json["criteria"]
    assert (overall["items"], overall["missing"], result.json["missing"]) == (12, 101, 101)
    assert (
        result.stderr == "judge has no verdict on 101 of 113 items of (overall), above --max-missing 0.2.\n"
    )
    for output_format in ("text", "markdown"):
        output = local_project(*gate, "--max-missing", "0.9", "--format", output_format).stdout
        assert "Missing: 101 of 113 labelled items" in output


def test_a_reviewer_with_few_items_counts_only_in_the_total_against_a_judge(local_project):
    values = [1, 2] * 15
    ratings = {"a": [None, None, *values[2:]], "b": [2, 2], "judge": values}
    local_project.write_entries(*make_ratings(ratings))
    gate = ("agreement", "--min-kappa", "0.6", *AGAINST_JUDGE)
    local_project(*gate)
    assert "The kappa of b and judge" in local_project(*gate, "--min-items", "2", exit_code=3).stderr


def test_the_gate_needs_enough_items_in_each_pair_or_for_the_judge_in_all(local_project):
    values = [1, 2] * 5
    local_project.write_entries(*make_ratings({"a": values, "b": values[:9], "judge": values}))
    result = local_project("agreement", "--min-kappa", "1", exit_code=3)
    assert "The kappa of a and b on correctness rests on 9 items, below --min-items 10." in result.stderr
    local_project("agreement", "--min-kappa", "1", "--min-items", "9")
    local_project("agreement", "--min-kappa", "1", *AGAINST_JUDGE)
    local_project("agreement", "--min-kappa", "1", "--min-items", "11", *AGAINST_JUDGE, exit_code=3)


@pytest.mark.parametrize(
    "options",
    [
        ["--min-items", "5"],
        ["--min-kappa", "0.5", "--max-missing", "0.5"],
        ["--min-kappa", "0.5", "--max-missing", "20", *AGAINST_JUDGE],
    ],
)
def test_a_threshold_that_has_no_effect_is_a_usage_error(local_project, options):
    assert re.search("--m(in-items|ax-missing) ", local_project("agreement", *options, exit_code=2).stderr)


def test_a_value_that_is_not_applicable_does_not_change_alpha(local_project):
    criterion = {"values": [1, 2, 3, 4, 5], "not_applicable": ["N/A"]}
    local_project.update_config(rubric={"criteria": {"correctness": criterion}})
    local_project.write_entries(*make_ratings({"a": [1, 3, 5, "N/A", "N/A"], "b": [1, 4, 5, 2, "N/A"]}))
    (correctness,) = get_agreement_criteria(local_project)
    assert (correctness["level"], correctness["alpha"]) == ("interval", pytest.approx(96 / 101))
    assert (correctness["items"], correctness["missing"], correctness["not_applicable"]) == (3, 1, 1)
    (judged,) = get_agreement_criteria(local_project, "--against", "a")
    assert (judged["items"], judged["missing"], judged["not_applicable"]) == (3, 1, 1)


@pytest.mark.parametrize(("level", "kappa"), [("ordinal", 0.8), ("nominal", 0.5)])
def test_the_level_of_the_rubric_orders_words_as_they_are_listed(local_project, level, kappa):
    criterion = {"values": ["poor", "fair", "good"], "pass": ["fair", "good"], "level": level}
    local_project.update_config(rubric={"criteria": {"correctness": criterion}})
    local_project.write_entries(*make_ratings({"a": ["poor", "fair", "good"], "b": ["poor", "good", "good"]}))
    (correctness,) = get_agreement_criteria(local_project)
    assert (correctness["level"], correctness["pairs"][0]["kappa"]) == (level, pytest.approx(kappa))
    pooled = get_agreement_criteria(local_project, "--against", "b")[0]["pooled"]
    assert pooled["kappa"] == pytest.approx(0.8 if level == "ordinal" else 1)
    assert (pooled["true_positive_rate"], pooled["true_negative_rate"]) == (1, 1)


def test_a_final_entry_resolves_a_disagreement_and_stands_in_against_a_judge(local_project):
    write_judged_traces(local_project, [False, False, False])
    local_project.write_entries(
        *(make_entry(number, reviewer="a") for number in range(3)),
        *(make_entry(number, "positive", reviewer="b") for number in (0, 1)),
        make_entry(2, reviewer="b"),
        make_entry(0, reviewer="c", final=True),
    )
    (overall,) = get_agreement_criteria(local_project)
    assert [(pair["reviewers"], pair["items"]) for pair in overall["pairs"]] == [(["a", "b"], 3)]
    assert [item["resolved"] for item in overall["disagreements"]] == [True, False]
    assert "(2, 1 resolved)" in local_project("agreement", "--reviewer", "a", "--reviewer", "b").stdout
    (judged,) = get_agreement_criteria(local_project, *AGAINST_JUDGE)
    assert (judged["pooled"]["items"], judged["pooled"]["observed"], judged["disputed"]) == (2, 1, 1)
    assert [pair["items"] for pair in judged["pairs"]] == [2, 2, 1]


def test_different_expected_answers_are_listed(local_project):
    local_project.write_entries(
        *(make_entry(number, None, reviewer="a", expected={"total": 45}) for number in range(3)),
        *(make_entry(number, None, reviewer="b", expected={"total": 45 + number}) for number in range(3)),
        make_entry(2, None, reviewer="b", expected={"total": 45}, final=True),
    )
    items = local_project("agreement", "--format", "json").json["expectations"]
    assert [(item["verdicts"][1]["value"], item["resolved"]) for item in items] == [
        ({"total": 46}, False),
        ({"total": 47}, True),
    ]
    assert "Different expected answers (2, 1 resolved)" in local_project("agreement").stdout


def test_a_verdict_on_a_whole_session_is_not_compared_with_one_on_a_turn(local_project):
    turn, session = {"session": "s", "event": "a"}, {"session": "s"}
    local_project.write_entries(
        *(address | {"reviewer": "a", "sentiment": "negative"} for address in (turn, session)),
        turn | {"reviewer": "judge", "sentiment": "positive"},
    )
    criteria = get_agreement_criteria(local_project, *AGAINST_JUDGE)
    assert [(criterion["whole_session"], criterion["items"]) for criterion in criteria] == [(False, 1)]
