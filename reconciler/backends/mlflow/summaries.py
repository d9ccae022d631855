"""Fetches trace summaries. A summary confirms that its trace exists, and contains all of its assessments."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from reconciler.backends.mlflow import keys
from reconciler.backends.mlflow.client import (
    REQUIRED_PERMISSION,
    TRACES_PATH,
    UNSUPPORTED_STATUSES,
    Client,
    get_rows,
    is_unknown_endpoint,
)
from reconciler.model.addresses import is_guid, normalize_guid, normalize_trace_id
from reconciler.model.errors import ServiceError
from reconciler.model.runs import parse_session_levels
from reconciler.transport.client import quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row, iterate_token_pages, paginate_by_token

MAX_PAGE_SIZE = 500  # the server's limit for a search
SESSION_KEY = keys.SESSION
SUMMARY_BATCH_SIZE = 200  # trace IDs in one request

_SESSION_FIELD = f"metadata.`{SESSION_KEY}`"

SummaryCallback = Callable[[Row], None]

# MLflow's filters have no escape syntax, so strings with other characters are never used in a filter.
_QUOTABLE_TEXT = re.compile(r"[\w .:/@+=-]+")
is_quotable = _QUOTABLE_TEXT.fullmatch
_find_quotable_fragments = _QUOTABLE_TEXT.findall


class SummaryReader:
    """Reads the trace summaries of one experiment, and caches the server's format of each trace ID."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._http = client.http
        self._server_ids: dict[str, str] = {}
        self._has_batch_endpoint = True  # since 3.11

    def guess_server_id(self, trace_id: str) -> str:
        """Return the cached server ID of `trace_id`, or else the ID in the server's most common format."""
        return self._get_candidate_ids(trace_id)[0]

    def resolve_server_id(self, trace_id: str) -> str:
        """Return the server ID of `trace_id`, fetching it if it is not cached."""
        if trace_id not in self._server_ids:
            self.fetch_in_experiment([trace_id])
        return self.guess_server_id(trace_id)

    def build_session_condition(self, session: str, *, is_exact: bool = False) -> str:
        """Return a filter for a superset of the traces in `session`.

        Unless `is_exact`, a plain `session` may also be the outer level of a hierarchical ID.
        """
        if is_exact and is_quotable(session):
            return f"{_SESSION_FIELD} = '{session}'"
        if not self._supports_like:
            return f"{_SESSION_FIELD} != ''"
        fragments = _find_quotable_fragments("%".join(parse_session_levels(session)))
        return f"{_SESSION_FIELD} LIKE '{'%'.join(['', *fragments, ''])}'"

    def search_summaries(self, condition: str | None, on_summary: SummaryCallback) -> bool:
        """Call `on_summary` for each summary that matches `condition`, or for all if it is None.

        Return False if some may have been skipped.
        """

        def fetch_page(token: str) -> tuple[list[Row], str]:
            return self._fetch_page(condition, order="ASC", page_size=MAX_PAGE_SIZE, token=token)

        def process_summary(summary: Row) -> None:
            if summary.get("assessments"):  # there may be millions of traces without assessments
                self.cache_server_id(summary)
            on_summary(summary)

        with validate_response_shape("a list of traces"):
            return paginate_by_token(fetch_page, "trace_id", process_summary)

    def iterate_summaries(self, condition: str, *, first_page_size: int | None) -> Iterator[Row]:
        def fetch_page(token: str) -> tuple[list[Row], str]:
            page_size = MAX_PAGE_SIZE if token else min(first_page_size or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
            return self._fetch_page(condition, order="DESC", page_size=page_size, token=token)

        with validate_response_shape("a list of traces"):
            for page in iterate_token_pages(fetch_page, "trace_id"):
                for summary in page:
                    self.cache_server_id(summary)
                    yield summary

    def fetch_in_experiment(self, trace_ids: Sequence[str]) -> dict[str, Row]:
        """Fetch the summaries of those of one batch of `trace_ids` that are in the experiment."""
        summaries: list[Row] = []
        server_ids = [id for trace_id in trace_ids for id in self._get_candidate_ids(trace_id)]
        if quoted_ids := ", ".join(f"'{id}'" for id in server_ids if is_quotable(id)):
            self.search_summaries(f"request_id IN ({quoted_ids})", summaries.append)
        unquotable_summaries = (self.fetch_summary(id) for id in server_ids if not is_quotable(id))
        summaries += [
            summary for summary in unquotable_summaries if summary and self.is_in_experiment(summary)
        ]
        return {self.cache_server_id(summary): summary for summary in summaries}

    def get_summaries(self, trace_ids: Sequence[str]) -> dict[str, Row] | None:
        """Fetch the summaries of one batch of `trace_ids` from any experiment. Return None on failure."""
        if not self._has_batch_endpoint:
            return None
        body = {"trace_ids": [id for trace_id in trace_ids for id in self._get_candidate_ids(trace_id)]}
        try:
            response = self._client.query_store(f"{TRACES_PATH}/batchGetInfos", body=body)
            with validate_response_shape("a list of traces"):
                return {
                    self.cache_server_id(summary): summary for summary in get_rows(response, "trace_infos")
                }
        except ServiceError as error:
            self._has_batch_endpoint = not is_unknown_endpoint(error)
            return None

    def find_summary(self, trace_id: str) -> Row | None:
        """Fetch the summary of `trace_id` from any experiment, trying only the ID formats of MLflow."""
        for server_id in self._get_candidate_ids(trace_id)[:2]:
            if summary := self.fetch_summary(server_id):
                self.cache_server_id(summary)
                return summary
        return None

    def fetch_summary(self, server_id: str) -> Row | None:
        """Fetch the summary of the trace whose ID is exactly `server_id`."""
        try:
            response = self._http.find_json(
                f"{TRACES_PATH}/{quote_path_segment(server_id)}",
                required_permission=REQUIRED_PERMISSION,
                final_statuses=UNSUPPORTED_STATUSES,
            )
        except ServiceError as error:
            raise self._client.explain_error(error) from None
        with validate_response_shape("a trace"):
            return None if response is None else response["trace"]["trace_info"]

    def is_in_experiment(self, summary: Row) -> bool:
        with validate_response_shape("a trace"):
            experiment = summary["trace_location"]["mlflow_experiment"]["experiment_id"]
        return str(experiment) == self._client.experiment_id

    @cached_property
    def _supports_like(self) -> bool:
        """Return False if the server rejects `LIKE` on metadata, as 3.3 does."""
        try:
            with validate_response_shape("a list of traces"):
                self._fetch_page(f"{_SESSION_FIELD} LIKE '-'", order="DESC", page_size=1, token="")
        except ServiceError as error:
            if error.status != 400:
                raise
            return False
        return True

    def _fetch_page(
        self, condition: str | None, *, order: str, page_size: int, token: str
    ) -> tuple[list[Row], str]:
        experiment = {"experiment_id": self._client.experiment_id}
        body = {
            "locations": [{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": experiment}],
            "max_results": page_size,
            "order_by": [f"timestamp_ms {order}"],
        }
        body |= {name: text for name, text in {"filter": condition, "page_token": token}.items() if text}
        try:
            page = self._http.read_json(
                f"{TRACES_PATH}/search", method="POST", json=body, required_permission=REQUIRED_PERMISSION
            )
        except ServiceError as error:
            raise self._client.explain_error(error) from None
        return get_rows(page, "traces"), page.get("next_page_token") or ""

    def _get_candidate_ids(self, trace_id: str) -> list[str]:
        """Return the possible server IDs of `trace_id`, most likely first.

        The server matches IDs exactly. Older clients omit `tr-`, and other clients use their own formats.
        """
        if trace_id in self._server_ids:
            return [self._server_ids[trace_id]]
        alternate_ids = [normalize_guid(trace_id), trace_id.upper()] if is_guid(trace_id) else []
        return list(dict.fromkeys([f"tr-{trace_id}", trace_id, *alternate_ids]))

    def cache_server_id(self, summary: Row) -> str:
        """Cache the server ID of `summary`, and return the normalized trace ID."""
        with validate_response_shape("a trace"):
            normalized_id = normalize_trace_id(summary["trace_id"])
        self._server_ids[normalized_id] = summary["trace_id"]
        return normalized_id


def get_summary_session(summary: Row) -> str | None:
    with validate_response_shape("a trace"):
        return (summary.get("trace_metadata") or {}).get(SESSION_KEY) or None


def split_into_batches(items: Sequence[str], batch_size: int) -> list[Sequence[str]]:
    return [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
