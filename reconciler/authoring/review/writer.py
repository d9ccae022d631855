"""Converts one reviewer's review to changes of entries, validates them, and writes them."""

from collections.abc import Sequence
from typing import NoReturn

from reconciler.authoring.review.disputes import Dispute
from reconciler.authoring.review.merging import Review, merge_entries
from reconciler.authoring.review.revision import EntryRevision, revise_entries
from reconciler.authoring.review.store import EntryChange, EntryErrors, EntryStore, StoredWrite
from reconciler.authoring.review.tasks import list_missing_criteria
from reconciler.authoring.verdicts import Fields, add_agent_version, remove_none_fields, split_review
from reconciler.backends.spec import get_backend_specs
from reconciler.model.addresses import Address
from reconciler.model.content import format_value
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.rubric import Rubric
from reconciler.model.times import format_time
from reconciler.query.listed_traces import ListedTrace
from reconciler.query.runs import TargetRun
from reconciler.workspace.feedback.reader import find_field_errors, parse_entry
from reconciler.workspace.schema import ValidationError

_FIELD_DESCRIPTIONS = {"comment": "a comment", "categories": "a category", "expected": "the expected answer"}


class MissingFieldError(UsageError):
    """A `field` of the review is missing or invalid. If it is `values`, `criterion` names the value."""

    def __init__(self, message: str, *, field: str, criterion: str | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.criterion = criterion


class ReviewWriter:
    """Writes the reviews of `reviewer` to `store`."""

    def __init__(self, store: EntryStore, *, reviewer: str) -> None:
        self.store = store
        self.reviewer = reviewer

    @property
    def rubric(self) -> Rubric:
        return self.store.files.config.rubric

    def write_review(
        self,
        target_run: TargetRun,
        trace: ListedTrace,
        review: Review,
        *,
        entries: Sequence[Entry],
        dispute: Dispute | None,
    ) -> StoredWrite:
        """Change `entries`, which store the previous review of `trace`, so that they store `review`."""
        if not review.has_verdict and not (review.draft and (review.comment or review.categories)):
            raise UsageError(
                "a draft needs a comment or a category" if review.draft else "there is no verdict yet"
            )
        if dispute:
            revisions = [
                self._revise_final(target_run, trace, review, dispute, entry=next(iter(entries), None))
            ]
        else:
            revisions = self._revise_review(target_run, trace, review, entries)
        changes = [EntryChange(revision.entry, self._parse_fields(revision.fields)) for revision in revisions]
        kept_entries = [revision.entry for revision in revisions]
        changes += (EntryChange(entry, None) for entry in entries if entry not in kept_entries)

        def validate_entries(run_entries: Sequence[Entry], errors: EntryErrors) -> None:
            if not (dispute or review.draft):
                self._check_required_criteria(run_entries)
            if errors:
                _raise_first_error(errors)

        return self.store.write_changes(
            target_run, changes, reviewer=self.reviewer, validate=validate_entries
        )

    def _revise_review(
        self, target_run: TargetRun, trace: ListedTrace, review: Review, entries: Sequence[Entry]
    ) -> list[EntryRevision]:
        old_review = merge_entries(entries, run_address=trace.address)
        keeps_address = entries and review.address == old_review.address
        address = entries[0].address if keeps_address else review.address or trace.verdict_address
        fields = self._get_common_fields(trace, address, key=entries[0].identity.key if entries else None) | {
            "draft": review.draft or None,
            "sentiment": review.sentiment,
            "comment": review.comment,
            "categories": sorted(review.categories) or None,
            "expected": review.expected,
            "metadata": review.metadata,
        }
        spec = get_backend_specs()[target_run.target.backend]
        field_sets = [
            add_agent_version(entry_fields, trace.agent_version, spec=spec, rubric=self.rubric)
            for entry_fields in split_review(
                remove_none_fields(fields),
                review.values,
                rubric=self.rubric,
                separate_expected=not spec.requires_sentiment,
            )
        ]
        if not entries:
            return [EntryRevision(None, entry_fields) for entry_fields in field_sets]
        return revise_entries(
            entries, old_review=old_review, new_review=review, new_field_sets=field_sets, rubric=self.rubric
        )

    def _revise_final(
        self,
        target_run: TargetRun,
        trace: ListedTrace,
        review: Review,
        dispute: Dispute,
        *,
        entry: Entry | None,
    ) -> EntryRevision:
        item = dispute.item
        if dispute.is_about_value and item.name not in review.values:
            raise MissingFieldError(f"`{item.name}` needs a value", field="values", criterion=item.name)
        if dispute.is_about_expected and review.sentiment:
            raise UsageError("this item is an expected answer, so it takes no sentiment")
        if not (dispute.is_about_expected or review.sentiment or review.values):
            raise UsageError("there is no verdict yet")
        fields = self._get_common_fields(trace, item.address, key=item.key) | {"metadata": review.metadata}
        fields |= dispute.build_final_fields(
            review, self.store.get_entries(target_run), reviewer=self.reviewer
        )
        spec = get_backend_specs()[target_run.target.backend]
        return EntryRevision(
            entry, add_agent_version(fields, trace.agent_version, spec=spec, rubric=self.rubric)
        )

    def _get_common_fields(self, trace: ListedTrace, address: Address, *, key: str | None) -> Fields:
        return {
            **address.to_json(),
            "key": key,
            "reviewer": self.reviewer,
            "trace_time": format_time(trace.time),
            "trace_tags": self.store.files.config.select_kept_tags(trace.tags) or None,
        }

    def _parse_fields(self, fields: Fields) -> Entry:
        fields = remove_none_fields(fields)
        for error in find_field_errors(fields):
            _raise_field_error(error)
        return self.rubric.annotate_entry(parse_entry(fields))

    def _check_required_criteria(self, run_entries: Sequence[Entry]) -> None:
        missing_names = list_missing_criteria(run_entries, self.rubric, reviewer=self.reviewer)
        if names := [name for name in self.rubric.required_criteria if name in missing_names]:
            message = f"the rubric requires a value for {', '.join(f'`{name}`' for name in names)}"
            raise MissingFieldError(message, field="values", criterion=names[0])


def _raise_first_error(errors: EntryErrors) -> NoReturn:
    """Raise for the first missing field, and name each negative verdict that requires it."""
    field = next((error.missing_field for _, error in errors if error.missing_field), None)
    if field is None:
        _raise_field_error(errors[0][1])
    causes = dict.fromkeys(
        _describe_verdict(entry) for entry, error in errors if error.missing_field == field
    )
    message = f"{' and '.join(causes)}, so the rubric requires {_FIELD_DESCRIPTIONS.get(field, field)}"
    raise MissingFieldError(message, field=field)


def _raise_field_error(error: ValidationError) -> NoReturn:
    if error.path[:1] == ("metadata",):
        raise MissingFieldError(error.message, field="metadata")
    raise UsageError(error.message)


def _describe_verdict(entry: Entry) -> str:
    name, value = entry.identity.name, entry.content.value
    if name is None:
        return "the verdict is negative"
    return f"`{name}` is negative" if value is None else f"`{name}` fails with {format_value(value)}"
