"""Converts the assessments of a trace to records, resolving the overrides between them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from reconciler.backends.mlflow import keys
from reconciler.backends.mlflow.serialization import (
    AssessmentState,
    ParsedAssessment,
    detect_labels,
    parse_content,
)
from reconciler.backends.mlflow.sessions import is_session_member
from reconciler.model.addresses import Address, normalize_trace_id
from reconciler.model.markers import MARKER_KEY, Marker
from reconciler.model.metadata import unpack_string_metadata
from reconciler.model.records import OVERRIDE_FEATURE, Override, Record, SourceType
from reconciler.model.times import parse_time_sort_key
from reconciler.transport.pagination import Row

_USER_FEEDBACK_NAME = "user_feedback"  # MLflow's documented name for an end user's binary rating
_DEFAULT_SOURCE_ID = "default"  # the source ID that MLflow's client uses if none is specified


def parse_records(rows: Sequence[Row]) -> Iterator[Record]:
    """Convert `rows`, all the assessments of one trace, to the records on that trace and its spans."""
    records = parse_summary_records({"assessments": rows})
    return (record for record in records if not record.address.is_whole_session)


def parse_summary_records(summary: Row) -> Iterator[Record]:
    """Convert the assessments of `summary` to records, including those on its whole session."""
    rows = [row for row in summary.get("assessments") or () if _is_supported_type(row)]
    overrides = _OverrideGraph(rows)
    return (_set_scope(_build_record(row, overrides, _find_session(row, overrides)), summary) for row in rows)


def parse_record(row: Row, summary: Row, *, expects_session: bool) -> Record:
    """Convert `row` to a record. `summary`, that of its trace, may be empty unless `needs_summary`.

    Without `expects_session`, it is a record on its trace, as every assessment was for version 0.2.0.
    """
    overrides = _OverrideGraph(filter(_is_supported_type, summary.get("assessments") or ()))
    session = _find_session(row, overrides) if expects_session else None
    return _set_scope(_build_record(row, overrides, session), summary)


def _find_session(row: Row, overrides: _OverrideGraph) -> str | None:
    """Return the whole session that `row`, or the assessment that it overrides, is about, if any."""
    chain = [row, *overrides.iterate_overridden(row)]
    session = next(filter(None, map(_get_session_key, chain)), None)
    if session is None or row.get("span_id") or any(map(_is_marked_for_trace, chain)):
        return None
    return session


def _get_session_key(row: Row) -> str | None:
    return (row.get("metadata") or {}).get(keys.SESSION)


def _is_marked_for_trace(row: Row) -> bool:
    """Return True if the entry of `row` addresses its trace. The session's key is then ordinary metadata."""
    marker = _get_own_marker(row)
    return (
        marker is not None
        and not marker.identity.address.is_whole_session
        and marker.parent_id == normalize_trace_id(row["trace_id"])
    )


def _set_scope(record: Record, summary: Row) -> Record:
    """Exclude a session's record from the scope if it was copied to a trace of another session."""
    address = record.address
    is_misplaced = address.is_whole_session and not is_session_member(summary, address.parent_id)
    return replace(record, in_scope=False, feature=record.feature or "copy") if is_misplaced else record


def _is_supported_type(row: Row) -> bool:
    return "feedback" in row or "expectation" in row  # other types link the trace to an issue


def _build_record(row: Row, overrides: _OverrideGraph, session: str | None) -> Record:
    def convert_content(content_row: Row, metadata: Row) -> Record:
        if session:
            metadata = {key: text for key, text in metadata.items() if key != keys.SESSION}
        return _convert_row(row, parse_content(content_row, metadata), overrides, session)

    raw_metadata = row.get("metadata") or {}
    record = convert_content(row, raw_metadata)
    if not (record.marker and record.overridden):
        return record

    def convert_as_edit(override_row: Row) -> Record:
        metadata = raw_metadata | (override_row.get("metadata") or {})
        return convert_content(override_row, metadata | {MARKER_KEY: raw_metadata[MARKER_KEY]})

    # Once its entry has taken an override's content, an apply updates only the marker.
    if record.is_externally_modified and (newest_row := overrides.find_effective_override(row, marked=True)):
        edited_record = convert_as_edit(newest_row)
        record = record if edited_record.is_externally_modified else edited_record
    if override_row := overrides.find_effective_override(row, marked=False):
        override_record = _build_record(override_row, overrides, session)
        override = Override(record=override_record, edited_record=convert_as_edit(override_row))
        return replace(record, override=override)
    return record


