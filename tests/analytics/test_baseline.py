"""fbr stats --baseline"""

import pytest

from tests.helpers.ratings import get_stats, make_entry

COMPARE = ("--by", "agent_version", "--baseline", "1")


def write_versions(fbr, negative_counts, *other_entries):
    """Write 50 verdicts for each version in `negative_counts`."""
    entries = (
        make_entry(50 * index + number, "negative" if number < count else "positive")
        | ({"agent_version": version} if version else {})
        for index, (version, count) in enumerate(negative_counts.items())
        for number in range(50)
    )
    fbr.write_entries(*entries, *other_entries)


def test_each_other_version_has_a_difference_and_a_sentence(local_project):
    write_versions(local_project, {"1": 15, "2": 30, "3": 18, "4": 4, None: 50})
    rows = get_stats(local_project, *COMPARE)["rows"]
    assert [row["difference"] for row in rows] == pytest.approx([None, 0.3, 0.06, -0.22, None])
    assert rows[1]["difference_interval"] == pytest.approx([0.1051, 0.4650], abs=1e-4)
    text = local_project("stats", *COMPARE).stdout
    assert "2 is worse than 1: with 95% confidence, its negative share is 10.5 to 46.5 points higher." in text
    assert ("3 cannot be told apart from 1" in text, "4 is better than 1" in text) == (True, True)


def test_only_an_interval_above_zero_is_a_regression(local_project):
    write_versions(local_project, {"1": 15, "2": 23, "3": 0, None: 50})
    local_project("stats", *COMPARE, "--fail-on-regression")
    write_versions(local_project, {"1": 15, "2": 25})
    result = local_project("stats", *COMPARE, "--fail-on-regression", "--format", "json", exit_code=3)
    assert (len(result.json["rows"]), result.stderr[:32]) == (2, "On (overall), 2 is worse than 1:")


def test_the_gate_fails_if_nothing_can_be_compared(local_project):
    write_versions(local_project, {"1": 15, None: 50}, make_entry(500, name="tone", agent_version="2"))
    result = local_project("stats", *COMPARE, "--fail-on-regression", exit_code=3)
    assert "Nothing was compared with 1" in result.stderr
    assert (
        "2 cannot be compared with 1: in the baseline, no verdict is positive or negative." in result.stdout
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--fail-on-regression"], "needs --baseline"),
        (["--by", "category", "--baseline", "1"], "--baseline needs --by agent_version"),
        (["--by", "agent_version", "--baseline", "7"], "--baseline `7` is no group"),
    ],
)
def test_an_invalid_baseline_is_a_usage_error(local_project, options, message):
    write_versions(local_project, {"1": 15})
    assert message in local_project("stats", *options, exit_code=2).stderr
