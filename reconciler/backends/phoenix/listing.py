"""Lists a project's records. Phoenix has no endpoint that lists them all, so each listing starts from IDs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from reconciler.backends.phoenix.annotations import (
    Annotation,
    AnnotationReader,
    AnnotationTarget,
    AuthorCache,
    TargetLevel,
)
from reconciler.backends.phoenix.client import Client
from reconciler.backends.phoenix.identifiers import get_owner_identifiers
from reconciler.backends.phoenix.records import infer_parent_id, parse_record
from reconciler.backends.phoenix.sessions import search_session_ids
from reconciler.backends.phoenix.traces import TraceReader, TraceSummary
from reconciler.model.addresses import Address
from reconciler.model.records import Record
from reconciler.transport.client import validate_response_shape


class RecordLister:
    """Lists the records of one project."""

    def __init__(
        self, client: Client, annotation_reader: AnnotationReader, trace_reader: TraceReader
    ) -> None:
        self._client = client
        self._annotation_reader = annotation_reader
        self._trace_reader = trace_reader
        self._authors = AuthorCache(client)

    def list_by_owners(self, owners: Sequence[str], level: TargetLevel) -> list[Record]:
        """Fetch the records with the identifiers of `owners`. The cost is independent of other records."""
        identifiers = [identifier for owner in owners for identifier in get_owner_identifiers(owner)]
        annotations = self._annotation_reader.list_by_identifiers(level, identifiers)
        parent_ids = {
            annotation.target: parent_id
            for annotation in annotations
            if (parent_id := infer_parent_id(annotation))
        }
        unresolved_span_ids = [
            annotation.target.id for annotation in annotations if annotation.target not in parent_ids
        ]
        for span_id, trace_id in self._trace_reader.get_span_trace_ids(unresolved_span_ids).items():
            parent_ids[AnnotationTarget(TargetLevel.SPAN, span_id)] = trace_id
        return self._build_records(annotations, parent_ids)

    def search_records(self, level: TargetLevel, params: Mapping[str, Any]) -> Iterator[list[Record]]:
        """Yield the records of all owners on the traces that match `params`, one page of traces at a time."""
        condition = _build_annotation_filter(level)
        for summaries in self._trace_reader.search_summaries({**params, "filter": condition}):
            yield self.list_by_addresses(_get_addresses(summaries, level))

    def search_session_records(self) -> Iterator[list[Record]]:
        """Yield the records of all owners on whole sessions, one page of sessions at a time."""
        pages = search_session_ids(self._client, _build_annotation_filter(TargetLevel.SESSION))
        return map(self.list_by_sessions, pages)

    def list_by_sessions(self, session_ids: Iterable[str]) -> list[Record]:
        return self.list_by_addresses(Address(session=id) for id in session_ids)

    def list_by_traces(self, trace_ids: Sequence[str]) -> list[Record]:
        """Fetch the records of all owners on one batch of `trace_ids`."""
        condition = _build_annotation_filter(TargetLevel.SPAN)
        summaries = self._trace_reader.get_summaries(trace_ids, condition=condition)
        span_addresses = _get_addresses(summaries, TargetLevel.SPAN)
        return self.list_by_addresses([*(Address(trace=id) for id in trace_ids), *span_addresses])

    def list_by_addresses(self, addresses: Iterable[Address]) -> list[Record]:
        """Fetch the records of all owners at exactly `addresses`."""
        parent_ids = {AnnotationTarget.from_address(address): address.parent_id for address in addresses}
        return self._build_records(self._annotation_reader.list_by_targets(parent_ids), parent_ids)

    def _build_records(
        self, annotations: Sequence[Annotation], parent_ids: Mapping[AnnotationTarget, str]
    ) -> list[Record]:
        """Convert `annotations` to records. A target that is not in `parent_ids` was deleted: omit it."""
        self._authors.fetch_names(annotations)
        with validate_response_shape("a list of annotations"):
            return [
                parse_record(
                    annotation,
                    parent_id=parent_ids[annotation.target],
                    author=self._authors.get_name(annotation),
                )
                for annotation in annotations
                if annotation.target in parent_ids
            ]


def _build_annotation_filter(level: TargetLevel) -> str:
    return f"len([each for each in {level.endpoint}]) > 0"


def _get_addresses(summaries: Iterable[TraceSummary], level: TargetLevel) -> list[Address]:
    if level is TargetLevel.TRACE:
        return [Address(trace=summary.trace_id) for summary in summaries]
    return [Address(trace=summary.trace_id, span=span.id) for summary in summaries for span in summary.spans]
