"""Lists an experiment's traces as runs. A run's agent version is a tag value or the name of its model."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import batched, chain, groupby, islice

from reconciler.backends.mlflow.client import REQUIRED_PERMISSION, Client, get_rows
from reconciler.backends.mlflow.records import parse_records
from reconciler.backends.mlflow.summaries import SESSION_KEY, SummaryReader, is_quotable
from reconciler.backends.search_fragments import list_search_fragments
from reconciler.model.addresses import Address, normalize_trace_id
from reconciler.model.errors import ServiceError
from reconciler.model.runs import VERSION_TAGS, Run, RunQuery, RunStatus, get_version_from_tags
from reconciler.model.times import parse_time, parse_time_sort_key
from reconciler.transport.client import quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row

_MODEL_ID_KEY = "mlflow.modelId"  # a key of a trace's metadata
_MODELS_PATH = "/api/2.0/mlflow/logged-models"
_SESSION_FIELD = f"metadata.`{SESSION_KEY}`"
_SPANS_LOCATION_FIELD = "tags.`mlflow.trace.spansLocation`"
_SESSION_BATCH_SIZE = 100
_STATUSES = {"ERROR": RunStatus.ERROR, "IN_PROGRESS": RunStatus.RUNNING}


class RunReader:
    """Reads the runs of one experiment, and caches model names."""

    def __init__(self, client: Client, summaries: SummaryReader) -> None:
        self._client = client
        self._summaries = summaries
        self._model_names: dict[str, str] = {}

    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        """Yield the runs for `query`, newest first.

        Filters have no `OR`, so each field that can contain the version requires a separate search, and
        so does each kind of trace that can match a text.
        """
        conditions = list(_build_conditions(query))
        if query.session:
            conditions.append(self._summaries.build_session_condition(query.session))
        filters = [[*conditions, *version] for version in self._build_version_conditions(query.agent_version)]
        text_conditions = _build_text_conditions(query.search_texts)
        narrow_filters = [[*base, text] for base in filters for text in text_conditions]
        summaries = self._try_search(narrow_filters) if narrow_filters and self._can_search_text else None
        yield from map(self.parse_run, summaries or self._search_summaries(filters, query.page_size_hint))

    def list_session_runs(self, session_ids: Sequence[str]) -> Iterator[Run]:
        """Yield the runs of exactly `session_ids`. Each batch of sessions is newest first."""
        for batch in batched(dict.fromkeys(session_ids), _SESSION_BATCH_SIZE, strict=False):
            plain_ids = list(filter(is_quotable, batch))
            other_conditions = dict.fromkeys(
                self._summaries.build_session_condition(id) for id in batch if not is_quotable(id)
            )
            other_filters = [[condition] for condition in other_conditions]
            summaries = None
            if len(plain_ids) > 1:
                pattern = "|".join(re.sub(r"[.+]", r"[\g<0>]", id) for id in plain_ids)
                summaries = self._try_search([[f"{_SESSION_FIELD} RLIKE '^({pattern})$'"], *other_filters])
            filters = [*([f"{_SESSION_FIELD} = '{id}'"] for id in plain_ids), *other_filters]
            for summary in summaries or self._search_summaries(filters, None):
                with validate_response_shape("a trace"):
                    session = (summary.get("trace_metadata") or {}).get(SESSION_KEY)
                if session in batch:
                    yield self.parse_run(summary)

    def parse_run(self, summary: Row) -> Run:
        with validate_response_shape("a trace"):
            metadata, tags = summary.get("trace_metadata") or {}, summary.get("tags") or {}
            return Run(
                address=Address(trace=normalize_trace_id(summary["trace_id"])),
                time=parse_time(summary.get("request_time")),
                status=_STATUSES.get(summary.get("state", ""), RunStatus.OK),
                agent_version=get_version_from_tags(tags)
                or self._get_model_name(metadata.get(_MODEL_ID_KEY)),
                tags={key: value for key, value in tags.items() if not _is_internal_tag(key)},
                session=metadata.get(SESSION_KEY),
                records=list(parse_records(summary.get("assessments") or ())),
            )

    @cached_property
    def _can_search_text(self) -> bool:
        """Return False on SQLite, where `trace.text` scans all spans once for each trace, and times out.

        No endpoint names the database, but only the others know POSIX character classes.
        """
        return any(
            self._try_search([["attributes.request_id RLIKE '[0[:alnum:]]'"]], first_page_size=1) or ()
        )

    def _search_summaries(
        self, filters: Sequence[Sequence[str]], first_page_size: int | None
    ) -> Iterator[Row]:
        """Yield the summaries that meet all conditions of any of `filters`, newest first."""
        searches = [
            self._summaries.iterate_summaries(" AND ".join(conditions), first_page_size=first_page_size)
            for conditions in filters
        ]
        merged = heapq.merge(*searches, key=_get_request_time, reverse=True)
        groups = groupby(merged, key=_get_request_time) if len(searches) > 1 else [(None, merged)]
        for _, summaries in groups:
            yield from _deduplicate_summaries(summaries)

    def _try_search(
        self, filters: Sequence[Sequence[str]], *, first_page_size: int | None = None
    ) -> Iterator[Row] | None:
        """Start a search. Return None if the server rejects one of `filters`, as older versions do."""
        summaries = self._search_summaries(filters, first_page_size)
        try:
            return chain(list(islice(summaries, 1)), summaries)
        except ServiceError as error:
            if error.status != 400:
                raise
            return None

    def _build_version_conditions(self, version: str | None) -> list[list[str]]:
        if version is None or not is_quotable(version):
            return [[]]
        body = {"experiment_ids": [self._client.experiment_id], "filter": f"name = '{version}'"}
        try:
            response = self._client.http.read_json(
                f"{_MODELS_PATH}/search", method="POST", json=body, required_permission=REQUIRED_PERMISSION
            )
        except ServiceError:
            return [[]]
        if response.get("next_page_token"):
            return [[]]
        with validate_response_shape("a list of models"):
            model_names = {row["info"]["model_id"]: version for row in get_rows(response, "models")}
        self._model_names |= model_names
        model_ids = [*model_names, version] if version.startswith("m-") else model_names
        return [
            *([f"tags.`{tag}` = '{version}'"] for tag in VERSION_TAGS),
            *([f"metadata.`{_MODEL_ID_KEY}` = '{model_id}'"] for model_id in model_ids),
        ]

    def _get_model_name(self, model_id: str | None) -> str | None:
        """Return the model's name, or `model_id` if the model is deleted or access to it is denied."""
        if model_id and model_id not in self._model_names:
            name = model_id
            try:
                response = self._client.http.read_json(
                    f"{_MODELS_PATH}/{quote_path_segment(model_id)}", required_permission=REQUIRED_PERMISSION
                )
                with validate_response_shape("a model"):
                    name = response["model"]["info"]["name"]
            except ServiceError as error:
                if error.status not in (403, 404):
                    raise
            self._model_names[model_id] = name
        return self._model_names[model_id] if model_id else None


