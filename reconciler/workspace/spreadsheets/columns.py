"""Maps each column of a spreadsheet to an entry field or a criterion."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from reconciler.model.errors import UsageError
from reconciler.model.renames import NO_RENAMES, Renames
from reconciler.model.rubric import Rubric
from reconciler.workspace.schema import format_suggestion

MAX_HEADER_ROW = 50
DIGEST_HEADING = "fbr_digest"
FULL_TEXT_HEADING = "full_text"
REQUIRED_SUFFIX = " *"  # A workbook displays it after the heading of a required criterion.
# The first row of each worksheet that a workbook from `traces` has for reference, by title.
RUBRIC_TITLE, FULL_TEXT_TITLE = "Rubric", "Full text"
REFERENCE_HEADINGS = {
    RUBRIC_TITLE: ["what", "values", "definition"],
    FULL_TEXT_TITLE: ["cell of", "text"],
}
_HEADINGS_BY_FIELD = {
    "trace": ("trace", "traceid"),
    "job": ("job", "jobkey"),
    "span": ("span", "spanid"),
    "session": ("session", "sessionid"),
    "event": ("event", "eventid"),
    "key": ("key",),
    "name": ("name", "criterion"),
    "reviewer": ("reviewer",),
    "final": ("final",),
    "draft": ("draft",),
    "sentiment": ("sentiment",),
    "value": ("value",),
    "expected": ("expected", "expectedanswer", "expectedresponse"),
    "comment": ("comment", "comments"),
    "categories": ("categories", "category"),
    "metadata": ("metadata",),
    "agent_id": ("agentid",),
    "agent_version": ("agentversion",),
    "trace_time": ("tracetime",),
    "trace_tags": ("tracetags",),
    "id": (),  # requires --map: a column with this heading usually contains row numbers
}
_FIELDS_BY_HEADING = {
    heading: field for field, headings in _HEADINGS_BY_FIELD.items() for heading in headings
}
_CRITERION_SUFFIX = " (criterion)"
# Beside a column of responses, Argilla writes these columns with each response's reviewer and status.
USERS_SUFFIX, STATUS_SUFFIX = ".users", ".status"
# Normalized headings. An export may have both kinds of column; its `source` then only names the client.
SOURCE_TYPE_HEADING = re.compile(r"\w*(?:source|annotator|evaluator)(?:type|kind)")
_SOURCE_HEADING = re.compile(r"(?:scores?|feedback|feedbackscores?|assessments?|annotation|label)?source")
_PANDAS_INDEX = re.compile(r"Unnamed: \d+")
# The informational columns that `traces` and `export` write, and that are not imported.
INFORMATIONAL_HEADINGS = {
    "target",
    "time",
    "status",
    "tags",
    "input",
    "output",
    "error",
    "fbrsnapshot",
    "url",
    "messages",
    "feedback",
}
INFORMATIONAL_HEADINGS |= {"inputs", "outputs", "documents", "expectations", "verdicts", "fbrdigest"}
MAX_VERDICT_COLUMNS = 4
_CONTEXT_HEADINGS = {
    "earlierturns",
    "conversation",
    "toolcalls",
    "spans",
    "systemprompt",
    "fulltext",
    "rubric",
}
_CONTEXT_HEADINGS |= {"disputed", *(f"verdict{index + 1}" for index in range(MAX_VERDICT_COLUMNS))}
# Version 0.2.0 did not reserve these, so a criterion's column can have one as its heading.
_NEW_HEADINGS = {*_CONTEXT_HEADINGS, "documents", "draft", "final", "tracetime", "tracetags"}


class ColumnMapping(NamedTuple):
    """The entry field or the criterion that a column is mapped to."""

    name: str
    is_criterion: bool = False


def get_criterion_heading(criterion: str) -> str:
    """Return the column heading for `criterion`, with a suffix if its name collides with another heading."""
    is_reserved = normalize_heading(criterion) in _FIELDS_BY_HEADING or is_informational_heading(criterion)
    return criterion + _CRITERION_SUFFIX if is_reserved else criterion


@lru_cache(maxsize=1000)
def is_informational_heading(heading: Any) -> bool:
    normalized = normalize_heading(heading)
    return normalized in INFORMATIONAL_HEADINGS or normalized in _CONTEXT_HEADINGS


def is_source_heading(heading: Any) -> bool:
    normalized = normalize_heading(heading)
    return bool(SOURCE_TYPE_HEADING.fullmatch(normalized) or _SOURCE_HEADING.fullmatch(normalized))


class ColumnResolver:
    """Resolves headings. `headings_by_name` has the explicit heading of a field or criterion, from --map."""

    def __init__(
        self, rubric: Rubric, headings_by_name: Mapping[str, str], renames: Renames = NO_RENAMES
    ) -> None:
        self.rubric = rubric
        self._headings_by_name = headings_by_name
        self._explicit_mappings = {
            normalize_heading(heading): self._resolve_mapped_name(name, rubric)
            for name, heading in headings_by_name.items()
        }
        if len(self._explicit_mappings) < len(headings_by_name):
            raise UsageError("--map or --match assigns the same column to more than one field or criterion")
        criteria = rubric.criteria or {}
        # A sheet that was written before a rename has the old name.
        current_names = {old: new for old, new in renames.current_criteria.items() if new in criteria}
        self._exact_mappings = {
            get_criterion_heading(name) + suffix: ColumnMapping(current_name, is_criterion=True)
            for suffix in (REQUIRED_SUFFIX, "")
            for name, current_name in (current_names | {name: name for name in criteria}).items()
        }
        self._default_mappings = {
            heading: ColumnMapping(field) for heading, field in _FIELDS_BY_HEADING.items()
        }
        self._default_mappings |= {
            normalize_heading(heading): mapping for heading, mapping in self._exact_mappings.items()
        }
        self._unsuffixed_mappings = {
            normalize_heading(name): ColumnMapping(name, is_criterion=True)
            for name in rubric.criteria or ()
            if normalize_heading(name) in _NEW_HEADINGS
        }

    @property
    def trace_heading(self) -> str | None:
        """Return the heading that was specified for the `trace` column, if any."""
        return self._headings_by_name.get("trace")

    def get_mappings(self, headings: Sequence[Any]) -> list[ColumnMapping | None]:
        """Return the mapping of each column of a header.

        A criterion's name takes precedence over one of `_NEW_HEADINGS`, unless fbr wrote that heading.
        """
        mappings = list(map(self.get_mapping, headings))
        if DIGEST_HEADING in headings or "expectations" in headings:
            return mappings
        for index, normalized in enumerate(map(normalize_heading, headings)):
            criterion = self._unsuffixed_mappings.get(normalized)
            if criterion and criterion not in mappings and normalized not in self._explicit_mappings:
                mappings[index] = criterion
        return mappings

    def get_mapping(self, heading: Any) -> ColumnMapping | None:
        normalized = normalize_heading(heading)
        if normalized in self._explicit_mappings:
            return self._explicit_mappings[normalized]
        mapping = self._exact_mappings.get(heading) or self._default_mappings.get(normalized)
        return None if mapping in self._explicit_mappings.values() else mapping

    def is_header(self, cells: Sequence[Any]) -> bool:
        """Return True if `cells` contains the heading of an address column."""
        headings = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
        addresses = [ColumnMapping(field) for field in ("trace", "job", "session")]
        return any(self.get_mapping(heading) in addresses for heading in headings)

    def get_unused_headings(self, headings: Sequence[Any]) -> list[str]:
        """Return the `headings` of unmapped columns that may contain feedback."""
        # A criterion may be named like an informational column, in a sheet that has no other column for it.
        criteria = {
            name for name in self.rubric.offered_criteria if get_criterion_heading(name) not in headings
        }
        informational = INFORMATIONAL_HEADINGS | (_CONTEXT_HEADINGS if DIGEST_HEADING in headings else set())
        return [
            str(heading).strip()
            for heading, mapping in zip(headings, self.get_mappings(headings), strict=True)
            if normalize_heading(heading)
            and (normalize_heading(heading) not in informational or str(heading) in criteria)
            and not mapping
            and not _PANDAS_INDEX.fullmatch(str(heading))
        ]

    def has_ambiguous_name_column(self, headings: Sequence[Any]) -> bool:
        """Return True if a column `Name` can be the reviewer or the criterion, as no column has values."""
        is_criterion_name = (
            self.rubric.criteria is not None
            or "name" in self._explicit_mappings
            or ColumnMapping("value") in map(self.get_mapping, headings)
        )
        return not is_criterion_name and any(
            normalize_heading(heading) == "name" and heading != "name" for heading in headings
        )

    def get_missing_headings(self, headings: Iterable[Any]) -> list[str]:
        """Return the explicitly mapped headings that are not in `headings`."""
        existing_headings = set(map(normalize_heading, headings))
        return [
            heading
            for heading in self._headings_by_name.values()
            if normalize_heading(heading) not in existing_headings
        ]

    @staticmethod
    def _resolve_mapped_name(name: str, rubric: Rubric) -> ColumnMapping:
        is_older_criterion = name in (rubric.criteria or ()) and normalize_heading(name) in _NEW_HEADINGS
        if name in _HEADINGS_BY_FIELD and not is_older_criterion:
            return ColumnMapping(name)
        fields = list(_HEADINGS_BY_FIELD)
        criteria = rubric.criteria
        if name in (criteria or ()) or (criteria is None and not format_suggestion(name, fields)):
            return ColumnMapping(name, is_criterion=True)
        hint = (
            format_suggestion(name, [*fields, *(criteria or ())]) or f"; the fields are: {', '.join(fields)}"
        )
        raise UsageError(
            f"--map: `{name}` is neither a field of an entry nor a criterion of the rubric{hint}"
        )


def normalize_heading(heading: Any) -> str:
    """Return `traceid` for `Trace ID` or `trace_id`. A `heading` without letters or digits is preserved."""
    text = "" if heading is None else str(heading).strip().casefold()
    return "".join(filter(str.isalnum, text)) or text
