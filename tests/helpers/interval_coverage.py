"""Seeded simulations of how often the 95% intervals of `stats` contain the true value."""

from collections import Counter
from random import Random
from typing import NamedTuple

from reconciler.analytics.estimate import RunLabel, compute_estimate
from reconciler.analytics.intervals import Proportion, compute_difference
from reconciler.analytics.statistics_rows import Subject


class Scenario(NamedTuple):
    """A population, its judge, and the size of its sample."""

    sample_size: int
    pass_rate: float
    true_positive_rate: float
    true_negative_rate: float
    other_count: int = 2000
    unscored_failure_share: float = 0  # the judge has no verdict on these failing runs
    not_applicable_share: float = 0  # the judge passes all of these runs
    unreviewed_failure_share: float = 0  # the reviewers skip these failing runs
    scores_other_runs: bool = True


def simulate_share_coverage(sample_size, share, *, trial_count):
    random = Random(f"{sample_size} {share}")
    event_counts = Counter(random.binomialvariate(sample_size, share) for _ in range(trial_count))
    intervals = {count: Proportion(count, sample_size).interval for count in event_counts}
    return (
        sum(event_counts[count] for count, (low, high) in intervals.items() if low <= share <= high)
        / trial_count
    )


def simulate_difference_coverage(sample_sizes, shares, *, trial_count):
    random = Random(f"{sample_sizes} {shares}")
    (first_size, second_size), (first_share, second_share) = sample_sizes, shares
    event_counts = Counter(
        (random.binomialvariate(first_size, first_share), random.binomialvariate(second_size, second_share))
        for _ in range(trial_count)
    )
    covered_count = 0
    for (first, second), count in event_counts.items():
        _, (low, high) = compute_difference(Proportion(first, first_size), Proportion(second, second_size))
        covered_count += count * (low <= first_share - second_share <= high)
    return covered_count / trial_count


def simulate_estimate_coverage(scenario, *, trial_count):
    """Return the coverage among the trials that have an estimate."""
    random, probabilities = Random(str(scenario)), _list_run_probabilities(scenario)
    results = []
    for _ in range(trial_count):
        sample = list(_draw_counts(random, probabilities, scenario.sample_size).elements())
        others = Counter()
        for (_, judge_passes), count in _draw_counts(random, probabilities, scenario.other_count).items():
            others[judge_passes if scenario.scores_other_runs else None] += count
        estimate = compute_estimate(sample, +others, subject=Subject(None), queue="q", judge="judge")
        if estimate.interval:
            results.append(estimate.interval.low <= scenario.pass_rate <= estimate.interval.high)
    return sum(results) / len(results)


def _list_run_probabilities(scenario):
    """Return the probability of each pair of the reviewers' label and the judge's verdict."""
    passing = (1 - scenario.not_applicable_share) * scenario.pass_rate
    failing = 1 - scenario.not_applicable_share - passing
    probabilities = {
        (RunLabel.PASS, True): passing * scenario.true_positive_rate,
        (RunLabel.PASS, False): passing * (1 - scenario.true_positive_rate),
        (RunLabel.NOT_APPLICABLE, True): scenario.not_applicable_share,
    }
    skipped, unscored = scenario.unreviewed_failure_share, scenario.unscored_failure_share
    for label, share in ((RunLabel.FAIL, failing * (1 - skipped)), (RunLabel.UNREVIEWED, failing * skipped)):
        probabilities[label, None] = share * unscored
        probabilities[label, False] = share * (1 - unscored) * scenario.true_negative_rate
        probabilities[label, True] = share * (1 - unscored) * (1 - scenario.true_negative_rate)
    return {key: probability for key, probability in probabilities.items() if probability}


def _draw_counts(random, probabilities, count):
    """Draw `count` keys of `probabilities`, as a sequence of conditional binomials."""
    counts, remaining = Counter(), dict(probabilities)
    for key, probability in probabilities.items():
        counts[key] = random.binomialvariate(count - counts.total(), probability / sum(remaining.values()))
        del remaining[key]
    return counts
