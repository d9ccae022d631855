"""Converts the records of judges, code and end users to entries, so that statistics can count them."""

from collections.abc import Iterable

from reconciler.model.entries import Entry
from reconciler.model.outcomes import convert_record_to_entry
from reconciler.model.records import Record, SourceType
from reconciler.model.rubric import Rubric


def get_record_source(record: Record) -> SourceType | None:
    """Return the `--source` that counts `record`, or None for the record of any project's entry."""
    return None if record.marker else record.source_type


def convert_source_records(records: Iterable[Record], source: SourceType, rubric: Rubric) -> list[Entry]:
    """Return the verdicts of `source` among `records`, as entries. Overridden records are omitted.

    Each end user's record is a vote. Of a judge's repeated verdicts on one item, only the newest counts.
    """
    verdicts = [
        record
        for record in records
        if get_record_source(record) is source
        and not (record.overridden or record.is_expectation)
        and (record.value is not None or rubric.get_record_sentiment(record))
    ]
    if source is not SourceType.HUMAN:
        verdicts.sort(key=lambda record: record.creation_order)
        verdicts = list({(record.address, record.name): record for record in verdicts}.values())
    return [convert_record_to_entry(record, rubric) for record in verdicts]
