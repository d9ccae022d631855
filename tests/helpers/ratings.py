"""Entry factories and query helpers shared by the tests of `stats` and `agreement`."""

import json
from datetime import UTC, datetime, timedelta

import yaml

from tests.helpers.service_drivers import make_trace_id

_START_TIME = datetime(2026, 1, 5, tzinfo=UTC)
RUBRIC = {
    "criteria": {
        "correctness": {"values": [1, 2, 3, 4, 5], "pass": [4, 5]},
        "helpfulness": {"min": 0, "max": 1, "pass_from": 0.7},
        "tone": {},
    }
}


def make_entry(number, sentiment="negative", **fields):
    return {"trace": make_trace_id(number), "sentiment": sentiment} | fields


def make_rating(number, value, name="correctness", **fields):
    return make_entry(number, None, name=name, value=value, **fields)


def make_ratings(values_by_reviewer, name="correctness"):
    """Return entries from `values_by_reviewer`. A value's index is its trace number; None is skipped."""
    return [
        make_rating(number, value, name, reviewer=reviewer)
        for reviewer, values in values_by_reviewer.items()
        for number, value in enumerate(values)
        if value is not None
    ]


def make_trace_url(number):
    return f"http://127.0.0.1/traces/{number}"


def write_traces_file(fbr, *rows, target="main"):
    """Write traces.jsonl and configure it on the local `target`. Row N describes trace number N."""
    lines = (
        json.dumps({"trace": make_trace_id(number), "url": make_trace_url(number)} | row)
        for number, row in enumerate(rows)
    )
    fbr.write_file("traces.jsonl", "\n".join(lines))
    targets = fbr.config["targets"]
    fbr.update_config(targets | {target: targets[target] | {"traces": "traces.jsonl"}})


def get_stats_by_group(fbr, *options):
    """Return the rows of `stats`, in output order, keyed by group."""
    return {row["group"]: row for row in get_stats(fbr, *options)["rows"]}


def get_group_counts(fbr, *options):
    return [(group, row["count"]) for group, row in get_stats_by_group(fbr, *options).items()]


def get_agreement_criteria(fbr, *options):
    return fbr("agreement", "--format", "json", *options).json["criteria"]


def get_stats(fbr, *options, exit_code=0):
    return fbr("stats", "--format", "json", *options, exit_code=exit_code).json


def make_record(number, value, name="judge", source_type="judge", **fields):
    """Return an unmanaged record, for the `feedback` of a row of `write_traces_file`."""
    record = {"id": f"{name}-{number}", "trace": make_trace_id(number), "standing": "unmanaged"}
    return record | {"name": name, "source_type": source_type, "value": value} | fields


def write_judged_traces(fbr, judge_values):
    """Write one trace per value, a minute apart, with the record of `judge`. A value of None has none."""
    fbr.update_config(
        rubric={"criteria": {"judge": {"pass": [True]}, **fbr.config.get("rubric", {}).get("criteria", {})}}
    )
    rows = (
        {"time": (_START_TIME + timedelta(minutes=number)).isoformat()}
        | {"feedback": [] if value is None else [make_record(number, value)]}
        for number, value in enumerate(judge_values)
    )
    write_traces_file(fbr, *rows)


def create_queue(fbr, *options, name="q"):
    """Create a queue, and return the trace numbers of its runs."""
    fbr("queue", "create", name, *options)
    runs = yaml.safe_load(fbr.read_file(f"queues/{name}.yaml"))["runs"]
    return [int(run["trace"], 16) - int(make_trace_id(0), 16) for run in runs]


def write_labels(fbr, passes_by_number, *other_entries):
    labels = (
        make_entry(number, "positive" if passes else "negative", reviewer="qa-1")
        for number, passes in passes_by_number.items()
    )
    fbr.write_entries(*labels, *other_entries)
