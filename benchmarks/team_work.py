"""A queue, a search and the first trace of a review, on real MLflow and Phoenix as their traces grow.

After `make installed .tools/phoenix/ready`, run `.tools/contract/bin/python -m benchmarks.team_work`.
"""

import argparse
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.harness import (
    FBR_EXECUTABLE,
    create_temp_directory,
    describe_machine,
    measure_command,
    print_row,
    print_table_header,
)
from tests.fakes.mlflow import MLflowProxy, copy_trace_summary, run_mlflow_server
from tests.fakes.phoenix import PhoenixProxy, run_phoenix_server
from tests.helpers.chat_traces import get_trace_id, make_chat_trace, send_traces
from tests.helpers.cli_runner import Project
from tests.helpers.mlflow_drivers import MLflowRestDriver
from tests.helpers.phoenix_driver import PhoenixDriver

TRACE_COUNTS = (1_000, 20_000)
SESSION_LENGTH, MATCH_INTERVAL = 4, 500
# SQL in terms of a copy's number `n`:
NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :copies)"
TOPIC = f"iif(n % {MATCH_INTERVAL}, 'delivery', 'Refund')"
SESSION = f":id || '-' || (n / {SESSION_LENGTH})"
FIRST_TRACE_SCRIPT = """
import reconciler
with reconciler.open_project() as project:
    assert project.start_review(queue="first", reviewer="qa-1").fetch_trace().result().input
"""
SEARCH_SCRIPT = """
import sys, reconciler
with reconciler.open_project() as project:
    assert len(project.traces(search="refund", limit=None)) == int(sys.argv[1])
"""


def send_template(service, number):
    """Send the trace that is copied, and return its ID."""
    question, answer = "Größe XL: where is my TOPIC?", "Your TOPIC is on its way. " * 20
    model_call = {
        "openinference.span.kind": "LLM",
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": question,
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": answer,
    }
    root = {"input.value": question, "output.value": answer, "session.id": f"template-{number}"}
    trace = make_chat_trace(number, root, model_call)
    send_traces(service, [trace])
    return get_trace_id(trace)


def copy_rows(database, table, condition, parameters, **expressions):
    """Copy the rows that meet `condition`. `expressions` replace the values of columns."""
    columns = [name for _, name, *_ in database.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(expressions.get(name, f'"{name}"') for name in columns)
    database.execute(
        f"INSERT INTO {table} {NUMBERS} SELECT {values} FROM {table}, numbers WHERE {condition}", parameters
    )


def copy_mlflow_trace(directory, trace_id, *, copies):
    parameters = {"id": f"tr-{trace_id}", "copies": copies}
    copy_id = "substr(:id, 1, 27) || printf('%08x', n)"
    copy_trace_summary(directory, parameters["id"], copies=copies)
    with closing(sqlite3.connect(directory / "mlflow.db", timeout=60)) as database, database:
        content = f"replace(content, 'TOPIC', {TOPIC})"
        copy_rows(database, "spans", "trace_id = :id", parameters, trace_id=copy_id, content=content)
        for assignment, condition in (
            (f"trace_info SET session_id = {SESSION}", "1"),
            (f"trace_request_metadata SET value = {SESSION}", "key = 'mlflow.trace.session'"),
        ):
            database.execute(
                f"{NUMBERS} UPDATE {assignment} FROM numbers WHERE request_id = {copy_id} AND {condition}",
                parameters,
            )


def copy_phoenix_trace(directory, trace_id, *, copies):
    parameters = {"id": trace_id, "copies": copies}
    copy_id = "substr(:id, 1, 24) || printf('%08x', n)"
    times = {
        name: f"strftime('%Y-%m-%d %H:%M:%f000', {name}, -n || ' seconds')"
        for name in ("start_time", "end_time")
    }
    with closing(sqlite3.connect(directory / "phoenix.db", timeout=60)) as database, database:
        session_condition = "id = (SELECT project_session_rowid FROM traces WHERE trace_id = :id)"
        session_condition += f" AND (n = 1 OR n % {SESSION_LENGTH} = 0)"
        copy_rows(database, "project_sessions", session_condition, parameters, id="NULL", session_id=SESSION)
        copy_rows(
            database,
            "traces",
            "trace_id = :id",
            parameters,
            id="NULL",
            trace_id=copy_id,
            project_session_rowid=f"(SELECT id FROM project_sessions WHERE session_id = {SESSION})",
            **times,
        )
        copy_rows(
            database,
            "spans",
            "trace_rowid = (SELECT id FROM traces WHERE trace_id = :id)",
            parameters,
            id="NULL",
            trace_rowid=f"(SELECT id FROM traces WHERE trace_id = {copy_id})",
            **{name: f"substr({name}, 1, 8) || printf('%08x', n)" for name in ("span_id", "parent_id")},
            attributes=f"json_replace(replace(attributes, 'TOPIC', {TOPIC}), '$.session.id', {SESSION})",
            **times,
        )


def measure_service(title, service, directory, copy_trace, *, bin_directory):
    project = Project.from_service(service, directory / "project")
    fbr, python = bin_directory / "fbr", bin_directory / "python"
    print_table_header(f"{title} ({describe_machine()})", "traces", "operation", "end to end")
    stored_count = match_count = 0
    for number, trace_count in enumerate(TRACE_COUNTS):
        copies = trace_count - stored_count - 1
        copy_trace(directory, send_template(service, number), copies=copies)
        stored_count, match_count = trace_count, match_count + copies // MATCH_INTERVAL
        create_command = [
            fbr,
            "queue",
            "create",
            f"size-{trace_count}" if number else "first",
            "--sample",
            200,
        ]
        commands = {
            "`queue create --sample 200`": [*create_command, "--assign", "qa-1", "--assign", "qa-2"],
            f"a search that matches {match_count}": [python, "-c", SEARCH_SCRIPT, match_count],
            "the first trace of `review --queue`": [python, "-c", FIRST_TRACE_SCRIPT],
        }
        for name, command in commands.items():
            print_row(f"{trace_count:,}", name, measure_command(command, project, service.server))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=FBR_EXECUTABLE.parent, help="the directory of `fbr`")
    bin_directory = parser.parse_args().bin
    with create_temp_directory() as directory, run_mlflow_server(directory) as url, MLflowProxy(url) as proxy:
        service = MLflowRestDriver(proxy, url)
        measure_service("MLflow", service, directory, copy_mlflow_trace, bin_directory=bin_directory)
    with (
        create_temp_directory() as directory,
        run_phoenix_server(directory) as url,
        PhoenixProxy(url) as proxy,
        PhoenixDriver(proxy, url) as service,
    ):
        measure_service("Phoenix", service, directory, copy_phoenix_trace, bin_directory=bin_directory)


if __name__ == "__main__":
    main()
