"""Drivers that read and modify a real MLflow server, through its SDK or its REST API."""

import json
import time
import uuid

import httpx
import mlflow
from mlflow.entities import AssessmentSource, Expectation, Feedback

from tests.helpers.service_drivers import HttpServiceDriver, StoredRecord, to_string_map

END_USER = AssessmentSource("HUMAN", "end.user@example.com")
TRACES_PATH = "/api/3.0/mlflow/traces"
ROOT_SPAN, AGENT_SPAN = "00f067aa0ba902b7", "53995c3f42cd8ad8"


def create_trace():
    """Record a trace with an agent span under its root, and return the trace ID and that span's ID."""
    with mlflow.start_span("request"), mlflow.start_span("Support", span_type="AGENT") as agent:
        agent.set_inputs({"question": "What is my total?"})
        agent.set_outputs("It is 40 euros.")
    return agent.trace_id, agent.span_id


class MLflowSdkDriver(HttpServiceDriver):
    def __init__(self, proxy, url):
        super().__init__(proxy)
        mlflow.set_tracking_uri(url)
        self.experiment = mlflow.set_experiment(f"review-{uuid.uuid4()}")
        self.target = {"backend": "mlflow", "experiment": self.experiment.name}
        self.env = {"MLFLOW_TRACKING_URI": proxy.origin}
        self._url = url
        self._addresses = {}

    def post_spans(self, spans):
        """Post `spans` as OTLP JSON, in which, unlike in the SDK, the caller chooses the trace IDs."""
        body = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
        headers = {"x-mlflow-experiment-id": self.experiment.experiment_id}
        response = httpx.post(
            f"{self._url}/v1/traces", json=body, headers=headers, trust_env=False, timeout=60
        )
        assert response.is_success, response.text

    def create_traces(self, numbers):
        for number in numbers:
            self._addresses[number] = dict(zip(("trace", "span"), create_trace(), strict=True))
        mlflow.flush_trace_async_logging()

    def make_address(self, number):
        if number not in self._addresses:
            self.create_traces([number])
        return self._addresses[number]

    def get_assessments(self):
        return {
            assessment.assessment_id: (number, assessment)
            for number, address in self._addresses.items()
            for assessment in mlflow.get_trace(address["trace"]).info.assessments
        }

    def get_records(self):
        return {
            id: StoredRecord(
                number,
                "positive" if assessment.value is True else "negative",
                assessment.rationale or "",
                json.loads((assessment.metadata or {}).get("_fbr.categories") or "[]"),
                json.loads((assessment.metadata or {}).get("_fbr") or "{}").get("owner"),
                json.dumps(assessment.to_dictionary(), sort_keys=True),
            )
            for id, (number, assessment) in self.get_assessments().items()
        }

    def add_unmanaged_record(self, number, comment="", metadata=None, **fields):
        trace, span = self.make_address(number).values()
        fields = {"name": "user_feedback", "value": False, "source": END_USER, "span_id": span} | fields
        return mlflow.log_feedback(
            trace_id=trace, rationale=comment, metadata=to_string_map(metadata), **fields
        ).assessment_id

    def edit_comment(self, id, comment, metadata=None):
        _, current = self.get_assessments()[id]
        assessment_class = Expectation if current.expectation else Feedback
        updated = assessment_class(
            name=current.name, value=current.value, rationale=comment, metadata=metadata
        )
        mlflow.update_assessment(current.trace_id, id, updated)

    def erase_marker(self, id):
        self.edit_comment(id, None, {"_fbr": ""})


