"""Properties of the assignment of runs to reviewers."""

from collections import Counter
from itertools import accumulate, chain, combinations
from random import Random

import pytest

from reconciler.model.queue_assignment import assign_reviewers


@pytest.mark.parametrize("reviewer_count", range(2, 10))
def test_loads_and_pairs_are_balanced_over_the_whole_period(reviewer_count):
    random = Random(reviewer_count)
    reviewers = [f"qa-{number}" for number in range(reviewer_count)]
    for run_count in [*range(1, 40), *random.sample(range(40, 400), 15)]:
        overlap = random.choice([0, 0.1, 0.2, 0.5, 1, random.random()])
        groups = assign_reviewers(run_count, reviewers, overlap=overlap)
        assert groups == assign_reviewers(run_count, reviewers[::-1], overlap=overlap)
        assert len(groups) == run_count
        assert all(len(set(group)) == len(group) in (1, 2) for group in groups)
        assert abs(sum(len(group) == 2 for group in groups) - run_count * overlap) <= 0.5
        loads, group_counts = Counter(chain(*groups)), Counter(groups)
        for counts in (
            [loads[name] for name in reviewers],
            [group_counts[pair] for pair in combinations(reviewers, 2)],
        ):
            assert max(counts) - min(counts) <= 1
        # At every point in time, each reviewer and the overlap are within two runs of their share.
        memberships = [[name in group for group in groups] for name in reviewers]
        for flags in [*memberships, [len(group) == 2 for group in groups]]:
            share = sum(flags) / run_count
            assert all(abs(count - share * index) <= 2 for index, count in enumerate(accumulate(flags), 1))
