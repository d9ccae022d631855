"""Sends the same traces, described by their spans' attributes, to a real MLflow or Phoenix server."""

import base64
import secrets
import time

import httpx
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.helpers.otlp import make_request, make_span
from tests.helpers.phoenix_driver import PhoenixDriver


def make_chat_trace(number, root_attributes, child_attributes=(), **child_fields):
    """Return a root span and its child, which start `number` minutes after the first trace."""
    trace_id, root_id, child_id = (
        base64.urlsafe_b64encode(secrets.token_bytes(size)).decode() for size in (16, 8, 8)
    )
    return [
        make_span(number, 1, attributes=root_attributes, traceId=trace_id, spanId=root_id),
        make_span(number, 2, attributes=dict(child_attributes), traceId=trace_id, spanId=child_id)
        | {"parentSpanId": root_id, **child_fields},
    ]


def get_trace_id(spans):
    return base64.urlsafe_b64decode(spans[0]["traceId"]).hex()


def send_traces(service, traces):
    """Send `traces` by OTLP, and wait until the server has stored them."""
    is_phoenix = isinstance(service, PhoenixDriver)
    spans = [span for trace in traces for span in trace]
    scope = (
        {"x-project-name": service.target["project"]}
        if is_phoenix
        else {"x-mlflow-experiment-id": service.id}
    )
    response = httpx.post(
        f"{service.client.url if is_phoenix else service.url}/v1/traces",
        content=ParseDict(make_request(*spans), ExportTraceServiceRequest()).SerializeToString(),
        headers={"content-type": "application/x-protobuf", **scope},
        trust_env=False,
        timeout=120,
    )
    assert response.is_success, response.text
    last_span_id = base64.urlsafe_b64decode(spans[-1]["spanId"]).hex()
    deadline = time.monotonic() + 120
    while (
        is_phoenix
        and not service.client.send_request("GET", f"{service.path}/spans", span_id=last_span_id)["data"]
    ):
        assert time.monotonic() < deadline
        time.sleep(0.05)
