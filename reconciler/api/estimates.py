"""Checks that a queue supports an estimate, and fetches the judge's verdicts on its population."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from reconciler.analytics.agreement import list_verdicts
from reconciler.analytics.estimate import Estimate, RunLabel, compute_estimate, get_run_label
from reconciler.analytics.judges import (
    choose_judged_criterion,
    find_ratings_in_entries,
    find_ratings_in_records,
    format_missing_judge_error,
)
from reconciler.analytics.ratings import Rating
from reconciler.analytics.selection import ItemSelector
from reconciler.analytics.statistics_rows import Subject
from reconciler.model.addresses import Address
from reconciler.model.config import Target
from reconciler.model.content import POSITIVE
from reconciler.model.entries import Entry
from reconciler.model.errors import QueryError, UsageError
from reconciler.model.outcomes import compute_outcomes
from reconciler.model.queues import Queue
from reconciler.model.records import Record
from reconciler.query.data_source import AnalyticsDataSource, fetch_parent_records
from reconciler.query.run_selector import RunSelector
from reconciler.query.runs import RunQueryService

type _TargetAddress = tuple[str, Address]  # a target's name, and the address of a run


def estimate_queue_population(
    data_source: AnalyticsDataSource, selector: ItemSelector, *, judge: str
) -> Estimate:
    """Estimate the pass rate of the runs that the queue of `selector` was sampled from."""
    queue = _get_sampled_queue(data_source, selector)
    entries_by_run = queue.group_entries(
        {
            target.name: [
                entry
                for entry in list_verdicts(data_source.list_target_entries(target))
                if selector.matches_entry(entry) and entry.identity.reviewer != judge
            ]
            for target in data_source.connections.targets
        }
    )
    entries = [entry for run_entries in entries_by_run.values() for entry in run_entries]
    judge_entries = [entry for entry in data_source.list_entries() if entry.identity.reviewer == judge]
    name = _choose_criterion(selector, entries, judge_entries, judge=judge)
    labels = {
        run: get_run_label(compute_outcomes(entry for entry in run_entries if entry.identity.name == name))
        for run, run_entries in entries_by_run.items()
    }
    named_entries = [
        entry for entry in entries if entry.identity.name == name and not entry.is_not_applicable
    ]
    if named_entries and not any(entry.sentiment for entry in named_entries):
        raise UsageError(_format_pass_rule_error(name))

    population = _list_population(data_source, queue)
    ratings = _find_ratings(data_source, population, judge_entries, name=name, judge=judge)
    judge_passes = {key: rating.sentiment == POSITIVE for key, rating in ratings.items() if rating.sentiment}
    if not judge_passes:
        raise UsageError(_format_pass_rule_error(name if judge_entries else judge))
    sampled_verdicts, others = {}, Counter[bool | None]()
    for key in population:
        if queued_run := queue.find_run(*key):
            sampled_verdicts[queued_run] = judge_passes.get(key)
        else:
            others[judge_passes.get(key)] += 1
    assert queue.population
    others[None] += max(queue.population.size - len(queue.runs) - others.total(), 0)  # these have expired
    sample: list[tuple[RunLabel, bool | None]] = [
        (labels[run], sampled_verdicts.get(run)) for run in queue.runs
    ]
    subject = Subject(name, queue.has_whole_sessions)
    return compute_estimate(sample, +others, subject=subject, queue=queue.name, judge=judge)


def _get_sampled_queue(data_source: AnalyticsDataSource, selector: ItemSelector) -> Queue:
    queue = selector.queue
    if queue is None:
        raise UsageError("--against needs --queue: a random sample, from `fbr queue create NAME --sample N`")
    if bias := queue.find_sampling_bias():
        raise UsageError(f"{queue.file} is not a random sample, so it supports no estimate: {bias}")
    if selector.has_run_filters:
        raise UsageError(
            "--against estimates the queue's whole population, so it takes no --since, --after, --before, "
            "--agent-version or --tag: pass those to `fbr queue create`"
        )
    if unselected := set(queue.targets) - {target.name for target in data_source.connections.targets}:
        raise UsageError(
            f"{queue.file} was also sampled from target `{min(unselected)}`, which is not selected"
        )
    return queue


def _choose_criterion(
    selector: ItemSelector, entries: Sequence[Entry], judge_entries: Sequence[Entry], *, judge: str
) -> str | None:
    names = selector.names or {entry.identity.name for entry in judge_entries}
    if len(names) > 1:
        raise UsageError("--against estimates one criterion: pass one --name, or --overall")
    return next(iter(names)) if names else choose_judged_criterion(entries, judge)


def _format_pass_rule_error(name: str | None) -> str:
    return f"no verdict of `{name or 'overall'}` passes or fails: set its `pass` or `pass_from` in the rubric"


def _list_population(data_source: AnalyticsDataSource, queue: Queue) -> list[_TargetAddress]:
    service = data_source.record_service
    runs = RunQueryService(service).list_population(RunSelector.from_options(**queue.population_selection))
    service.raise_if_failed()
    if population := [(target.name, run.address) for target, run in runs if target.name in queue.targets]:
        return population
    raise service.create_error(f"the runs that {queue.file} was sampled from no longer exist")


def _find_ratings(
    data_source: AnalyticsDataSource,
    population: Sequence[_TargetAddress],
    judge_entries: Sequence[Entry],
    *,
    name: str | None,
    judge: str,
) -> dict[_TargetAddress, Rating]:
    """Return the judge's rating of each run that has one. Sampled and other runs are matched by one rule."""
    addresses_by_target = defaultdict(list)
    for target_name, address in population:
        addresses_by_target[target_name].append(address)
    records: dict[Address, list[Record]] = {}

    def fetch_records(target: Target) -> None:
        records.update(
            fetch_parent_records(data_source.get_backend(target), addresses_by_target[target.name])
        )

    item_keys = [(address, name) for _, address in population]
    if judge_entries:
        ratings = find_ratings_in_entries(judge_entries, item_keys)
    else:
        data_source.record_service.query_targets(fetch_records)
        data_source.record_service.raise_if_failed()
        ratings = find_ratings_in_records(records, item_keys, judge=judge, rubric=data_source.rubric)
    if not ratings:
        message = format_missing_judge_error(judge, records, scope="on the queue's population")
        raise QueryError([message], data_source.connections.list_notices())
    return {key: ratings[key[1], name] for key in population if (key[1], name) in ratings}
