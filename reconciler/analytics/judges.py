"""Finds a judge's verdict on each item that reviewers have rated."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from reconciler.analytics.ratings import Rating
from reconciler.model.addresses import Address
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.records import Record, SourceType
from reconciler.model.rubric import Rubric
from reconciler.workspace.schema import format_suggestion

type JudgeRatings = Mapping[tuple[Address, str | None], Rating]  # by the item's address and criterion name


def choose_judged_criterion(entries: Iterable[Entry], judge: str) -> str | None:
    """Return `judge` if a criterion has that name, or else None for the overall verdict."""
    names = {entry.identity.name for entry in entries if not entry.content.is_expectation}
    if judge in names or None in names:
        return judge if judge in names else None
    choices = ", ".join(sorted(filter(None, names)))
    hint = f"pass --name with one of: {choices}" if choices else "review some traces first"
    raise UsageError(f"no entry has the criterion `{judge}` or an overall verdict to compare with; {hint}")


def find_ratings_in_entries(
    judge_entries: Iterable[Entry], item_keys: Iterable[tuple[Address, str | None]]
) -> JudgeRatings:
    """Return the rating of each of `item_keys` among `judge_entries`, where it has an applicable one."""
    by_parent: dict[tuple[str, bool, str | None], dict[str | None, Entry]] = defaultdict(dict)
    for entry in judge_entries:
        if not entry.content.is_expectation:
            address = entry.address
            by_parent[address.parent_id, address.is_whole_session, entry.identity.name][address.child_id] = (
                entry
            )
    ratings = {}
    for address, name in item_keys:
        nearest = _find_nearest(
            address, by_parent.get((address.parent_id, address.is_whole_session, name), {})
        )
        if nearest and not nearest.is_not_applicable:
            ratings[address, name] = Rating.from_entry(nearest)
    return ratings


def find_ratings_in_records(
    records_by_address: Mapping[Address, Sequence[Record]],
    item_keys: Iterable[tuple[Address, str | None]],
    *,
    judge: str,
    rubric: Rubric,
) -> JudgeRatings:
    """Return the newest rating of `judge` for each of `item_keys`, where it has an applicable one.

    `records_by_address` has all records on the trace of an address. It should include the overridden ones,
    because they contain the judge's original verdict.
    """
    ratings = {}
    for address, name in item_keys:
        judge_records = [
            record
            for record in records_by_address.get(address, ())
            if _is_judge_verdict(judge, record)
            and record.address.is_whole_session == address.is_whole_session
        ]
        judge_records.sort(key=lambda record: record.creation_order)
        nearest = _find_nearest(address, {record.address.child_id: record for record in judge_records})
        if nearest and not any(
            rubric.get_criterion(key).is_not_applicable(nearest.value) for key in (judge, name)
        ):
            ratings[address, name] = Rating(judge, nearest.value, rubric.get_record_sentiment(nearest), None)
    return ratings


def format_missing_judge_error(
    judge: str, records_by_address: Mapping[Address, Sequence[Record]], *, scope: str
) -> str:
    records = chain.from_iterable(records_by_address.values())
    judges = {record.name for record in records if record.source_type is not SourceType.HUMAN}
    other_judges = sorted(name for name in judges if name and name != judge)
    available = f"; available judges: {', '.join(other_judges)}" if other_judges else ""
    hint = format_suggestion(judge, other_judges) or available
    return f"no judge named `{judge}` has a verdict {scope}{hint}"


def _is_judge_verdict(judge: str, record: Record) -> bool:
    """Return True if `record` is a verdict of `judge`. A failed judge run leaves a record with no value."""
    return record.name == judge and record.source_type is not SourceType.HUMAN and record.value is not None


def _find_nearest[T](address: Address, verdicts_by_child_id: Mapping[str | None, T]) -> T | None:
    """Return the verdict on the span of `address`, or else on its trace.

    If `address` has no span ID, fall back to the trace's only verdict.
    """
    if verdict := verdicts_by_child_id.get(address.child_id) or verdicts_by_child_id.get(None):
        return verdict
    if address.literal_child_id is None and len(verdicts_by_child_id) == 1:
        return next(iter(verdicts_by_child_id.values()))
    return None