def _convert_row(
    row: Row, parsed: ParsedAssessment, overrides: _OverrideGraph, session: str | None
) -> Record:
    trace_ids = {"trace": normalize_trace_id(row["trace_id"]), "span": row.get("span_id")}
    marker = parsed.marker if _can_own_marker(row) else None
    name = row.get("assessment_name", "")
    prefer_sentiment = _is_likely_sentiment(parsed, name, marker)
    content, alternate_content = parsed.get_interpretations(marker, prefer_sentiment=prefer_sentiment)
    author = (row.get("source") or {}).get("source_id") or None
    return Record(
        id=row["assessment_id"],
        address=Address(session=session) if session else Address.from_dict(trace_ids),
        content=content,
        alternate_content=alternate_content,
        marker=marker,
        name=None if _is_overall_verdict(parsed, name, marker) else name,
        reviewer=_get_reviewer(author, marker),
        source_type=_get_source_type(row),
        binary_sentiment=parsed.binary_sentiment if name == _USER_FEEDBACK_NAME else None,
        is_expectation="expectation" in row,
        overridden=not is_valid(row),
        created=row.get("create_time"),
        updated=row.get("last_update_time"),
        author=author,
        has_fixed_author=True,
        feature=None if marker else _get_feature(row, overrides),
        unrepresentable=parsed.unrepresentable,
        native=AssessmentState(
            trace_id=row["trace_id"],
            name=name,
            labels=detect_labels(parsed.value),
            metadata_keys=tuple(row.get("metadata") or ()),
            overrides=row.get("overrides") or None,
        ),
    )


def _is_likely_sentiment(parsed: ParsedAssessment, name: str, marker: Marker | None) -> bool:
    has_version_1_marker = marker is not None and marker.version == 1
    is_user_feedback = name == _USER_FEEDBACK_NAME and isinstance(parsed.value, bool)
    return has_version_1_marker or is_user_feedback or name == keys.DEFAULT_NAME


def _is_overall_verdict(parsed: ParsedAssessment, name: str, marker: Marker | None) -> bool:
    """Return True for the overall verdict, but not for an entry's criterion that has the same name."""
    is_criterion = marker is not None and marker.identity.name == keys.DEFAULT_NAME
    return name == keys.DEFAULT_NAME and parsed.binary_sentiment is not None and not is_criterion


def _get_reviewer(author: str | None, marker: Marker | None) -> str | None:
    if marker and marker.identity.reviewer:
        return marker.identity.reviewer
    is_placeholder = author == _DEFAULT_SOURCE_ID or (marker is not None and author == marker.owner)
    return None if is_placeholder else author


def _get_source_type(row: Row) -> SourceType:
    source = row.get("source") or {}
    if source.get("source_type") in ("LLM_JUDGE", "AI_JUDGE"):
        return SourceType.JUDGE
    # MLflow's client defaults the source type of feedback to CODE.
    is_code = source.get("source_type") == "CODE" and source.get("source_id") != _DEFAULT_SOURCE_ID
    return SourceType.CODE if is_code else SourceType.HUMAN


def _can_own_marker(row: Row) -> bool:
    """Return True if a marker in the metadata of `row` would be its own, not a copy."""
    if _get_source_type(row) is not SourceType.HUMAN:
        return False
    marker_record_id = (row.get("metadata") or {}).get(keys.MARKER_RECORD_ID)
    return marker_record_id == row["assessment_id"] if marker_record_id else not row.get("overrides")


def _get_own_marker(row: Row) -> Marker | None:
    return unpack_string_metadata(row.get("metadata") or {}).marker if _can_own_marker(row) else None


def _get_feature(row: Row, overrides: _OverrideGraph) -> str | None:
    """Return "override" or "judge" for an unmarked assessment, or None for an ordinary human review."""
    if any(map(_get_own_marker, overrides.iterate_overridden(row))):
        return OVERRIDE_FEATURE
    return None if _get_source_type(row) is SourceType.HUMAN else "judge"


def is_valid(row: Row) -> bool:
    return row.get("valid") is not False


def needs_summary(row: Row) -> bool:
    """Return True if parsing `row` requires the other assessments or the session of its trace."""
    return bool(row.get("overrides") or _get_session_key(row)) or not is_valid(row)


class _OverrideGraph:
    """The overrides in one trace. Clients may choose IDs, so a chain may be broken, forked or cyclic."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._rows_by_id = {row["assessment_id"]: row for row in rows}
        self._overrides_by_id: dict[str, list[Row]] = defaultdict(list)
        for row in self._rows_by_id.values():
            if row.get("overrides"):
                self._overrides_by_id[row["overrides"]].append(row)

    def iterate_overridden(self, row: Row) -> Iterator[Row]:
        """Yield the assessments that `row` overrides, directly or transitively, nearest first."""
        seen_ids = {row["assessment_id"]}
        while (id := row.get("overrides")) in self._rows_by_id and id not in seen_ids:
            seen_ids.add(id)
            row = self._rows_by_id[id]
            yield row

    def find_effective_override(self, row: Row, *, marked: bool) -> Row | None:
        """Return the newest valid assessment that overrides `row`, directly or transitively, or None.

        A marked override is another entry's record. Unless `marked`, it and its own overrides are omitted.
        """
        descendants: dict[str, Row] = {}
        pending_rows = [row]
        while pending_rows:
            for override in self._overrides_by_id.get(pending_rows.pop()["assessment_id"], ()):
                if override["assessment_id"] not in descendants and (marked or not _get_own_marker(override)):
                    descendants[override["assessment_id"]] = override
                    pending_rows.append(override)
        return max(filter(is_valid, descendants.values()), key=_get_creation_order, default=None)


def _get_creation_order(row: Row) -> tuple[object, ...]:
    return parse_time_sort_key(row.get("create_time")), row["assessment_id"]
