"""Estimates the pass rate of a queue's population, from its outcomes and a judge's verdicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from reconciler.analytics.intervals import Interval, Proportion, compute_difference
from reconciler.analytics.prediction_powered import PassRate, estimate_pass_rate
from reconciler.analytics.statistics_rows import Subject, serialize_interval
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.outcomes import ItemOutcome

MIN_LABELLED_RUNS = 10


class RunLabel(Enum):
    """What the reviewers' outcomes on one criterion amount to for a sampled run."""

    PASS = auto()
    FAIL = auto()
    DISPUTED = auto()
    NOT_APPLICABLE = auto()
    UNREVIEWED = auto()  # also a verdict that is neither positive nor negative


_OPEN_LABELS = (RunLabel.UNREVIEWED, RunLabel.DISPUTED)

type SampledRun = tuple[RunLabel, bool | None]  # with whether the judge passes it; None if it has no verdict


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """The pass rate of a queue's population. It is None if too few runs are labelled."""

    subject: Subject
    queue: str
    against: str
    population: int
    labelled: int  # the sampled runs that pass or fail
    unreviewed: int
    disputed: int
    not_applicable: int
    judged: int  # the runs of the population that have a verdict of the judge
    judge_pass_rate: float
    judge_ignored: bool  # it scored the sample more or less often than the other runs
    pass_rate: float | None = None
    interval: Interval | None = None
    judge_weight: float | None = None
    widened: bool = False  # the sample is too small for the normal approximation

    @property
    def reasons(self) -> dict[str, str]:
        reason = (
            f"it needs at least {MIN_LABELLED_RUNS} runs that pass or fail, and the queue has {self.labelled}"
        )
        return dict.fromkeys(("pass_rate", "interval"), reason) if self.pass_rate is None else {}

    def to_json(self) -> dict[str, Any]:
        fields = {name: value for name, value in vars(self).items() if name != "subject"}
        interval = serialize_interval(self.interval)
        return self.subject._asdict() | fields | {"interval": interval, "reasons": self.reasons}


def get_run_label(outcomes: Sequence[ItemOutcome]) -> RunLabel:
    """Return the label of the run that has `outcomes`. If several spans were judged, one failure fails it."""
    sentiments = {outcome.sentiment for outcome in outcomes}
    if NEGATIVE in sentiments:
        return RunLabel.FAIL
    if any(outcome.is_disputed for outcome in outcomes):
        return RunLabel.DISPUTED
    if POSITIVE in sentiments:
        return RunLabel.PASS
    is_not_applicable = outcomes and all(outcome.is_not_applicable for outcome in outcomes)
    return RunLabel.NOT_APPLICABLE if is_not_applicable else RunLabel.UNREVIEWED


def compute_estimate(
    sample: Sequence[SampledRun], others: Counter[bool | None], *, subject: Subject, queue: str, judge: str
) -> Estimate:
    """Estimate the pass rate of `sample` and the other runs together. `others` counts the judge's verdicts.

    The judge must have at least one verdict. A run without one gets the judge's mean: PPI++ is unbiased
    for any prediction, whereas dropping such runs would assume that they resemble the rest.
    """
    label_counts = Counter(label for label, _ in sample)
    judge_counts = others + Counter(judge_passes for _, judge_passes in sample)
    judged_count = judge_counts[True] + judge_counts[False]
    estimate = Estimate(
        subject=subject,
        queue=queue,
        against=judge,
        population=judge_counts.total(),
        labelled=label_counts[RunLabel.PASS] + label_counts[RunLabel.FAIL],
        unreviewed=label_counts[RunLabel.UNREVIEWED],
        disputed=label_counts[RunLabel.DISPUTED],
        not_applicable=label_counts[RunLabel.NOT_APPLICABLE],
        judged=judged_count,
        judge_pass_rate=judge_counts[True] / judged_count,
        judge_ignored=_is_coverage_unequal(sample, others),
    )
    if estimate.labelled < MIN_LABELLED_RUNS:
        return estimate
    if estimate.judge_ignored:
        sample, others = [(label, None) for label, _ in sample], Counter()

    # Unreviewed and disputed runs are no random part of the sample. So the value omits them, and the interval
    # spans every outcome that they can have.
    closed_runs = [run for run in sample if run[0] not in _OPEN_LABELS]
    open_verdicts = Counter(judge_passes for label, judge_passes in sample if label in _OPEN_LABELS)
    central = _estimate_closed_sample(closed_runs, others + open_verdicts, estimate.judge_pass_rate)
    extremes = [
        _estimate_closed_sample(_close_runs(sample, label), others, estimate.judge_pass_rate)
        for label in (RunLabel.FAIL, RunLabel.PASS)
        if open_verdicts
    ]
    bounds = [bound for result in (central, *extremes) for bound in result.interval]
    return replace(
        estimate,
        pass_rate=central.value,
        interval=Interval(min(bounds), max(bounds)),
        judge_weight=central.judge_weight,
        widened=central.is_widened,
    )


def _is_coverage_unequal(sample: Sequence[SampledRun], others: Counter[bool | None]) -> bool:
    """Return True if the judge's verdicts depend on whether a run was sampled, which PPI++ does not allow.

    That happens if the judge was run on the queue, and on few or none of the other runs.
    """
    if not (sample and others.total()):
        return False
    _, interval = compute_difference(
        Proportion(sum(judge_passes is None for _, judge_passes in sample), len(sample)),
        Proportion(others[None], others.total()),
    )
    return not interval.low <= 0 <= interval.high


def _close_runs(sample: Iterable[SampledRun], assumed_label: RunLabel) -> list[SampledRun]:
    return [(assumed_label if label in _OPEN_LABELS else label, verdict) for label, verdict in sample]


def _estimate_closed_sample(
    sample: Sequence[SampledRun], others: Counter[bool | None], judge_pass_rate: float
) -> PassRate:
    """Estimate the pass rate among the runs to which the criterion applies.

    That is a ratio, because the other runs' applicability is unknown. It is linearized about the sample's
    pass rate. If the criterion applies to every run, the scores are exactly 1 and 0.
    """
    label_counts = Counter(label for label, _ in sample)
    applicable_count = label_counts[RunLabel.PASS] + label_counts[RunLabel.FAIL]
    sample_rate = label_counts[RunLabel.PASS] / applicable_count
    excess = len(sample) / applicable_count - 1
    scores = {
        RunLabel.PASS: 1 + (1 - sample_rate) * excess,
        RunLabel.FAIL: -sample_rate * excess,
        RunLabel.NOT_APPLICABLE: sample_rate,
    }
    predictions = {True: 1.0, False: 0.0, None: judge_pass_rate}
    unlabelled: Counter[float] = Counter()
    for judge_passes, count in others.items():
        unlabelled[predictions[judge_passes]] += count
    labelled = Counter((scores[label], predictions[judge_passes]) for label, judge_passes in sample)
    return estimate_pass_rate(labelled, unlabelled)
