"""Drivers that add and expire the turns of sessions, and access whole-session records, bypassing fbr."""

import json
import secrets
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import yaml

from tests.helpers.phoenix_driver import NEGATIVE_RESULT, make_span
from tests.helpers.service_drivers import read_format_fixture, to_string_map

MLFLOW_SESSION_KEY = "mlflow.trace.session"
SAMPLE_TRACE, SAMPLE_SESSION = "4bf92f3577b34da6a3ce929d0e0e4736", "shop/größe 1"  # in `data/formats/3`
_START_TIME = datetime(2026, 1, 31, 12, tzinfo=UTC)


class SessionRecord(NamedTuple):
    session: str
    comment: str
    metadata: dict


class _SessionDriver:
    """Turn `number` starts that many minutes after a fixed time, asks `q<number>` and answers `a<number>`."""

    def __init__(self, service, fbr):
        self._service, self._fbr = service, fbr
        self._sessions_by_trace = {}

    def add_turn(self, session, number, *, trace=None):
        trace = trace or secrets.token_hex(16)
        self._sessions_by_trace[trace] = session
        start = _START_TIME + timedelta(minutes=number)
        attributes = {"session.id": session, "input.value": f"q{number}", "output.value": f"a{number}"}
        self._add_trace(trace, start, attributes)
        return trace

    def add_session(self, id_format="chat-{}"):
        """Add a session of two turns. Return its ID, which is unique on the server, and its trace IDs."""
        session = id_format.format(secrets.randbelow(10**12))
        return session, [self.add_turn(session, number) for number in (1, 2)]

    def expire_session(self, session):
        for trace in self._list_traces(session):
            self.expire_turn(trace)

    def expire_turn(self, trace):
        del self._sessions_by_trace[trace]
        self._delete_trace(trace)

    def get_comments(self):
        return sorted(record.comment for record in self.get_records().values())

    def _list_traces(self, session):
        return [trace for trace, id in self._sessions_by_trace.items() if id == session]


class LocalSessionDriver(_SessionDriver):
    def __init__(self, service, fbr):
        super().__init__(service, fbr)
        self._rows = {}
        self._write_rows()
        service.target["traces"] = "traces.jsonl"
        fbr.update_target(traces="traces.jsonl")
        with closing(sqlite3.connect(service.target["database"])) as database:
            database.executescript(read_format_fixture("local.sql").partition("INSERT")[0])

    def get_records(self):
        rows = self._service.execute_sql("SELECT * FROM feedback WHERE session != '' AND trace || event = ''")
        return {
            row["id"]: SessionRecord(row["session"], row["comment"], json.loads(row["metadata"]))
            for row in rows
        }

    def add_record(self, session, comment, metadata=None):
        id, timestamp = secrets.token_hex(8), datetime.now(UTC).isoformat()
        self._service.execute_sql(
            "INSERT INTO feedback (id, session, sentiment, comment, metadata, created, updated) "
            "VALUES (?, ?, 'negative', ?, ?, ?, ?)",
            *(id, session, comment, json.dumps(metadata or {}), timestamp, timestamp),
        )
        return id

    def edit_comment(self, id, comment):
        self._service.edit_comment(id, comment)

    def expire_session(self, session):
        super().expire_session(session)
        self._service.execute_sql("DELETE FROM feedback WHERE session = ?", session)

    def _add_trace(self, trace, start, attributes):
        fields = dict(zip(("session", "input", "output"), attributes.values(), strict=True))
        self._rows[trace] = {"trace": trace, "time": start.isoformat()} | fields
        self._write_rows()

    def _delete_trace(self, trace):
        del self._rows[trace]
        self._write_rows()

    def _write_rows(self):
        self._fbr.write_file("traces.jsonl", "".join(f"{json.dumps(row)}\n" for row in self._rows.values()))


