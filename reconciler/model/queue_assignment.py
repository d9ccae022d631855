"""Assigns the runs of a queue to reviewers."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain, combinations

type ReviewerGroup = tuple[str, ...]  # the one or two reviewers of a run


def assign_reviewers(run_count: int, reviewers: Sequence[str], *, overlap: float) -> list[ReviewerGroup]:
    """Return the reviewers of each of `run_count` runs in time order. The share `overlap` of them gets two.

    The loads of the reviewers differ by at most one, and so do those of the pairs. Each is spread over the
    whole period. The result does not depend on the order of `reviewers`.
    """
    if not reviewers:
        return [()] * run_count
    names = sorted(reviewers)
    shared_count = math.floor(run_count * overlap + 0.5)
    quotas = _count_pairs(names, shared_count) if shared_count else Counter[ReviewerGroup]()
    pair_loads = _count_loads(quotas)
    by_load = sorted(names, key=pair_loads.__getitem__)
    quotas.update((by_load[index % len(names)],) for index in range(run_count - shared_count))
    return _interleave_groups(quotas, run_count=run_count, shared_count=shared_count)


def _count_pairs(names: Sequence[str], shared_count: int) -> Counter[ReviewerGroup]:
    """Return how many of `shared_count` runs each pair gets. The reviewers' totals differ by at most one."""
    pairs = list(combinations(names, 2))
    cycle_count, extra_count = divmod(shared_count, len(pairs))
    quotas = Counter[ReviewerGroup](dict.fromkeys(pairs, cycle_count))
    # The extra runs go to distinct pairs: Havel-Hakimi builds a graph with almost equal degrees.
    degrees = Counter(names[index % len(names)] for index in range(2 * extra_count))
    while degrees := +degrees:
        ((name, degree),) = degrees.most_common(1)
        del degrees[name]
        for partner, _ in degrees.most_common(degree):
            degrees[partner] -= 1
            quotas[tuple(sorted((name, partner)))] += 1
    return +quotas


def _count_loads(quotas: Counter[ReviewerGroup]) -> Counter[str]:
    return Counter(chain.from_iterable(quotas.elements()))


def _interleave_groups(
    quotas: Counter[ReviewerGroup], *, run_count: int, shared_count: int
) -> list[ReviewerGroup]:
    """Order the groups: each run goes to the one whose reviewers have the most runs left."""
    remaining_quotas, remaining_loads = quotas.copy(), _count_loads(quotas)
    groups_by_size = {size: [group for group in quotas if len(group) == size] for size in (1, 2)}

    def compute_priority(group: ReviewerGroup) -> tuple[int, int]:
        return sum(remaining_loads[name] for name in group), remaining_quotas[group]

    groups = []
    for index in range(run_count):
        is_shared = (index * shared_count + run_count // 2) % run_count + shared_count >= run_count
        candidates = groups_by_size[2 if is_shared else 1]
        group = max(candidates, key=compute_priority)
        groups.append(group)
        remaining_loads.subtract(group)
        remaining_quotas[group] -= 1
        if not remaining_quotas[group]:
            candidates.remove(group)
    return groups
