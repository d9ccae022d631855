"""Cohen's kappa and Krippendorff's alpha, each computed in one pass over the verdicts."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain

ConfusionMatrix = Mapping[tuple[str, str], int]  # item count by (first rater's label, second rater's label)


def compute_observed_agreement(confusion: ConfusionMatrix) -> float:
    return _count_agreements(confusion) / sum(confusion.values())


def compute_cohens_kappa(confusion: ConfusionMatrix) -> float | None:
    """Return Cohen's kappa, or None if both raters used one label throughout (chance agreement is 1)."""
    first_counts: Counter[str] = Counter()
    second_counts: Counter[str] = Counter()
    for (first, second), count in confusion.items():
        first_counts[first] += count
        second_counts[second] += count
    # Both proportions are multiplied by `total` squared, so that they remain integers.
    total = first_counts.total()
    observed = _count_agreements(confusion) * total
    expected = sum(count * second_counts[label] for label, count in first_counts.items())
    return None if expected == total**2 else (observed - expected) / (total**2 - expected)


def compute_quadratic_kappa(confusion: ConfusionMatrix, ranks: Mapping[str, float]) -> float | None:
    """Return Cohen's kappa, weighted by the squared difference of the labels' `ranks`.

    Return None if both raters used one label throughout.
    """
    if len(set(chain.from_iterable(confusion))) < 2:
        return None
    cells = [(ranks[first], ranks[second], count) for (first, second), count in confusion.items()]
    total = sum(confusion.values())
    first_mean = math.fsum(first * count for first, _, count in cells) / total
    second_mean = math.fsum(second * count for _, second, count in cells) / total
    observed = math.fsum((first - second) ** 2 * count for first, second, count in cells)
    # For independent raters, the mean squared difference is the two variances plus the squared bias.
    expected = total * (first_mean - second_mean) ** 2 + math.fsum(
        ((first - first_mean) ** 2 + (second - second_mean) ** 2) * count for first, second, count in cells
    )
    return 1 - observed / expected if expected else None


def compute_recall(confusion: ConfusionMatrix, label: str) -> float | None:
    """Return the fraction of the first rater's `label` items to which the second also assigned `label`."""
    label_count = sum(count for (first, _), count in confusion.items() if first == label)
    return confusion.get((label, label), 0) / label_count if label_count else None


def compute_nominal_alpha(items: Collection[Sequence[str]]) -> float | None:
    """Return Krippendorff's alpha for nominal labels, or None if all labels are equal.

    Each of `items` contains the labels of two or more reviewers.
    """
    return _compute_alpha(items, _count_unequal_pairs)


def compute_interval_alpha(items: Collection[Sequence[float]]) -> float | None:
    """Return Krippendorff's alpha for numbers, with the squared difference as the distance."""
    return _compute_alpha(items, _sum_squared_distances)


def compute_ordinal_alpha(items: Collection[Sequence[float]]) -> float | None:
    """Return Krippendorff's alpha for ranks. The ordinal distance is the interval distance of mid-ranks."""
    mid_ranks, lower_count = {}, 0
    for rank, count in sorted(Counter(chain.from_iterable(items)).items()):
        mid_ranks[rank] = lower_count + count / 2
        lower_count += count
    return compute_interval_alpha([[mid_ranks[rank] for rank in item] for item in items])


def _count_agreements(confusion: ConfusionMatrix) -> int:
    return sum(count for (first, second), count in confusion.items() if first == second)


def _compute_alpha[T](
    items: Collection[Sequence[T]], measure_disagreement: Callable[[Sequence[T]], float]
) -> float | None:
    all_values = list(chain.from_iterable(items))
    if len(set(all_values)) < 2:
        return None
    expected = measure_disagreement(all_values) / (len(all_values) - 1)
    observed = math.fsum(measure_disagreement(item) / (len(item) - 1) for item in items)
    return 1 - observed / expected if expected else None


def _count_unequal_pairs(labels: Sequence[str]) -> float:
    """Return the number of ordered pairs whose labels differ."""
    return len(labels) ** 2 - sum(count**2 for count in Counter(labels).values())


def _sum_squared_distances(numbers: Sequence[float]) -> float:
    """Return the sum of squared differences over all ordered pairs, computed from the mean."""
    mean = math.fsum(numbers) / len(numbers)
    return 2 * len(numbers) * math.fsum((number - mean) ** 2 for number in numbers)
