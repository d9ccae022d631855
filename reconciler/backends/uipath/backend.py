"""Translates records, categories, spans, jobs and folders to and from UiPath's REST API."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from reconciler.backends.base import Backend, BackendContext, RecordCallback, RecordQuery, WriteGuard
from reconciler.backends.uipath import STATUSES
from reconciler.backends.uipath.auth import load_credentials
from reconciler.model.addresses import Address, is_guid, normalize_guid, normalize_span_id, normalize_trace_id
from reconciler.model.agents import Agent
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.errors import IndeterminateWriteError, InvalidWriteResponseError, ServiceError
from reconciler.model.metadata import pack_json_metadata, unpack_json_metadata
from reconciler.model.records import Category, DesiredRecord, Record
from reconciler.model.times import parse_time
from reconciler.transport.client import HttpClient, quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row, paginate_by_offset
lazy from reconciler.backends.uipath.folders import resolve_folder_key
lazy from reconciler.backends.uipath.runs import list_job_runs, parse_run
lazy from reconciler.backends.uipath.traces import parse_trace
lazy from reconciler.model.runs import Run, RunQuery, RunStatus
lazy from reconciler.model.traces import Trace

_PAGE_SIZE = 100
_STATUS_NAMES: dict[Any, str] = dict(enumerate(STATUSES))
_FEEDBACK_PATH = "/api/Feedback"
_CATEGORIES_PATH = "/api/Feedback/category"
_SPANS_PATH = "/api/Traces/v2/spans/otel"


class UiPathBackend(Backend):
    """The feedback in one Orchestrator folder."""

    def __init__(self, context: BackendContext) -> None:
        super().__init__(context)
        self.url, credential, service_url = load_credentials(self.runtime)
        self._http = HttpClient(service_url or f"{self.url}/llmopstenant_", credential, self.runtime)
        self._jobs_url = f"{self.url}/orchestrator_/odata/Jobs"
        self._categories: dict[str, Category] = {}

    def close(self) -> None:
        self._http.close()

    @property
    def scope(self) -> str:
        return f"uipath:{self._folder_key}"

    def list_records(self, query: RecordQuery, on_record: RecordCallback) -> bool:
        filters = {
            "folderKey": self._folder_key,
            "traceId": query.parent_id and normalize_guid(query.parent_id),
            "spanId": query.span and normalize_guid(query.span),
            "agentId": query.agent.id,
            "agentVersion": query.agent.version,
            "status": str(STATUSES.index(query.status)) if query.status in STATUSES else None,
        }
        params = {name: value for name, value in filters.items() if value} | {"take": str(_PAGE_SIZE)}

        def fetch_page(skip: int) -> list[Row]:
            rows = self._http.read_json(
                _FEEDBACK_PATH, params=params | {"skip": str(skip)}, **self._get_options("Logs.View")
            )
            return _require_list(rows)

        def process_row(row: Row) -> None:
            record = self._parse_record(row)
            if record.in_scope is not False:
                on_record(record)

        with validate_response_shape("a list of feedback"):
            return paginate_by_offset(
                fetch_page,
                _PAGE_SIZE,
                process_row,
                1 if query.parent_id else self.concurrency,
                expected_row_count=len(query.expected_parent_ids or ()),
            )

    def find_record(self, record_id: str) -> Record | None:
        row = self._http.find_json(_build_record_path(record_id), **self._get_options("Logs.View"))
        with validate_response_shape("a record"):
            return None if row is None else self._parse_record(row)

    def create_record(self, desired: DesiredRecord, guard: WriteGuard) -> Record:
        address = desired.address
        immutable_fields = {
            "traceId": normalize_guid(address.parent_id),
            "spanId": address.full_span_id and normalize_guid(address.full_span_id),
            "agentId": desired.agent.id,
            "agentVersion": desired.agent.version,
        }
        body = {name: value for name, value in immutable_fields.items() if value}
        return self._post_record(_FEEDBACK_PATH, body | self._serialize_content(desired), guard=guard)

    def update_record(self, record: Record, desired: DesiredRecord, guard: WriteGuard) -> Record:
        body = self._serialize_content(desired) | ({"feedbackType": record.feature} if record.feature else {})
        return self._post_record(_build_record_path(record.id), body, guard=guard)

    def delete_record(self, record: Record, guard: WriteGuard) -> None:
        path = _build_record_path(record.id)
        self._http.send_write("DELETE", path, guard=guard, **self._get_options("Logs.Delete"))

    def list_categories(self) -> dict[str, Category]:
        rows: dict[str, Row] = {}
        with validate_response_shape("a list of categories"):
            while True:
                params = {"skip": len(rows), "take": _PAGE_SIZE}
                page = self._http.read_json(
                    _CATEGORIES_PATH, params=params, required_permission="the scope Traces.Api"
                )
                previous_count = len(rows)
                rows.update((row["id"], row) for row in page["categories"] or ())
                if len(rows) == previous_count or len(rows) >= page.get("totalCount", len(rows) + 1):
                    break
            self._categories |= {row["category"]: _parse_category(row) for row in rows.values()}
        return dict(self._categories)

    def create_category(self, name: str) -> None:
        body = {"category": name, "isPositive": True, "isNegative": True}
        row = self._http.send_write(
            "POST", _CATEGORIES_PATH, json=body, required_permission="the scope Traces.Api"
        )
        with validate_response_shape("a category", IndeterminateWriteError):
            self._categories[name] = _parse_category(row)

    def get_trace(
        self, parent_id: str, required_span_ids: Collection[str], *, include_payloads: bool
    ) -> Trace:
        required_permission = "the scope Traces.Api, and Logs.View and Jobs.View on the trace's folder"
        params = {"traceId": parent_id, "pageSize": 1000}
        page = self._http.find_json(_SPANS_PATH, params=params, required_permission=required_permission)
        if not page:
            return Trace()
        with validate_response_shape("a list of spans"):
            rows = list(page["Spans"] or ())
            is_complete = not page.get("Tokens")
            returned_ids = {normalize_span_id(row["Id"]) for row in rows}
            missing_ids = sorted(id for id in required_span_ids if normalize_span_id(id) not in returned_ids)
            if missing_ids and not is_complete:
                params = {"traceId": parent_id}
                rows += self._http.read_json(
                    f"{_SPANS_PATH}/byIds", method="POST", params=params, json=missing_ids
                )
            return parse_trace(
                rows, required_span_ids, include_payloads=include_payloads, complete=is_complete
            )

    def get_job_trace_id(self, job_id: str) -> str | None:
        with validate_response_shape("a job"):
            return normalize_trace_id((self._fetch_job(job_id) or {}).get("TraceId") or "") or None

    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        def list_jobs(options: dict[str, str]) -> Any:
            return self._http.read_json(
                self._jobs_url, params=options, **self._get_options("Jobs.View", "OR.Jobs.Read")
            )

        return iter(()) if query.session else list_job_runs(list_jobs, query)

    def get_runs_by_id(self, parent_ids: Sequence[str]) -> list[Run]:
        return list(filter(None, self.map_concurrently("Looking up traces", self._fetch_run, parent_ids)))

    def get_rejection_reason(self, record: Record | None, desired: DesiredRecord) -> str | None:
        agent_id = None if record else desired.marker.agent.id  # an update does not send it
        if agent_id and not (is_guid(agent_id) and normalize_guid(agent_id) == agent_id.lower()):
            return (
                f"`agent_id` must be the agent's GUID with its dashes, not `{agent_id}`: correct or remove it"
            )
        return None

    def _fetch_run(self, parent_id: str) -> Run | None:
        """Fetch the run of a trace, or return None if the trace does not exist.

        No endpoint finds a job by trace ID, but the spans contain the job key. This avoids the rate-limited
        job listing.
        """
        trace = self.get_trace(parent_id, (), include_payloads=True)
        if not trace.exists:
            return None
        root_span = trace.spans_in_tree_order[0]
        job_ids = [span.job for span in trace.spans_in_tree_order if span.job]
        if job := job_ids and self._fetch_job(job_ids[0]):
            with validate_response_shape("a job"):
                run = parse_run(parent_id, [job])
        else:
            status = RunStatus.OK if root_span.end else RunStatus.RUNNING
            run = Run(
                address=Address(trace=parent_id),
                time=parse_time(root_span.start),
                status=RunStatus.ERROR if root_span.error else status,
            )
        return replace(run, jobs=frozenset(job_ids), agent_version=trace.agent_version, trace=trace)

    def _fetch_job(self, key: str) -> Row | None:
        url = f"{self._jobs_url}/UiPath.Server.Configuration.OData.GetByKey(identifier={key})"
        row: Row | None = self._http.find_json(url, **self._get_options("Jobs.View", "OR.Jobs.Read"))
        return row

    @cached_property
    def _folder_key(self) -> str:
        """Return the folder's key, resolving its path if necessary."""
        folder = self.settings["folder"].strip("/")
        if is_guid(folder):
            return normalize_guid(folder)
        return resolve_folder_key(self._http, f"{self.url}/orchestrator_", folder)

    def _get_options(self, permission: str, scope: str = "Traces.Api") -> dict[str, Any]:
        """Return the `headers` and the permission hint for a request in the folder."""
        required_permission = f"the scope {scope}, and {permission} on the folder {self.settings['folder']}"
        return {
            "headers": {"X-UIPATH-FolderKey": self._folder_key},
            "required_permission": required_permission,
        }

    def _serialize_content(self, desired: DesiredRecord) -> dict[str, Any]:
        content = desired.content
        is_cached = self._categories.keys() >= set(content.categories)
        categories = self._categories if is_cached else self.list_categories()
        if missing_names := [name for name in content.categories if name not in categories]:
            raise ServiceError(f"the category `{missing_names[0]}` does not exist")
        return {
            "isPositive": desired.binary_sentiment == POSITIVE,
            "comment": content.verbatim_comment or None,
            "metadata": pack_json_metadata(desired),
            "categories": [{"id": categories[name].id, "category": name} for name in content.categories],
        }

    def _post_record(self, path: str, body: dict[str, Any], *, guard: WriteGuard) -> Record:
        row = self._http.send_write("POST", path, json=body, guard=guard, **self._get_options("Logs.Create"))
        with validate_response_shape("a record", InvalidWriteResponseError):  # accepted: do not resend it
            return self._parse_record(row)

    def _parse_record(self, row: Row) -> Record:
        unpacked = unpack_json_metadata(row.get("metadata") or "")
        unrepresentable = unpacked.unrepresentable
        categories = row.get("feedbackCategories") or ()
        names = [category["category"] or "" for category in categories]
        if not all(map(str.strip, names)):
            unrepresentable = "one of its categories has no name"
        folder = row.get("folderKey")
        return unpacked.to_record(
            id=row["id"],
            address=Address.from_dict(
                {"trace": normalize_trace_id(row["traceId"]), "span": row.get("spanId")}
            ),
            binary_sentiment=POSITIVE if row["isPositive"] else NEGATIVE,
            comment=row.get("comment"),
            categories=names,
            agent=Agent.from_dict({"agent_id": row.get("agentId"), "agent_version": row.get("agentVersion")}),
            created=row.get("createdAt"),
            updated=row.get("updatedAt"),
            status=_STATUS_NAMES.get(row.get("status")),
            author=row.get("userEmail") or None,
            category_ids=tuple([category["id"] for category in categories if category.get("id")]),
            feature=row.get("feedbackType") or None,
            unrepresentable=unrepresentable,
            in_scope=self._is_own_folder(str(folder)) if folder else None,
        )

    def _is_own_folder(self, key: str) -> bool:
        return key == self._folder_key or normalize_guid(key) == self._folder_key


def _build_record_path(record_id: str) -> str:
    return f"{_FEEDBACK_PATH}/{quote_path_segment(record_id)}"


def _require_list(response: Any) -> list[Row]:
    if not isinstance(response, list):
        raise TypeError(response)
    return response


def _parse_category(row: Row) -> Category:
    flags = {POSITIVE: row.get("isPositive"), NEGATIVE: row.get("isNegative")}
    return Category(row["id"], frozenset(name for name, flag in flags.items() if flag is not False))
