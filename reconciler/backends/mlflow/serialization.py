"""Converts a record's content to and from an assessment's value, rationale and metadata."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from reconciler.backends.mlflow import keys
from reconciler.backends.verdicts import ParsedContent, get_desired_name, is_sentiment, is_string_list
from reconciler.model.content import NEGATIVE, POSITIVE, Content, Value, are_values_equal, canonicalize_value
from reconciler.model.markers import MARKER_KEY
from reconciler.model.metadata import (
    encode_json,
    pack_string_metadata,
    parse_json_losslessly,
    unpack_string_metadata,
)
from reconciler.model.records import DesiredRecord, Record
from reconciler.transport.pagination import Row

_RESERVED_KEYS = frozenset((*keys.EMBEDDED_FIELDS, keys.MARKER_RECORD_ID))


class SentimentLabels(NamedTuple):
    """A pair of values that can represent a sentiment."""

    positive: bool | str
    negative: bool | str

    def get_sentiment(self, value: Any) -> str | None:
        if type(value) is not type(self.positive):  # 1 must not match True
            return None
        return {self.positive: POSITIVE, self.negative: NEGATIVE}.get(value)

    def get_label(self, sentiment: str | None) -> bool | str:
        return self.negative if sentiment == NEGATIVE else self.positive


_DEFAULT_LABELS = SentimentLabels(True, False)
_KNOWN_LABELS = (_DEFAULT_LABELS, SentimentLabels(POSITIVE, NEGATIVE), SentimentLabels("yes", "no"))


def detect_labels(value: Any) -> SentimentLabels:
    """Return the label pair that contains `value`, or `_DEFAULT_LABELS`."""
    return next((labels for labels in _KNOWN_LABELS if labels.get_sentiment(value)), _DEFAULT_LABELS)


def _to_stored_value(value: Any) -> Any:
    """Return `value` as MLflow stores it. MLflow's numbers are doubles."""
    if type(value) is not int:
        return value
    return float(value) if abs(value) <= sys.float_info.max else str(value)


def _is_stored_exactly(value: Any) -> bool:
    return are_values_equal(_to_stored_value(value), value)


def _serialize_feedback(value: Any) -> Row:
    """Return the `feedback` field for `value`.

    Like MLflow's client, add the JSON string with which recent servers prevent 2 from becoming 2.0.
    """
    stored_value = _to_stored_value(value)
    if type(value) is int and type(stored_value) is float:
        return {"value": stored_value, "serialized_value": _serialize_json(value)}
    return {"value": stored_value}


def _serialize_expectation(expected: Any) -> Row:
    if isinstance(expected, dict | list):
        return {"serialized_value": _serialize_json(expected)}
    return {"value": _to_stored_value(expected)}


def _parse_value(field: Row) -> tuple[Any, str | None]:
    """Return the value of a `feedback` or `expectation` field, and an error if it is unrepresentable."""
    if "serialized_value" not in field:
        return canonicalize_value(field.get("value")), None
    value, error = parse_json_losslessly(field["serialized_value"]["value"])
    return (None, "its value is JSON that a feedback file cannot represent") if error else (value, None)


def _serialize_json(value: Any) -> Row:
    return {"serialization_format": "JSON_FORMAT", "value": encode_json(value)}


@dataclass(frozen=True, kw_only=True)
class ParsedAssessment(ParsedContent):
    """The parsed content of an assessment."""

    value: Any  # as stored in MLflow
    binary_sentiment: str | None = None  # the sentiment for which `value` is a label


def parse_content(row: Row, raw_metadata: Mapping[str, str]) -> ParsedAssessment:
    """Parse the assessment `row`, using `raw_metadata` as its metadata."""
    embedded = _EmbeddedFields(raw_metadata)
    unpacked = unpack_string_metadata(
        {key: text for key, text in raw_metadata.items() if key not in _RESERVED_KEYS}
    )
    metadata = unpacked.metadata
    if unpacked.marker:  # "" means a removed key; a real empty string is stored as JSON
        metadata = {key: value for key, value in metadata.items() if raw_metadata[key]}
    build_content = partial(
        Content.from_fields,
        comment=row.get("rationale", embedded.comment),
        categories=embedded.categories,
        metadata=metadata,
    )

    if "expectation" in row:
        expected, error = _parse_value(row["expectation"])
        null_error = "its expected value is null" if expected is None else None
        return ParsedAssessment(
            value=expected,
            content=build_content(expected=_restore_integer(expected, embedded.expected)),
            marker=unpacked.marker,
            unrepresentable=embedded.error or error or null_error,
        )

    value, error = _parse_value(row["feedback"])
    is_verdict = isinstance(value, Value) and value != ""
    if not (is_verdict or error):
        error = f"its value is {encode_json(value)[:200]}, which is not a verdict"
    sentiment = detect_labels(value).get_sentiment(value)
    may_be_sentiment = sentiment is not None and embedded.sentiment is None
    return ParsedAssessment(
        value=value,
        content=build_content(
            sentiment=embedded.sentiment,
            value=_restore_integer(value, embedded.value) if is_verdict else None,
            expected=embedded.expected,
        ),
        binary_sentiment=sentiment,
        as_sentiment=build_content(sentiment=sentiment, expected=embedded.expected)
        if may_be_sentiment
        else None,
        marker=unpacked.marker,
        unrepresentable=embedded.error or error,
    )


