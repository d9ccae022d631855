"""The metrics of `agreement` and `stats`, compared with independent implementations."""

import math
from itertools import combinations
from random import Random

import krippendorff
import numpy as np
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from scipy.stats import chi2
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix, recall_score
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from tests.helpers.ratings import (
    create_queue,
    get_agreement_criteria,
    get_stats,
    get_stats_by_group,
    make_entry,
    make_ratings,
    write_judged_traces,
    write_labels,
)

# The reference libraries warn when a metric is undefined.
pytestmark = pytest.mark.filterwarnings("ignore")

SCALES = {
    "booleans": [True, False],
    "words": ["curt", "warm", "formal", "rude"],
    "stars": [1, 2, 3, 4, 5],
    "scores": [-2.5, 0, 0.1, 0.35, 0.7, 1, 40],
    "one class": ["fine"],
    "one number": [0.1],
}


def generate_rating_table(random, scale, reviewers):
    """Return values by reviewer, partly correlated with a common ground truth. None is a missing value."""
    truth = random.choices(scale, k=random.choice([1, 1, 2, 3, 10, 40]))
    accuracy, missing_rate = random.random(), random.choice([0, 0.2, 0.6])

    def generate_value(true_value):
        if random.random() < missing_rate:
            return None
        return true_value if random.random() < accuracy else random.choice(scale)

    return {reviewer: list(map(generate_value, truth)) for reviewer in reviewers}


def get_shared_labels(table, first_reviewer, second_reviewer):
    """Return each reviewer's labels for the items that both reviewers rated."""
    pairs = [
        pair for pair in zip(table[first_reviewer], table[second_reviewer], strict=True) if None not in pair
    ]
    return [str(label) for label, _ in pairs], [str(label) for _, label in pairs]


def make_approx(metric):
    return None if math.isnan(metric) else pytest.approx(metric, abs=1e-9)


def compute_reference_alpha(table, scale):
    is_numeric = type(scale[0]) in (int, float)
    encode = float if is_numeric else scale.index
    data = [[math.nan if value is None else encode(value) for value in row] for row in table.values()]
    try:
        return krippendorff.alpha(data, level_of_measurement="interval" if is_numeric else "nominal")
    except ValueError:  # raised for a single distinct value, or a table without pairs
        return math.nan


def write_rating_entries(fbr, tables):
    fbr.write_entries(*(entry for name, table in tables.items() for entry in make_ratings(table, name)))


@pytest.mark.parametrize("scale", SCALES)
def test_kappa_and_alpha_match_the_reference_libraries(local_project, scale):
    random = Random(scale)
    tables = {
        f"c{index}": generate_rating_table(random, SCALES[scale], "abcde"[: random.randint(2, 5)])
        for index in range(60)
    }
    write_rating_entries(local_project, tables)
    results = get_agreement_criteria(local_project)
    assert len(results) > 50
    for criterion in results:
        table = tables[criterion["name"]]
        assert criterion["alpha"] == make_approx(compute_reference_alpha(table, SCALES[scale]))
        assert ("alpha" in criterion["reasons"]) == (criterion["alpha"] is None)
        labels = {reviewers: get_shared_labels(table, *reviewers) for reviewers in combinations(table, 2)}
        assert [
            (pair["reviewers"], pair["items"], pair["observed"], pair["kappa"]) for pair in criterion["pairs"]
        ] == [
            (
                list(reviewers),
                len(first_labels),
                make_approx(accuracy_score(first_labels, second_labels)),
                make_approx(cohen_kappa_score(first_labels, second_labels)),
            )
            for reviewers, (first_labels, second_labels) in labels.items()
            if first_labels
        ]


def test_judge_rates_and_confusion_matrix_match_scikit_learn(local_project):
    random, classes = Random(1), ["True", "False"]
    tables = {
        f"c{index}": generate_rating_table(random, SCALES["booleans"], ["a", "b", "judge"])
        for index in range(80)
    }
    write_rating_entries(local_project, tables)
    pairs = [
        (tables[criterion["name"]], pair)
        for criterion in get_agreement_criteria(local_project, "--against", "judge")
        for pair in criterion["pairs"]
    ]
    assert len(pairs) > 100
    for table, pair in pairs:
        truth, predictions = get_shared_labels(table, *pair["reviewers"])
        rates = recall_score(truth, predictions, labels=classes, average=None, zero_division=math.nan)
        assert [pair["true_positive_rate"], pair["true_negative_rate"]] == list(map(make_approx, rates))
        assert pair["kappa"] == make_approx(cohen_kappa_score(truth, predictions))
        cells = {(cell["reviewer"], cell["judge"]): cell["count"] for cell in pair["confusion"]}
        matrix = [[cells.get((row.lower(), column.lower()), 0) for column in classes] for row in classes]
        assert matrix == confusion_matrix(truth, predictions, labels=classes).tolist()


