"""Converts annotations to records."""

from reconciler.backends.phoenix import keys
from reconciler.backends.phoenix.annotations import Annotation, TargetLevel
from reconciler.backends.phoenix.client import parse_node_id
from reconciler.backends.phoenix.serialization import parse_content
from reconciler.model.markers import MARKER_KEY, Marker
from reconciler.model.records import Record, SourceType

NOTE_NAME = "note"  # reserved for notes; Phoenix rejects it for other annotations

_SOURCE_TYPES = {"HUMAN": SourceType.HUMAN, "CODE": SourceType.CODE}  # LLM, AGENT and DECISION are judges


def infer_parent_id(annotation: Annotation) -> str | None:
    """Return the trace or session ID if no request is needed. For a span, only the marker contains it."""
    target = annotation.target
    if target.level is not TargetLevel.SPAN:
        return target.id
    marker = Marker.from_json((annotation.row.get("metadata") or {}).get(MARKER_KEY))
    return marker.parent_id if marker and marker.child_id == target.id else None


def parse_record(annotation: Annotation, *, parent_id: str, author: str | None) -> Record:
    row = annotation.row
    parsed = parse_content(row)
    source_type = _SOURCE_TYPES.get(row["annotator_kind"], SourceType.JUDGE)
    marker = parsed.marker if source_type is SourceType.HUMAN else None
    has_score = row["result"]["score"] is not None  # fbr writes no score for a string value
    has_default_name = annotation.name == keys.DEFAULT_NAME
    prefer_sentiment = has_default_name or (marker is not None and has_score)
    content, alternate_content = parsed.get_interpretations(marker, prefer_sentiment=prefer_sentiment)
    is_criterion = marker is not None and marker.identity.name == keys.DEFAULT_NAME
    sentiment = parsed.as_sentiment.sentiment if parsed.as_sentiment and has_default_name else None
    node_id = parse_node_id(annotation.id)
    return Record(
        id=annotation.id,
        address=annotation.target.to_address(parent_id),
        content=content,
        alternate_content=alternate_content,
        marker=marker,
        name=None if sentiment and not is_criterion else annotation.name,
        reviewer=marker.identity.reviewer if marker else author,
        source_type=source_type,
        binary_sentiment=sentiment,
        created=row["created_at"],
        updated=row["updated_at"],
        sequence_number=node_id.row_number if node_id else 0,
        author=author,
        has_fixed_owner=annotation.target.level is TargetLevel.SESSION,
        feature=_get_feature(annotation, source_type),
        unrepresentable=parsed.unrepresentable,
        native=annotation,
    )


def _get_feature(annotation: Annotation, source_type: SourceType) -> str | None:
    """Return "note" or "judge", or None for a human review."""
    if annotation.name == NOTE_NAME:
        return NOTE_NAME
    return None if source_type is SourceType.HUMAN else "judge"
