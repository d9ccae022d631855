"""The HTTP client for one experiment on an MLflow server, and the interpretation of its errors."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlencode, urlsplit

from reconciler.backends.mlflow.auth import (
    TRACKING_URI_VARIABLE,
    create_tls_context,
    load_credentials,
    parse_server_url,
)
from reconciler.model.errors import ScopeNotFoundError, ServiceError, ServiceUnavailableError
from reconciler.runtime.context import Runtime
from reconciler.transport.client import HttpClient, quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row

TRACES_PATH = "/api/3.0/mlflow/traces"
REQUIRED_PERMISSION = "permission to read and edit the experiment"
# The HTTP statuses that MLflow returns if its store does not support an operation, or not for one trace.
UNSUPPORTED_STATUSES = (500, 501)

_MIN_VERSION = (3, 3)
_VERSION_PATTERN = re.compile(r"(\d{1,4})\.(\d{1,4})[\w.+]{0,30}")
_INVALID_HOST_MESSAGE = "Invalid Host header"


class Client:
    """The connection to a server, and the experiment that a target specifies."""

    def __init__(self, experiment: str, runtime: Runtime) -> None:
        uri = runtime.get_setting(TRACKING_URI_VARIABLE)
        self.url = parse_server_url(uri)
        self._name_or_id = experiment
        self._workspace = runtime.get_setting("MLFLOW_WORKSPACE")
        headers = {"X-MLFLOW-WORKSPACE": self._workspace} if self._workspace else {}
        self.http = HttpClient(
            self.url,
            load_credentials(uri, runtime),
            runtime,
            headers=headers,
            ssl_context_factory=lambda: create_tls_context(runtime),
        )

    @cached_property
    def experiment_id(self) -> str:
        """Resolve the experiment's ID. It must be validated, because an unknown ID lists as empty."""
        name_or_id = self._name_or_id
        matches = [self._find_experiment("get-by-name", experiment_name=name_or_id)]
        if name_or_id.isdecimal():
            matches.append(self._find_experiment("get", experiment_id=name_or_id))
        with validate_response_shape("an experiment"):
            experiments_by_id = {
                str(experiment["experiment_id"]): experiment for experiment in matches if experiment
            }
        if len(experiments_by_id) > 1:
            raise ServiceError(
                f"`{name_or_id}` is one experiment's name and another's ID: "
                "set `experiment` to the ID of the first or the name of the second"
            )
        for id, experiment in experiments_by_id.items():
            if experiment.get("lifecycle_stage") != "deleted":
                return id
        raise ScopeNotFoundError(f"{self.url} has no experiment `{name_or_id}`")

    def get_trace_url(self, trace_id: str) -> str:
        """Return the URL of the trace in MLflow's web UI."""
        return self._build_page_url("traces", selectedEvaluationId=trace_id)

    def get_session_url(self, session_id: str) -> str:
        return self._build_page_url(f"chat-sessions/{quote_path_segment(session_id)}")

    def query_store(self, path: str, *, params: Row | None = None, body: Row | None = None) -> Any:
        """Read from an endpoint that a store may not support. `UNSUPPORTED_STATUSES` are not retried."""
        method = "GET" if body is None else "POST"
        return self.http.read_json(
            path,
            method=method,
            params=params,
            json=body,
            required_permission=REQUIRED_PERMISSION,
            final_statuses=UNSUPPORTED_STATUSES,
        )

    def explain_error(self, error: ServiceError) -> ServiceError:
        """Return a version error if `error` is caused by an outdated server, and otherwise `error` itself.

        `error` must come from an endpoint that every supported server has.
        """
        if not is_unknown_endpoint(error):
            return error
        with suppress(ServiceError):
            version = _VERSION_PATTERN.fullmatch(self.http.read_text("/version").strip())
            if version and (int(version[1]), int(version[2])) < _MIN_VERSION:
                return ServiceError(
                    f"{self.url} runs MLflow {version[0]}, and fbr needs 3.3 or later: upgrade the server"
                )
        return error

    def _build_page_url(self, path: str, **query: str) -> str:
        if self._workspace:
            query["workspace"] = self._workspace
        url = f"{self.url}/#/experiments/{quote_path_segment(self.experiment_id)}/{path}"
        return f"{url}?{urlencode(query)}" if query else url

    def _find_experiment(self, endpoint: str, **params: str) -> Row | None:
        path = f"/api/2.0/mlflow/experiments/{endpoint}"
        try:
            response = self.http.find_json(path, params=params, required_permission=REQUIRED_PERMISSION)
        except ServiceError as error:
            if error.status != 403:
                raise
            if _INVALID_HOST_MESSAGE in str(error):
                raise ServiceError(
                    f"the server rejects the host name {urlsplit(self.url).netloc} (403, "
                    f"{_INVALID_HOST_MESSAGE}): add that name to its --allowed-hosts, or use an allowed one"
                ) from None
            raise ScopeNotFoundError(str(error)) from None
        with validate_response_shape("an experiment"):
            return response["experiment"] if response else None


def is_unknown_endpoint(error: ServiceError) -> bool:
    """Return True for HTTP 405, or for an HTML 404 response, whose `error.status` is None."""
    return not isinstance(error, ServiceUnavailableError) and error.status in (None, 405)


def get_rows(response: Row, key: str) -> list[Row]:
    """Return `response[key]`. MLflow omits empty lists, so an otherwise empty response may lack `key`."""
    rows: list[Row] = response[key] if response.keys() - {"next_page_token"} else []
    return rows
