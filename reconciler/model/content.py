"""The content of a review, and the canonical form that defines equality."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, TypeGuard

POSITIVE, NEGATIVE = "positive", "negative"
MAX_METADATA_DEPTH = 64

Value = bool | int | float | str  # the value of a criterion

_LINE_ENDING = re.compile(r"\r\n?")
_is_plain_text = re.compile(r"[^\W\d](.*\S)?", re.DOTALL).fullmatch
_encode_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def canonicalize_comment(text: str) -> str:
    return (_LINE_ENDING.sub("\n", text) if "\r" in text else text).strip()


def canonicalize_value(value: Any) -> Any:
    """Return the JSON value with integral floats converted to integers (1.0 becomes 1)."""
    value_type = type(value)
    if value_type is dict:
        return {key: item if type(item) is str else canonicalize_value(item) for key, item in value.items()}
    if value_type is list:
        return [canonicalize_value(item) for item in value]
    return int(value) if value_type is float and value.is_integer() else value


def are_values_equal(left: Any, right: Any) -> bool:
    """Return True if two JSON values are equal. Unlike `==`, this distinguishes `true` from 1."""
    return _encode_json(canonicalize_value(left)) == _encode_json(canonicalize_value(right))


def is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float)


def format_value(value: Any) -> str:
    """Format a JSON value for display. A string is quoted only if it would otherwise be ambiguous."""
    if isinstance(value, str) and _is_plain_text(value) and value not in ("true", "false", "null"):
        return value
    return json.dumps(canonicalize_value(value), ensure_ascii=False, sort_keys=True)


def compute_digest(value: Any) -> str:
    """Return a 32-digit hexadecimal hash of the JSON `value`."""
    return hashlib.sha256(_encode_json(value).encode()).hexdigest()[:32]


@dataclass(frozen=True, kw_only=True, eq=False)
class Content:
    """The content of a review. Two instances are equal if their canonical forms are equal."""

    sentiment: str | None  # explicit only; the rubric may derive one from `value`
    value: Value | None
    expected: Any  # the correct output: any JSON value, or None
    comment: str
    categories: tuple[str, ...]
    metadata: dict[str, Any]
    # The comment before normalization, so that writing a marker does not modify a record's comment.
    verbatim_comment: str = field(repr=False)

    @classmethod
    def from_fields(
        cls,
        *,
        sentiment: str | None = None,
        value: Value | None = None,
        expected: Any = None,
        comment: str | None = None,
        categories: Iterable[str] | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> Self:
        """Build content in canonical form, in which an absent field equals an empty field."""
        return cls(
            sentiment=sentiment,
            value=canonicalize_value(value),
            expected=expected,
            comment=canonicalize_comment(comment or ""),
            categories=tuple(sorted(set(categories or ()))),
            metadata=metadata or {},
            verbatim_comment=comment or "",
        )

    @property
    def has_verdict(self) -> bool:
        """Return True if `sentiment`, `value` or `expected` is set. Only a draft may have none of them."""
        return not (self.sentiment is None and self.value is None and self.expected is None)

    @property
    def is_expectation(self) -> bool:
        """Return True if `expected` is set, and neither `sentiment` nor `value` is."""
        return self.expected is not None and self.sentiment is None and self.value is None

    @property
    def value_fields(self) -> dict[str, Any]:
        """Return `value` and `expected` by name, omitting None. Each can be 0, false or empty."""
        fields = {"value": self.value, "expected": self.expected}
        return {name: value for name, value in fields.items() if value is not None}

    @cached_property
    def digest(self) -> str:
        """Return the hash of the canonical form.

        Markers store it, so that form is part of the marker format.
        """
        canonical_form = [
            self.sentiment or "",
            self.comment,
            self.categories,
            canonicalize_value(self.metadata),
        ]
        if self.value is not None or self.expected is not None:  # other content keeps the version 1 form
            canonical_form.append(canonicalize_value(self.value_fields))
        return compute_digest(canonical_form)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Content):
            return False
        return self is other or self._has_identical_fields(other) or self.digest == other.digest

    def _has_identical_fields(self, other: Content) -> bool:
        """Return True only if the digests are equal. Unlike `==`, `repr` distinguishes `true` from 1."""
        return (
            self.comment == other.comment
            and self.sentiment == other.sentiment
            and self.categories == other.categories
            and repr((self.value, self.expected, self.metadata))
            == repr((other.value, other.expected, other.metadata))
        )

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def verdict_text(self) -> str:
        """Return the first of `value`, `sentiment` and `expected` that is set, formatted for display."""
        if self.value is not None:
            return format_value(self.value)
        if self.is_expectation:
            return f"expects {format_value(self.expected)}"
        return self.sentiment or "no verdict"

    def __str__(self) -> str:
        """Return the verdict and the truncated comment."""
        verdict = self.verdict_text[:40]
        ellipsis = "…" if len(self.comment) > 40 else ""
        return f"{verdict} {self.comment[:40] + ellipsis!r}" if self.comment else verdict

    def to_json(self) -> dict[str, Any]:
        return {
            "sentiment": self.sentiment or "",
            **self.value_fields,
            "comment": self.comment,
            "categories": list(self.categories),
            "metadata": self.metadata,
        }

    def list_differing_fields(self, other: Content) -> list[str]:
        """Return the names of the fields that differ from `other`."""
        own_fields, other_fields = self.to_json(), other.to_json()
        return [
            name
            for name in own_fields | other_fields
            if not are_values_equal(own_fields.get(name), other_fields.get(name))
        ]
