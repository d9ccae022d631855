"""Embeds data that a service has no field for in a record's metadata, as JSON or as a map of strings.

That data is the marker, and a `value` or an `expected` that the service cannot represent.
"""

import json
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from reconciler.model.content import MAX_METADATA_DEPTH, Content, Value
from reconciler.model.markers import MARKER_KEY, Marker
from reconciler.model.records import DesiredRecord, Record

_JSON_KEYS_FIELD = "json"  # in the marker of a string map: the keys whose values are JSON-encoded
_EMBEDDED_FIELD_TYPES: dict[str, Any] = {"value": Value, "expected": object}
_MAX_FLOAT_DIGITS = 17
_DEPTH_ERROR = f"is nested more than {MAX_METADATA_DEPTH} levels deep"

encode_json = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


@dataclass(slots=True, kw_only=True)  # Not frozen: that is slower, and there is one for each listed record.
class UnpackedMetadata:
    """A record's metadata, separated from the marker and the fields that were embedded in it."""

    metadata: dict[str, Any]
    marker: Marker | None = None
    embedded_fields: Mapping[str, Any] = field(default_factory=dict)  # content fields, by name
    unrepresentable: str | None = None  # why an entry cannot represent the metadata unchanged

    def to_record(
        self,
        *,
        binary_sentiment: str | None,
        comment: str | None,
        categories: Iterable[str] | None,
        **fields: Any,
    ) -> Record:
        """Build the record for a service whose only fields are a sentiment, a comment and categories."""
        marker = self.marker
        # An edit in the service makes this false.
        is_from_rubric = marker is not None and binary_sentiment == marker.binary_sentiment
        content = Content.from_fields(
            sentiment=None if is_from_rubric else binary_sentiment,
            comment=comment,
            categories=categories,
            metadata=self.metadata,
            **self.embedded_fields,
        )
        fields.setdefault("unrepresentable", self.unrepresentable)
        return Record(
            content=content,
            marker=marker,
            name=marker.identity.name if marker else None,
            reviewer=marker.identity.reviewer if marker else None,
            binary_sentiment=binary_sentiment,
            **fields,
        )


def pack_json_metadata(desired_record: DesiredRecord) -> str:
    content = desired_record.content
    embedded_fields = {_make_embedded_key(name): value for name, value in content.value_fields.items()}
    return encode_json({**content.metadata, **embedded_fields, MARKER_KEY: desired_record.marker.to_json()})


def unpack_json_metadata(text: Any) -> UnpackedMetadata:
    """Parse untrusted JSON metadata.

    If a feedback file cannot represent it, it is preserved as a string under the key `value`.
    """
    if not isinstance(text, str):
        text = json.dumps(text)
    if text.strip() in ("", "null"):
        return UnpackedMetadata(metadata={})
    decoded, unrepresentable = parse_json_losslessly(text)
    marker = Marker.from_json(decoded.pop(MARKER_KEY, None)) if type(decoded) is dict else None
    if unrepresentable:
        return UnpackedMetadata(metadata={"value": text}, marker=marker, unrepresentable=unrepresentable)
    if type(decoded) is not dict:
        return UnpackedMetadata(metadata={"value": decoded}, unrepresentable="its metadata is not a mapping")
    embedded_fields = _pop_embedded_fields(decoded, lambda field_value: field_value)
    return UnpackedMetadata(metadata=decoded, marker=marker, embedded_fields=embedded_fields)


def pack_string_metadata(
    desired_record: DesiredRecord, *, embedded_fields: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """Encode the metadata as a map of strings.

    Strings are unchanged, so they remain readable. The marker lists the keys whose values are JSON-encoded.
    `embedded_fields` contains the content fields to embed; the default is `value` and `expected`.
    """
    metadata = desired_record.content.metadata
    json_values = {
        key: encode_json(value) for key, value in metadata.items() if type(value) is not str or not value
    }
    marker = desired_record.marker.to_json()
    if json_values:
        marker[_JSON_KEYS_FIELD] = sorted(json_values)
    fields = desired_record.content.value_fields if embedded_fields is None else embedded_fields
    embedded_json = {_make_embedded_key(name): encode_json(value) for name, value in fields.items()}
    return {**metadata, **json_values, **embedded_json, MARKER_KEY: encode_json(marker)}


def unpack_string_metadata(strings: Mapping[str, str]) -> UnpackedMetadata:
    metadata: dict[str, Any] = dict(strings)
    marker_fields, _ = parse_json_losslessly(metadata.pop(MARKER_KEY, "null"))
    marker = Marker.from_json(marker_fields)
    json_keys = marker_fields.get(_JSON_KEYS_FIELD) if marker else None
    for key in json_keys if type(json_keys) is list else ():
        if type(key) is str and type(metadata.get(key)) is str:
            metadata[key] = decode_json_or_keep(metadata[key])
    return UnpackedMetadata(
        metadata=metadata, marker=marker, embedded_fields=_pop_embedded_fields(metadata, decode_json_or_keep)
    )


def _make_embedded_key(name: str) -> str:
    return f"{MARKER_KEY}.{name}"


def _pop_embedded_fields(metadata: dict[str, Any], decode: Callable[[Any], Any]) -> dict[str, Any]:
    """Remove the embedded fields from `metadata`, and return them decoded."""
    embedded_fields = {}
    for name, allowed_types in _EMBEDDED_FIELD_TYPES.items():
        key = _make_embedded_key(name)
        if key in metadata and isinstance(field_value := decode(metadata[key]), allowed_types):
            embedded_fields[name] = field_value
            del metadata[key]
    return embedded_fields


def decode_json_or_keep(text: str) -> Any:
    """Decode `text` as JSON. Return it unchanged if it is invalid, or a feedback file cannot represent it."""
    value, unrepresentable = parse_json_losslessly(text, depth=2)
    return text if unrepresentable else value


def parse_json_losslessly(
    text: str, *, depth: int = 1, subject: str = "its metadata"
) -> tuple[Any, str | None]:
    """Parse JSON `text`. Return its value, if any, and the reason if a feedback file cannot represent it.

    `depth` is the nesting level of the value within the metadata. `subject` names the value in the reason.
    """
    try:
        try:
            value = _decode_lossless(text)
        except _PrecisionLossError:
            return json.loads(text), f"{subject} has a number that would be rounded"
    except RecursionError:
        return None, f"{subject} {_DEPTH_ERROR}"
    except ValueError as error:
        return None, f"{subject} is not JSON ({error})"
    max_depth = MAX_METADATA_DEPTH - depth + 1
    bracket_count = text.count("[") + text.count("{")
    is_too_deep = bracket_count > max_depth and _measure_depth(value) > max_depth
    return value, f"{subject} {_DEPTH_ERROR}" if is_too_deep else None


class _PrecisionLossError(ValueError):
    """A number that a float cannot represent exactly."""


def _parse_exact_float(text: str) -> float:
    number = float(text)
    significant_digits = text.lower().partition("e")[0].replace(".", "").strip("-0")
    if not math.isfinite(number) or len(significant_digits) > _MAX_FLOAT_DIGITS:
        raise _PrecisionLossError
    return number


_decode_lossless = json.JSONDecoder(parse_float=_parse_exact_float, parse_constant=_parse_exact_float).decode


def _measure_depth(value: Any) -> int:
    """Return the maximum nesting depth of collections in `value`."""
    depth = 0
    level = [value]
    while collections := [node for node in level if isinstance(node, dict | list)]:
        depth += 1
        level = [item for node in collections for item in (node.values() if isinstance(node, dict) else node)]
    return depth
