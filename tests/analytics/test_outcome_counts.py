"""What `stats` counts: each item once, each criterion apart, and categories once per run."""

import pytest

from tests.helpers.ratings import (
    RUBRIC,
    get_stats,
    get_stats_by_group,
    make_entry,
    make_rating,
    make_record,
    write_traces_file,
)


def select_fields(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_three_verdicts_on_each_of_50_runs_are_not_pooled(local_project):
    local_project.update_config(rubric=RUBRIC)
    local_project.write_entries(
        *(
            entry | {"agent_version": "1"}
            for number in range(50)
            for entry in (
                make_entry(number, "negative" if number < 20 else "positive"),
                make_rating(number, 1 if number < 10 else 5),
                make_rating(number, 0.9, "helpfulness"),
            )
        )
    )
    statistics = get_stats(local_project, "--by", "agent_version")
    expected = [(None, 50, 0.4), ("correctness", 50, 0.2), ("helpfulness", 50, 0)]
    assert select_fields(statistics["rows"], "name", "count", "negative_share") == expected
    assert select_fields(statistics["totals"], "name", "count", "negative_share") == expected
    assert statistics["total"] is None
    assert statistics["rows"][0]["interval"] == pytest.approx([0.2761, 0.5382], abs=1e-4)
    assert local_project("stats", "--by", "agent_version").stdout.count("By agent version: ") == 3
    assert "All" not in local_project("stats").stdout
    assert get_stats(local_project, "--overall")["total"]["negative"] == 20
    assert len(get_stats(local_project, "--overall", "--name", "correctness")["totals"]) == 2


def test_an_item_counts_once_by_its_outcome_and_a_reviewer_by_own_verdicts(local_project):
    local_project.write_entries(
        *(make_entry(1, reviewer=name) for name in "ab"),
        make_entry(1, "positive", reviewer="c"),
        *(make_entry(number, reviewer="a") for number in (2, 3)),
        *(make_entry(number, "positive", reviewer="b") for number in (2, 3)),
        make_entry(3, "positive", reviewer="a", final=True),
        make_entry(4, reviewer="a", draft=True),
        make_entry(5, None, reviewer="a", expected="45"),
    )
    fields = ("count", "positive", "negative", "disputed", "negative_share")
    assert select_fields(get_stats(local_project)["rows"], *fields) == [(3, 1, 1, 1, 0.5)]
    assert "Disputed" in local_project("stats").stdout
    statistics = get_stats(local_project, "--by", "reviewer")
    rows = select_fields(statistics["rows"], "group", "positive", "negative")
    assert (rows, statistics["total"]["count"]) == ([("a", 0, 3), ("b", 2, 1), ("c", 1, 0)], 3)


@pytest.mark.parametrize("not_applicable", ["N/A", 0])
def test_a_value_that_is_not_applicable_is_outside_the_share_and_the_mean(local_project, not_applicable):
    criterion = {"values": [1, 2, 3, 4, 5], "pass": [4, 5], "not_applicable": [not_applicable]}
    local_project.update_config(rubric={"criteria": {"correctness": criterion}})
    values = [1, 5, 5, 5, *[not_applicable] * 4]
    local_project.write_entries(*(make_rating(number, value) for number, value in enumerate(values)))
    total = get_stats(local_project)["total"]
    assert (total["count"], total["not_applicable"], total["negative_share"]) == (4, 4, 0.25)
    assert (total["distributions"][0]["mean"], len(total["distributions"][0]["bins"])) == (4, 5)


def test_whole_sessions_are_counted_apart_from_runs(local_project):
    local_project.write_entries(make_entry(1, "positive"), {"session": "s", "sentiment": "negative"})
    statistics = get_stats(local_project)
    assert select_fields(statistics["rows"], "whole_session", "negative_share") == [(False, 0), (True, 1)]
    assert statistics["total"] is None
    assert "By criterion (whole sessions)" in local_project("stats").stdout


@pytest.mark.parametrize("copies_categories", [False, True])
def test_a_category_counts_once_per_run_wherever_it_is_stored(local_project, copies_categories):
    local_project.update_config(rubric=RUBRIC)
    copied = {"categories": "Allergy"} if copies_categories else {}
    local_project.write_entries(
        make_entry(0, categories="Allergy"),
        make_entry(1, "positive", categories="Allergy"),
        *(make_rating(number, 1, **copied) for number in (0, 1)),
        make_rating(0, 0.1, "helpfulness", **copied),
        make_entry(2, "positive", categories="Allergy"),
        make_entry(3),
        *(make_rating(number, 5) for number in (2, 3)),
    )
    statistics = get_stats(local_project, "--by", "category")
    rates = select_fields(statistics["any_criterion"], "group", "runs", "reviewed_runs", "rate")
    assert rates == [("Allergy", 2, 4, 0.5), (None, 1, 4, 0.25)]
    allergy_rows = [row for row in statistics["rows"] if row["group"] == "Allergy"]
    assert select_fields(allergy_rows, "name", "rate") == [
        (None, 0.25),
        ("correctness", 0.5),
        ("helpfulness", 1),
    ]
    assert (
        get_stats_by_group(local_project, "--by", "category", "--name", "correctness")["Allergy"]["rate"]
        == 0.5
    )
    assert local_project("stats", "--by", "category").stdout.startswith("By category: any criterion\n")


def test_a_rate_counts_runs_and_only_the_categories_of_negative_outcomes(local_project):
    local_project.write_entries(
        *(make_entry(0, key=key, reviewer=name, categories="Tone") for key in "xy" for name in "ab"),
        make_entry(1, reviewer="a", categories="Tone"),
        make_entry(1, "positive", reviewer="b", final=True),
        make_rating(2, "curt", "style", categories="Tone"),
    )
    rows = get_stats(local_project, "--by", "category")["rows"]
    assert select_fields(rows, "group", "runs", "rate") == [("Tone", 1, 0.5), (None, 0, 0), ("Tone", 0, None)]


def test_a_source_counts_only_its_own_records_and_a_judge_only_its_newest(local_project):
    local_project.update_config(rubric={"criteria": {"judge": {"pass": [True]}}})
    user_record = make_record(0, None, name=None, source_type="human", sentiment="positive")
    write_traces_file(
        local_project,
        {
            "agent_version": "1",
            "feedback": [
                make_record(0, True, id="new", created_at="2026-01-02T00:00:00Z"),
                make_record(0, False, id="old", created_at="2026-01-01T00:00:00Z"),
                user_record,
            ],
        },
        {"agent_version": "2", "feedback": [make_record(1, False), make_record(1, 0.5, "lint", "code")]},
    )
    local_project.write_entries(make_entry(1, categories="Tone"))
    local_project.apply_and_verify()

    def get_rows(source):
        rows = get_stats(local_project, "--source", source, "--by", "agent_version")["rows"]
        return select_fields(rows, "name", "group", "count", "negative_share")

    assert get_rows("judge") == [("judge", "1", 1, 0), ("judge", "2", 1, 1)]
    assert (get_rows("human"), get_rows("code")) == ([(None, "1", 1, 0)], [("lint", "2", 1, None)])
    assert list(get_stats_by_group(local_project, "--source", "judge", "--by", "category")) == [None]
    error = local_project("stats", "--source", "judge", "--name", "lint", exit_code=2).stderr
    assert "no record of the source `judge` has the criterion `lint`" in error
    local_project("stats", "--source", "model", exit_code=2)