class MLflowRestDriver(HttpServiceDriver):
    """A new experiment, accessed by REST only: works with any server version, and adds traces in bulk."""

    def __init__(self, proxy, url):
        super().__init__(proxy)
        self.url = url
        name = f"review-{uuid.uuid4()}"
        self.id = self.send_request("POST", "/api/2.0/mlflow/experiments/create", {"name": name})[
            "experiment_id"
        ]
        self.target = {"backend": "mlflow", "experiment": name}
        self.env = {"MLFLOW_TRACKING_URI": proxy.origin}

    def send_request(self, method, path, body=None, **options):
        response = httpx.request(
            method, self.url + path, json=body, trust_env=False, verify=False, timeout=60, **options
        )
        assert response.is_success, response.text
        return response.json() if "json" in response.headers.get("content-type", "") else None

    def add_traces(self, count):
        """Add `count` traces, each with a root span and an agent span in the database. Return their IDs."""
        ids = [uuid.uuid4().hex for _ in range(count)]
        times = {"startTimeUnixNano": time.time_ns(), "endTimeUnixNano": time.time_ns()}
        root = {"spanId": ROOT_SPAN, "name": "request"}
        agent = {"spanId": AGENT_SPAN, "parentSpanId": ROOT_SPAN, "name": "Support"}
        agent["attributes"] = [{"key": "mlflow.spanType", "value": {"stringValue": "AGENT"}}]
        spans = [span | times | {"traceId": id} for id in ids for span in (root, agent)]
        body = {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}
        self.send_request("POST", "/v1/traces", body, headers={"x-mlflow-experiment-id": self.id})
        return [f"tr-{id}" for id in ids]

    def add_trace_summary(self, id=None, **metadata):
        """Add a trace without spans, and return its ID."""
        summary = {
            "trace_id": id or f"tr-{uuid.uuid4().hex}",
            "trace_location": {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": self.id}},
            "request_time": "2026-01-31T12:00:00Z",
            "execution_duration": "1s",
            "state": "OK",
            "trace_metadata": metadata,
        }
        self.send_request("POST", TRACES_PATH, {"trace": {"trace_info": summary}})
        return summary["trace_id"]

    def add_run(self, **metadata):
        """Add a trace whose artifact is an empty list of spans, so that it can be exported. Return its ID."""
        id = self.add_trace_summary(**metadata)
        path = f"/api/2.0/mlflow-artifacts/artifacts/{self.id}/traces/{id}/artifacts/traces.json"
        self.send_request("PUT", path, {"spans": []})
        return id

    def add_assessment(self, trace, name, value=None, *, by="ana", source_type="HUMAN", **fields):
        """Add an unmanaged assessment, and return its ID."""
        source = {"source_type": source_type, "source_id": by}
        value_fields = {} if "expectation" in fields else {"feedback": {"value": value}}
        return self.post_assessment(
            {"trace_id": trace, "assessment_name": name, "source": source} | value_fields | fields
        )

    def override_assessment(self, assessment, value, **fields):
        """Post and return a copy of `assessment` with a new `value` and source, as MLflow's UI does."""
        value_field = "expectation" if "expectation" in assessment else "feedback"
        copy = {
            name: assessment[name]
            for name in assessment.keys() - {"assessment_id", "create_time", "last_update_time"}
        }
        copy |= {
            "source": {"source_type": "HUMAN", "source_id": "lead"},
            "overrides": assessment["assessment_id"],
        }
        id = self.post_assessment(copy | {value_field: {"value": value}, "valid": True} | fields)
        return self.get_assessments(assessment["trace_id"])[id]

    def post_assessment(self, assessment):
        path = f"{TRACES_PATH}/{assessment['trace_id']}/assessments"
        return self.send_request("POST", path, {"assessment": assessment})["assessment"]["assessment_id"]

    def patch_assessment(self, assessment, mask, **fields):
        self.send_request(
            "PATCH", _get_assessment_path(assessment), {"assessment": fields, "update_mask": mask}
        )

    def delete_assessment(self, assessment):
        self.send_request("DELETE", _get_assessment_path(assessment))

    def get_assessments(self, trace):
        summary = self.send_request("GET", f"{TRACES_PATH}/{trace}")["trace"]["trace_info"]
        return {row["assessment_id"]: row for row in summary.get("assessments", ())}

    def get_single_assessment(self, trace):
        (row,) = self.get_assessments(trace).values()
        return row


def _get_assessment_path(assessment):
    return f"{TRACES_PATH}/{assessment['trace_id']}/assessments/{assessment['assessment_id']}"


def make_verdict(trace, **fields):
    """Return an entry for `trace` that has no sentiment unless `fields` specifies one."""
    return {"trace": trace, "sentiment": None} | fields


def list_records_by_id(fbr, *options):
    """Return the records of `list --all`, keyed by ID."""
    return {record["id"]: record for record in fbr("list", "--all", "--format", "json", *options).json}