class _EmbeddedFields:
    """The entry fields that are embedded in the metadata. Any MLflow user may have edited them."""

    def __init__(self, raw_metadata: Mapping[str, str]) -> None:
        self._raw_metadata = raw_metadata
        self.error: str | None = None
        self.categories = self._parse_field(keys.CATEGORIES, "a list of strings", is_string_list)
        self.sentiment = self._parse_field(keys.SENTIMENT, "a sentiment", is_sentiment)
        self.value = self._parse_field(keys.VALUE, "an integer", lambda number: type(number) is int)
        self.expected = self._parse_field(
            keys.EXPECTED, "a non-null JSON value", lambda value: value is not None
        )
        self.comment = self._parse_field(keys.COMMENT, "a JSON string", lambda text: type(text) is str)

    def _parse_field(self, key: str, description: str, is_valid: Callable[[Any], bool]) -> Any:
        text = self._raw_metadata.get(key)
        if not text:
            return None
        value, error = parse_json_losslessly(text)
        if error or not is_valid(value):
            self.error = f"its metadata has {text[:200]} under `{key}`, which is not {description}"
            return None
        return value


def _restore_integer(stored_value: Any, embedded_value: Any) -> Any:
    """Return `embedded_value` if MLflow rounded it to `stored_value`; otherwise the value was edited."""
    is_rounded = type(embedded_value) is int and are_values_equal(
        _to_stored_value(embedded_value), stored_value
    )
    return embedded_value if is_rounded else stored_value


@dataclass(frozen=True, slots=True, kw_only=True)
class AssessmentState:
    """The stored fields of an assessment that an update or delete requires."""

    trace_id: str  # in the server's format
    name: str
    labels: SentimentLabels  # an adopted assessment keeps its existing labels
    metadata_keys: tuple[str, ...]
    overrides: str | None


def build_create_body(desired: DesiredRecord, *, server_id: str) -> Row:
    identity = desired.marker.identity
    assessment = _serialize_verdict(desired.content, _DEFAULT_LABELS) | {
        "metadata": _serialize_metadata(desired),
        "assessment_name": identity.name or keys.DEFAULT_NAME,
        "trace_id": server_id,
        "source": {"source_type": "HUMAN", "source_id": identity.reviewer or desired.marker.owner},
    }
    if identity.address.span:  # without a span, MLflow shows the assessment on the trace
        assessment["span_id"] = desired.address.span
    return {"assessment": assessment}


def build_update_body(record: Record, desired: DesiredRecord) -> Row:
    stored: AssessmentState = record.native
    metadata = _serialize_metadata(desired)
    if record.override and record.override.edited_record.has_content(desired.content):
        # The content comes from the override. Keep the overridden content, which MLflow shows as history.
        assessment: Row = {"metadata": {MARKER_KEY: metadata[MARKER_KEY]}}
        mask = ["metadata"]
    else:
        # An update merges metadata and cannot delete a key, so a removed key is set to "".
        metadata = dict.fromkeys(stored.metadata_keys, "") | metadata
        assessment = _serialize_verdict(desired.content, stored.labels) | {"metadata": metadata}
        mask = ["expectation" if desired.content.is_expectation else "feedback", "rationale", "metadata"]
    if stored.overrides:
        assessment["metadata"][keys.MARKER_RECORD_ID] = record.id
    name = get_desired_name(record, desired, default=keys.DEFAULT_NAME)
    if name != stored.name:
        assessment["assessment_name"] = name
        mask.append("assessmentName")
    return {"assessment": assessment, "update_mask": ",".join(mask)}


def _serialize_verdict(content: Content, labels: SentimentLabels) -> Row:
    if content.is_expectation:
        fields: Row = {"expectation": _serialize_expectation(content.expected)}
    else:
        value = labels.get_label(content.sentiment) if content.value is None else content.value
        fields = {"feedback": _serialize_feedback(value)}
    if content.verbatim_comment:
        fields["rationale"] = content.verbatim_comment
    return fields


def _serialize_metadata(desired: DesiredRecord) -> dict[str, str]:
    embedded_fields = {
        key: encode_json(value) for key, value in _get_embedded_fields(desired.content).items()
    }
    session_field = {keys.SESSION: desired.address.parent_id} if desired.address.is_whole_session else {}
    return pack_string_metadata(desired, embedded_fields={}) | embedded_fields | session_field


def _get_embedded_fields(content: Content) -> dict[str, Any]:
    """Return the fields of `content` that have no assessment field and are embedded in the metadata."""
    embedded_fields: dict[str, Any] = {}
    if content.categories:
        embedded_fields[keys.CATEGORIES] = content.categories
    if content.sentiment and content.value is not None:
        embedded_fields[keys.SENTIMENT] = content.sentiment
    if not _is_stored_exactly(content.value):
        embedded_fields[keys.VALUE] = content.value
    if content.expected is not None and not (content.is_expectation and _is_stored_exactly(content.expected)):
        embedded_fields[keys.EXPECTED] = content.expected
    if content.is_expectation and content.verbatim_comment:
        embedded_fields[keys.COMMENT] = content.verbatim_comment
    return embedded_fields