class MLflowSessionDriver(_SessionDriver):
    """Uses MLflow's own client, and stores session feedback as its `evaluate` and its UI do."""

    def __init__(self, service, fbr):
        import mlflow  # only the contract environment has it

        super().__init__(service, fbr)
        self._mlflow = mlflow

    def get_assessments(self):
        traces = (self._mlflow.get_trace(f"tr-{trace}") for trace in self._sessions_by_trace)
        return {item.assessment_id: item for trace in traces for item in trace.info.assessments}

    def get_records(self):
        return {
            id: SessionRecord(item.metadata[MLFLOW_SESSION_KEY], item.rationale or "", item.metadata)
            for id, item in self.get_assessments().items()
            if (item.metadata or {}).get(MLFLOW_SESSION_KEY)
        }

    def add_record(self, session, comment, metadata=None, *, trace=None):
        return self._mlflow.log_feedback(
            trace_id=f"tr-{trace or self._list_traces(session)[0]}",
            name="user_feedback",
            value=False,
            rationale=comment,
            source=self._mlflow.entities.AssessmentSource("HUMAN", "qa-9"),
            metadata=to_string_map(metadata) | {MLFLOW_SESSION_KEY: session},
        ).assessment_id

    def edit_comment(self, id, comment):
        current = self.get_assessments()[id]
        updated = self._mlflow.entities.Feedback(name=current.name, value=current.value, rationale=comment)
        self._mlflow.update_assessment(current.trace_id, id, updated)

    def _add_trace(self, trace, start, attributes):
        nanoseconds = int(start.timestamp()) * 10**9
        span = {"traceId": trace, "spanId": secrets.token_hex(8), "name": "request", "status": {"code": 1}}
        span |= {"startTimeUnixNano": nanoseconds, "endTimeUnixNano": nanoseconds + 10**9}
        span["attributes"] = [
            {"key": key, "value": {"stringValue": text}}
            for key, text in (attributes | {"openinference.span.kind": "CHAIN"}).items()
        ]
        self._service.post_spans([span])

    def _delete_trace(self, trace):
        experiment_id = self._service.experiment.experiment_id
        self._mlflow.MlflowClient().delete_traces(experiment_id, trace_ids=[f"tr-{trace}"])


class PhoenixSessionDriver(_SessionDriver):
    def get_annotations(self):
        sessions = list(set(self._sessions_by_trace.values()))
        path = f"{self._service.path}/session_annotations"
        rows = self._service.client.send_request("GET", path, session_ids=sessions, limit=1000)["data"]
        return {row["id"]: row for row in rows}

    def get_records(self):
        return {
            id: SessionRecord(row["session_id"], row["result"]["explanation"] or "", row["metadata"])
            for id, row in self.get_annotations().items()
        }

    def add_record(self, session, comment, metadata=None):
        row = {"session_id": session, "name": "user_feedback", "annotator_kind": "HUMAN"}
        row |= {"result": NEGATIVE_RESULT | {"explanation": comment}, "metadata": metadata or {}}
        return self._post_row(self._service.other_client, row | {"identifier": secrets.token_hex(4)})

    def edit_comment(self, id, comment):
        row = self.get_annotations()[id]
        self._post_row(self._service.client, row | {"result": row["result"] | {"explanation": comment}})

    def expire_session(self, session):
        for trace in self._list_traces(session):
            del self._sessions_by_trace[trace]
        self._service.client.send_request("POST", "/v1/sessions/delete", {"session_identifiers": [session]})

    def _post_row(self, client, row):
        return client.send_request("POST", "/v1/session_annotations", {"data": [row]}, sync=True)["data"][0][
            "id"
        ]

    def _add_trace(self, trace, start, attributes):
        self._service.add_spans([make_span(trace, secrets.token_hex(8), start=start, attributes=attributes)])

    def _delete_trace(self, trace):
        self._service.client.send_request("DELETE", f"/v1/traces/{trace}")


def load_version_3_files(fbr, *, trace, session=SAMPLE_SESSION):
    """Give `fbr` the settings and the entries of the format samples, but keep its target."""
    fbr.update_config(
        **yaml.safe_load(read_format_fixture("fbr.yaml", 3)) | {"targets": fbr.config["targets"]}
    )
    entries = read_format_fixture("feedback/a.yaml", 3)
    fbr.write_file("feedback/a.yaml", entries.replace(SAMPLE_TRACE, trace).replace(SAMPLE_SESSION, session))


def create_session_driver(service, fbr):
    classes = {"local": LocalSessionDriver, "mlflow": MLflowSessionDriver, "phoenix": PhoenixSessionDriver}
    return classes[service.target["backend"]](service, fbr)
