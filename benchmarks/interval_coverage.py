"""How often each 95% interval of `stats` contains the true value, over a grid of seeded simulations."""

from itertools import product
from statistics import fmean

from benchmarks.harness import print_row, print_table_header
from tests.helpers.interval_coverage import (
    Scenario,
    simulate_difference_coverage,
    simulate_estimate_coverage,
    simulate_share_coverage,
)

SHARES = (0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99)
JUDGES = ((1, 1), (0.95, 0.95), (0.98, 0.6), (0.7, 0.98), (0.5, 0.5))  # true positive and true negative rates
COMPLICATIONS = (
    {"unscored_failure_share": 0.5},
    {"not_applicable_share": 0.3},
    {"unreviewed_failure_share": 0.3},
    {"scores_other_runs": False},
)
BINOMIAL_TRIAL_COUNT = 5000
ESTIMATE_TRIAL_COUNT = 1000


def print_coverage(label, coverage_by_case):
    worst_case = min(coverage_by_case, key=coverage_by_case.get)
    mean, lowest = fmean(coverage_by_case.values()), coverage_by_case[worst_case]
    print_row(label, len(coverage_by_case), f"{mean:.1%}", f"{lowest:.1%}", worst_case)


def measure_estimates(scenarios):
    return {case: simulate_estimate_coverage(case, trial_count=ESTIMATE_TRIAL_COUNT) for case in scenarios}


def main():
    print_table_header("Coverage", "interval", "cases", "mean", "lowest", "lowest case")
    cases = product((1, 3, 5, 10, 20, 50, 100, 300), (index / 200 for index in range(1, 200)))
    print_coverage(
        "share", {case: simulate_share_coverage(*case, trial_count=BINOMIAL_TRIAL_COUNT) for case in cases}
    )
    cases = product(
        ((3, 3), (5, 200), (10, 10), (20, 20), (20, 200), (50, 50), (200, 200)), product(SHARES, SHARES)
    )
    print_coverage(
        "difference",
        {case: simulate_difference_coverage(*case, trial_count=BINOMIAL_TRIAL_COUNT) for case in cases},
    )
    cases = product((10, 20, 50, 100, 300), SHARES, JUDGES)
    print_coverage(
        "estimate", measure_estimates(Scenario(size, share, *judge) for size, share, judge in cases)
    )
    cases = product((30, 150), (0.5, 0.9), JUDGES[:3], COMPLICATIONS)
    print_coverage(
        "estimate with incomplete data",
        measure_estimates(Scenario(size, share, *judge, **options) for size, share, judge, options in cases),
    )


if __name__ == "__main__":
    main()