@pytest.mark.parametrize("scale", ["words", "stars", "scores"])
def test_ordinal_alpha_and_weighted_kappa_match_the_reference_libraries(local_project, scale):
    random, values = Random(scale), SCALES[scale]
    tables = {f"c{index}": generate_rating_table(random, values, "abc") for index in range(60)}
    local_project.update_config(
        rubric={"criteria": {name: {"values": values, "level": "ordinal"} for name in tables}}
    )
    write_rating_entries(local_project, tables)
    criteria = [
        criterion for criterion in get_agreement_criteria(local_project) if criterion["alpha"] is not None
    ]
    assert len(criteria) > 25
    for criterion in criteria:
        table = tables[criterion["name"]]
        ranks = [
            [math.nan if value is None else values.index(value) for value in row] for row in table.values()
        ]
        assert criterion["alpha"] == make_approx(krippendorff.alpha(ranks, level_of_measurement="ordinal"))
        for pair in criterion["pairs"]:
            labels = get_shared_labels(table, *pair["reviewers"])
            kappa = cohen_kappa_score(*labels, labels=list(map(str, values)), weights="quadratic")
            assert pair["kappa"] == make_approx(kappa)


def write_groups(fbr, cases):
    """Write one agent version for each (negative count, total count), named by its index."""
    fbr.write_entries(
        *(
            make_entry(1000 * index + number, agent_version=f"v{index}")
            | ({"categories": f"v{index}"} if number < negative_count else {"sentiment": "positive"})
            for index, (negative_count, total_count) in enumerate(cases)
            for number in range(total_count)
        )
    )


def test_the_intervals_of_shares_and_rates_match_statsmodels(local_project):
    cases = [(0, 5), (5, 5), (3, 6), (0, 20), (20, 20), (7, 50), (200, 300)]
    write_groups(local_project, cases)
    versions = get_stats_by_group(local_project, "--by", "agent_version")
    categories = get_stats_by_group(local_project, "--by", "category")
    run_count = sum(total_count for _, total_count in cases)
    for index, (negative_count, total_count) in enumerate(cases):
        expected_interval = proportion_confint(negative_count, total_count, method="wilson")
        assert versions[f"v{index}"]["interval"] == pytest.approx(expected_interval, abs=1e-12)
        if negative_count:
            expected_interval = proportion_confint(negative_count, run_count, method="wilson")
            assert categories[f"v{index}"]["rate_interval"] == pytest.approx(expected_interval, abs=1e-12)


@pytest.mark.parametrize("event_count", [1, 2])
def test_the_bound_after_few_events_matches_the_poisson_bound_of_scipy(local_project, event_count):
    write_groups(local_project, [(event_count, 40), (40 - event_count, 40)])
    few_negative, few_positive = get_stats(local_project, "--by", "agent_version")["rows"]
    low = chi2.ppf(0.05, 2 * event_count) / 2 / 40
    _, high = proportion_confint(event_count, 40, method="wilson")
    assert few_negative["interval"] == pytest.approx([low, high], abs=1e-12)
    assert few_positive["interval"] == pytest.approx([1 - high, 1 - low], abs=1e-12)


@pytest.mark.parametrize("baseline", [(0, 25), (4, 20), (90, 300)])
def test_differences_match_the_newcombe_interval_of_statsmodels(local_project, baseline):
    cases = [(0, 5), (3, 8), (1, 20), (20, 20), (2, 50), (49, 50), (200, 300)]
    write_groups(local_project, [baseline, *cases])
    _, *rows = get_stats(local_project, "--by", "agent_version", "--baseline", "v0")["rows"]
    for row, case in zip(rows, cases, strict=True):
        expected_interval = confint_proportions_2indep(*case, *baseline, method="newcomb")
        assert row["difference_interval"] == pytest.approx(expected_interval, abs=1e-12)


@pytest.mark.parametrize(
    ("sample_size", "true_positive_rate", "true_negative_rate", "is_widened"),
    [(150, 0.98, 0.5, False), (100, 0.8, 0.8, False), (200, 0.3, 0.3, False), (30, 0.99, 0.99, True)],
)
def test_the_estimate_matches_ppi_python(
    local_project, sample_size, true_positive_rate, true_negative_rate, is_widened
):
    random = Random(sample_size)
    truth = [random.random() < 0.65 for _ in range(800)]
    judge = [random.random() < (true_positive_rate if passes else 1 - true_negative_rate) for passes in truth]
    write_judged_traces(local_project, judge)
    sample = create_queue(local_project, "--sample", str(sample_size))
    write_labels(local_project, {number: truth[number] for number in sample})
    estimate = get_stats(local_project, "--queue", "q", "--against", "judge")["estimate"]

    labels, predictions = np.array(truth, dtype=float), np.array(judge, dtype=float)
    arrays = labels[sample], predictions[sample], np.delete(predictions, sample)
    low, high = (bound.item() for bound in ppi_mean_ci(*arrays, alpha=0.05))
    assert estimate["pass_rate"] == pytest.approx(ppi_mean_pointestimate(*arrays).item(), abs=1e-9)
    assert estimate["widened"] == is_widened
    if is_widened:
        assert estimate["interval"][0] < low < high < estimate["interval"][1]
    else:
        assert estimate["interval"] == pytest.approx([low, high], abs=1e-9)
