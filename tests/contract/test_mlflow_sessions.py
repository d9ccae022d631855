"""Verdicts on a whole session, which MLflow stores on one of the session's traces."""

import json
import re

import mlflow
import pytest
from mlflow.genai.datasets import create_dataset

from tests.helpers.export_sets import parse_rows
from tests.helpers.mlflow_drivers import MLflowRestDriver, list_records_by_id
from tests.helpers.service_drivers import read_format_fixture
from tests.helpers.session_drivers import (
    MLFLOW_SESSION_KEY,
    SAMPLE_TRACE,
    create_session_driver,
    load_version_3_files,
)


@pytest.fixture
def service(mlflow_service):
    return mlflow_service


@pytest.fixture
def sessions(service, fbr):
    return create_session_driver(service, fbr)


def get_host_traces(sessions):
    return [assessment.trace_id.removeprefix("tr-") for assessment in sessions.get_assessments().values()]


def test_the_record_is_on_the_earliest_trace_and_moves_on_when_that_expires(fbr, sessions):
    second, first = sessions.add_turn("chat", 2), sessions.add_turn("chat", 1)
    fbr.write_entries({"session": "chat"})
    assert "/chat-sessions/chat\n" in fbr.apply_and_verify().stdout
    assert get_host_traces(sessions) == [first]
    assert fbr("traces", "--negative", "--format", "json").json == []

    sessions.expire_turn(first)
    assert fbr.get_planned_actions() == [("create", False)]
    fbr.apply_and_verify()
    assert get_host_traces(sessions) == [second]


def test_the_record_is_still_managed_after_an_earlier_trace_arrives(fbr, sessions):
    host = sessions.add_turn("chat", 2)
    fbr.write_entries({"session": "chat"})
    fbr.commit_changes()
    fbr.apply_and_verify()
    sessions.add_turn("chat", 1)
    fbr.write_entries({"session": "chat", "comment": "New."})
    assert fbr.get_planned_actions("--changed-since", "HEAD") == [("update", False)]
    fbr.apply_and_verify()
    assert get_host_traces(sessions) == [host]


def test_an_outer_level_of_a_hierarchical_id_is_a_session(fbr, sessions):
    first = sessions.add_turn('["trip","ep-1"]', 1)
    sessions.add_turn('["trip","ep-2"]', 2)
    fbr.write_entries({"session": '["trip"]'}, {"session": '["trip","ep-1"]', "comment": "Inner."})
    fbr.apply_and_verify()
    assert get_host_traces(sessions) == [first, first]
    assert len(list_records_by_id(fbr, "--session", "trip")) == 2
    assert [row["comment"] for row in list_records_by_id(fbr, "--session", '["trip","ep-1"]').values()] == [
        "Inner."
    ]
    assert [len(row["session_runs"]) for row in parse_rows(fbr("export").stdout)] == [1, 2]


def test_a_record_that_is_copied_to_another_sessions_trace_is_not_modified(fbr, sessions):
    sessions.add_turn("chat", 1)
    fbr.write_entries({"session": "chat"})
    fbr.apply_and_verify()
    (record,) = sessions.get_records().values()
    sessions.add_record("chat", "A copy.", record.metadata, trace=sessions.add_turn("other", 1))
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert sessions.get_comments() == ["A copy."]


def test_an_override_without_the_sessions_key_is_pulled_as_a_verdict_on_the_session(fbr, sessions):
    trace = sessions.add_turn("chat", 1)
    fbr.write_entries({"session": "chat", "reviewer": "qa-1"})
    fbr.apply_and_verify()
    (id,) = sessions.get_records()
    source = mlflow.entities.AssessmentSource("HUMAN", "qa-2")
    mlflow.override_feedback(trace_id=f"tr-{trace}", assessment_id=id, value=True, source=source)
    fbr("pull")
    fbr.apply_and_verify()
    assert [
        (row["session"], row["standing"]) for row in list_records_by_id(fbr, "--reviewer", "qa-2").values()
    ] == [("chat", "managed")]


@pytest.mark.parametrize("options", [(), ("--changed-since", "HEAD")])
def test_session_feedback_that_0_2_imported_as_a_traces_verdict_remains_one(fbr, sessions, options):
    trace = sessions.add_turn("chat", 1)
    id = sessions.add_record("chat", "From the UI.")
    fbr.write_entries()
    fbr.commit_changes()
    entry = {"trace": trace, "id": id, "name": "user_feedback", "comment": "From the UI."}
    fbr.write_entries(entry | {"metadata": {MLFLOW_SESSION_KEY: "chat"}})
    assert fbr.get_planned_actions(*options) == [("update", False)]
    fbr.apply_and_verify()
    assert (list_records_by_id(fbr)[id]["trace"], list(sessions.get_records())) == (trace, [id])


def test_the_sessions_key_cannot_be_an_entrys_metadata(fbr, sessions):
    sessions.add_turn("chat", 1)
    fbr.write_entries({"session": "chat", "metadata": {MLFLOW_SESSION_KEY: "other"}})
    assert "remove it from `metadata`" in fbr("plan", exit_code=None).stdout


def test_no_record_is_created_for_a_session_without_traces(fbr, sessions):
    fbr.update_target(missing_traces="create")
    fbr.write_entries({"session": "chat"})
    assert "has no trace in session chat" in fbr("apply", exit_code=1).text


def test_a_data_set_keeps_a_session_and_its_only_turn_apart(fbr, service, sessions):
    fbr.write_entries({"session": "chat", "expected": "A refund."}, {"trace": sessions.add_turn("chat", 1)})
    dataset = create_dataset(service.experiment.name, experiment_id=service.experiment.experiment_id)
    records = dataset.merge_records(parse_rows(fbr("export").stdout)).to_df().to_dict("records")
    assert {record["tags"].get("fbr.session"): record["expectations"] for record in records} == {
        None: {},
        "chat": {"expected_response": "A refund."},
    }


def test_the_version_3_samples_plan_no_change(fbr, service, sessions, mlflow_proxy, mlflow_url):
    text = re.sub(
        r"mlflow:\d+", f"mlflow:{service.experiment.experiment_id}", read_format_fixture("mlflow.json", 3)
    )
    trace = sessions.add_turn("shop/größe 1", 1)
    client = MLflowRestDriver(mlflow_proxy, mlflow_url)
    for row in json.loads(text.replace(SAMPLE_TRACE, trace)):
        client.post_assessment(row)
    load_version_3_files(fbr, trace=trace)
    assert fbr("plan").stdout == "No changes. 5 records up to date. 1 draft not applied.\n"
