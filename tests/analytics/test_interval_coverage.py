"""The 95% intervals cover the truth. `python -m benchmarks.interval_coverage` runs a wider grid."""

import pytest

from tests.helpers.interval_coverage import (
    Scenario,
    simulate_difference_coverage,
    simulate_estimate_coverage,
    simulate_share_coverage,
)


@pytest.mark.parametrize(("sample_size", "share"), [(5, 0.035), (20, 0.992), (100, 0.0054), (50, 0.3)])
def test_the_interval_of_a_share_covers_rates_near_0_and_1(sample_size, share):
    assert simulate_share_coverage(sample_size, share, trial_count=3000) > 0.93


@pytest.mark.parametrize(("sample_sizes", "shares"), [((5, 200), (0.02, 0.02)), ((60, 40), (0.4, 0.2))])
def test_the_interval_of_a_difference_covers_small_groups(sample_sizes, shares):
    assert simulate_difference_coverage(sample_sizes, shares, trial_count=2000) > 0.93


def test_the_interval_of_an_estimate_is_not_too_wide_for_a_large_sample():
    assert 0.92 < simulate_estimate_coverage(Scenario(200, 0.7, 0.98, 0.6), trial_count=400) < 0.98


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(Scenario(12, 0.7, 0.9, 0.9), id="few labels"),
        pytest.param(Scenario(40, 0.98, 0.95, 0.6), id="a rate near 1"),
        pytest.param(Scenario(40, 0.6, 0.98, 0.95), id="a judge that is often perfect on the sample"),
        pytest.param(Scenario(100, 0.6, 0.95, 0.9, unscored_failure_share=0.6), id="unscored failures"),
        pytest.param(Scenario(100, 0.5, 0.95, 0.9, not_applicable_share=0.4), id="not applicable"),
        pytest.param(Scenario(100, 0.6, 0.9, 0.6, unreviewed_failure_share=0.5), id="skipped failures"),
        pytest.param(Scenario(100, 0.6, 0.95, 0.9, scores_other_runs=False), id="only the queue is judged"),
    ],
)
def test_the_interval_of_an_estimate_covers_hard_cases(scenario):
    assert simulate_estimate_coverage(scenario, trial_count=250) > 0.91
