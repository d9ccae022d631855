"""Converts a review of one trace, from a spreadsheet row or the review screen, to entries."""

from collections.abc import Iterable, Mapping
from typing import Any

from reconciler.backends.spec import BackendSpec
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.agents import AGENT_FIELDS
from reconciler.model.content import NEGATIVE, Value
from reconciler.model.rubric import Rubric
from reconciler.workspace.feedback.relations import SHARED_FIELDS

Fields = dict[str, Any]  # The fields of an entry. A value of None clears the field.

_COMMON_FIELDS = (
    *ADDRESS_FIELDS,
    *AGENT_FIELDS,
    "key",
    "reviewer",
    "final",
    "draft",
    "metadata",
    "trace_time",
    "trace_tags",
)


def remove_none_fields(fields: Mapping[str, Any]) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def split_review(
    fields: Mapping[str, Any], values: Mapping[str, Value], *, rubric: Rubric, separate_expected: bool
) -> list[Fields]:
    """Return one entry for the verdict in `fields`, one per criterion in `values`, and one for `expected`.

    `comment` and `categories` are stored once: on the verdict, else on the first failing score, else on the
    first score. Unless `separate_expected` is True, `expected` goes to the same entry. A `draft` with no
    verdict is one entry.
    """
    shared = _select_fields(fields, _COMMON_FIELDS)
    scores: list[Fields] = [shared | {"name": name, "value": value} for name, value in values.items()]
    failing = [score for score in scores if rubric.get_sentiment(score["name"], score["value"]) == NEGATIVE]
    for score in failing:
        score |= _select_fields(fields, set(rubric.negative_needs).difference(SHARED_FIELDS))

    has_verdict = fields.get("sentiment") is not None or fields.get("value") is not None
    verdicts = [shared | _select_fields(fields, ("id", "name", "sentiment", "value"))] if has_verdict else []
    entries = [*verdicts, *scores]
    primary_entry = next(iter([*verdicts, *failing, *scores]), None)
    if fields.get("expected") is not None:
        is_separate = separate_expected and not fields.get("name") and "expected" not in rubric.negative_needs
        if primary_entry is None or is_separate:
            entries.append(
                shared | _select_fields(fields, ("expected",) if has_verdict else ("name", "expected"))
            )
            primary_entry = primary_entry or entries[-1]
        else:
            primary_entry["expected"] = fields["expected"]
    if primary_entry is None and fields.get("draft"):
        primary_entry = shared | _select_fields(fields, ("name",))
        entries.append(primary_entry)
    if primary_entry:
        primary_entry |= _select_fields(fields, SHARED_FIELDS)
    return entries


def add_agent_version(fields: Fields, version: str | None, *, spec: BackendSpec, rubric: Rubric) -> Fields:
    """Return `fields` with the run's agent `version`, which statistics need after the trace expires."""
    if version and "agent_version" in spec.fields:
        return fields | {"agent_version": version}
    if version and rubric.metadata is None and "metadata" not in rubric.negative_needs:
        return fields | {"metadata": {"agent_version": version, **(fields.get("metadata") or {})}}
    return fields


def _select_fields(fields: Mapping[str, Any], names: Iterable[str]) -> Fields:
    return {name: fields[name] for name in names if name in fields}