def _build_conditions(query: RunQuery) -> Iterator[str]:
    if query.after:
        yield f"attributes.timestamp_ms >= {int(query.after.timestamp() * 1000)}"
    if query.before:
        yield f"attributes.timestamp_ms <= {int(query.before.timestamp() * 1000)}"
    if query.errored:
        yield "attributes.status = 'ERROR'"
    for key, value in query.tags.items():
        if is_quotable(key) and is_quotable(value):
            yield f"tags.`{key}` = '{value}'"


def _build_text_conditions(search_texts: Sequence[str]) -> list[str]:
    """Return alternative conditions, one of which each matching trace meets. There may be none."""
    if not (fragments := list_search_fragments(search_texts)):
        return []
    return [
        f"{_SPANS_LOCATION_FIELD} IS NULL",  # `trace.text` only reads the spans that are in the database.
        f"{_SPANS_LOCATION_FIELD} != 'TRACKING_STORE'",
        "trace.text LIKE '%llm.output_messages.1.%'",  # The text may be in streamed pieces.
        " AND ".join(f"trace.text ILIKE '%{fragment}%'" for fragment in fragments),
    ]


def _get_request_time(summary: Row) -> datetime:
    return parse_time_sort_key(summary.get("request_time"))


def _deduplicate_summaries(summaries: Iterable[Row]) -> Iterator[Row]:
    seen_ids = set()
    for summary in summaries:
        if summary["trace_id"] not in seen_ids:
            seen_ids.add(summary["trace_id"])
            yield summary


def _is_internal_tag(tag: str) -> bool:
    return tag.startswith("mlflow.") and tag != "mlflow.traceName"
