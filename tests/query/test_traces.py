"""`traces` lists runs, with or without feedback, consistently on every back end."""

import json
from collections import Counter

import pytest

import reconciler
from tests.fakes.uipath import format_guid
from tests.helpers.runs import (
    add_local_run,
    add_run,
    create_local_project,
    get_run_time,
    list_runs,
    make_job_key,
)
from tests.helpers.service_drivers import make_trace_id

all_backends = pytest.mark.parametrize("service", ["uipath", "google", "local"], indirect=True)


@pytest.fixture
def service(request):
    return request.getfixturevalue(getattr(request, "param", "uipath"))


@all_backends
def test_runs_are_listed_newest_first_with_conversations(fbr, service):
    addresses = {number: add_run(fbr, service, number, failed=number == 2) for number in (2, 3, 1)}
    rows = fbr("traces", "--format", "json").json
    assert [(row["input"], row["status"]) for row in rows] == [
        ("Question 3", "ok"),
        ("Question 2", "error"),
        ("Question 1", "ok"),
    ]
    expected = addresses[3] | {"output": "Answer 3", "tags": {"process": "a"}, "feedback": []}
    assert {name: rows[0][name] for name in expected} == expected
    assert rows[0]["time"].startswith("2026-02-03T12:03:00")
    assert (rows[0]["messages"][0]["role"], rows[0]["messages"][-1]["content"]) == ("user", "Answer 3")
    assert list(map(json.loads, fbr("traces", "--format", "jsonl").stdout.splitlines())) == rows
    assert "  input   Question 3\n  output  Answer 3\n" in fbr("traces").stdout


@all_backends
def test_each_filter_selects_matching_runs(fbr, service):
    addresses = [add_run(fbr, service, n, failed=n == 2, tag="ab"[n % 2]) for n in range(6)]
    service.add_unmanaged_record(1)
    fbr.write_entries(
        addresses[3] | {"reviewer": "qa-1"}, addresses[4] | {"reviewer": "qa-2", "sentiment": "positive"}
    )
    assert list_runs(fbr, "--limit", 2) == [5, 4]
    assert list_runs(fbr, "--after", get_run_time(2), "--before", get_run_time(4)) == [3, 2]
    assert list_runs(fbr, "--since", "1h") == []
    assert list_runs(fbr, "--errored") == [2]
    assert list_runs(fbr, "--tag", "process=b") == [5, 3, 1]
    assert list_runs(fbr, "--negative") == [3, 1]
    assert list_runs(fbr, "--unreviewed") == [5, 2, 1, 0]
    assert list_runs(fbr, "--unreviewed", "--reviewer", "qa-1", "--limit", 3) == [5, 4, 2]
    (row,) = fbr("traces", "--negative", "--unreviewed", "--format", "json").json
    assert [record["sentiment"] for record in row["feedback"]] == ["negative"]
    assert "judged  1 negative" in fbr("traces").stdout


@pytest.mark.parametrize("service", ["uipath", "local"], indirect=True)
def test_agent_version_selects_runs(fbr, service):
    for number in range(5):
        add_run(fbr, service, number, version=f"v{number % 2}")
    assert list_runs(fbr, "--agent-version", "v1") == [3, 1]
    assert list_runs(fbr, "--agent-version", "v0", "--sample", 2) in ([4, 2], [4, 0], [2, 0])


def test_a_sample_is_uniform_and_deterministic_per_seed(tmp_path):
    fbr = create_local_project(tmp_path, 10)
    assert list_runs(fbr, "--sample", 3, "--seed", 5) == list_runs(fbr, "--sample", 3, "--seed", 5)
    with reconciler.open_project(tmp_path) as project:
        sample_counts = Counter(
            run.input for seed in range(200) for run in project.traces(sample=3, seed=seed)
        )
    assert len(sample_counts) == 10
    assert all(40 <= count <= 80 for count in sample_counts.values())  # Mean 60, standard deviation 6.5.


@pytest.mark.parametrize("service", ["uipath", "google"], indirect=True)
def test_the_request_count_for_the_newest_runs_is_independent_of_the_total(fbr, service, server):
    counts = []
    for numbers in (range(30), range(30, 600)):
        for number in numbers:
            add_run(fbr, service, number)
        server.requests.clear()
        assert list_runs(fbr, "--limit", 5) == list(numbers[:-6:-1])
        counts.append(len(server.requests))
    assert counts[0] == counts[1]


@pytest.mark.parametrize(("page_size", "request_count"), [(1000, 1), (100, 4)])
def test_uipath_minimizes_job_list_requests(fbr, service, server, page_size, request_count):
    server.max_job_page_size = page_size
    for number in range(250):
        add_run(fbr, service, number)
    assert len(list_runs(fbr, "--sample", 2)) == 2
    assert len(server.get_requests(r"odata/Jobs\?")) == request_count


def test_uipath_lists_beyond_its_maximum_offset(fbr, service, server):
    for number in range(1, 11_100):
        server.jobs[make_job_key(number)] = format_guid(make_trace_id(number))
        server.job_overrides[make_job_key(number)] = {"CreationTime": get_run_time(number)}
    add_run(fbr, service, 0, tag="oldest")
    assert list_runs(fbr, "--tag", "process=oldest") == [0]


def test_a_child_job_is_part_of_its_parents_run(fbr, service, server):
    add_run(fbr, service, 1)
    server.jobs |= {make_job_key(2): format_guid(make_trace_id(1)), make_job_key(3): None}
    server.job_overrides[make_job_key(2)] = {
        "ParentJobKey": make_job_key(1),
        "State": "Faulted",
        "CreationTime": get_run_time(2),
    }
    assert [row["status"] for row in fbr("traces", "--format", "json").json] == ["error"]
    fbr.write_entries({"job": make_job_key(2)})
    assert (list_runs(fbr, "--unreviewed"), list_runs(fbr, "--negative")) == ([], [1])


@pytest.mark.parametrize("service", ["google"], indirect=True)
def test_on_google_a_row_is_one_turn(fbr, service, server):
    for number in (1, 2):
        server.add_event(
            "s", f"ask{number}", "user", {"text": f"Question {number}"}, invocationId=f"i{number}"
        )
        server.add_event("s", f"reply{number}", "Support", {"text": "Yes"}, invocationId=f"i{number}")
    server.add_event("s", "ask3", "user", {"text": "Question 3"}, invocationId="i3")
    add_run(fbr, service, 0)
    rows = fbr("traces", "--session", "s", "--format", "json").json
    assert [(row["event"], row["status"]) for row in rows] == [
        ("ask3", "running"),
        ("reply2", "ok"),
        ("reply1", "ok"),
    ]
    fbr.write_entries({"session": "s", "event": "ask1"})
    assert list_runs(fbr, "--unreviewed") == [3, 2, 0]


@all_backends
def test_traces_output_is_a_valid_local_traces_file(fbr, service, local_project):
    for number in range(3):
        add_run(fbr, service, number, failed=number == 1)
    fbr("traces", "-o", local_project.root / "traces.jsonl")
    local_project.update_target(traces="traces.jsonl")
    assert local_project("traces", "--format", "json").json == fbr("traces", "--format", "json").json
    assert "reads its traces from" in local_project("traces", "-o", "traces.jsonl", exit_code=2).stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("sheet.csv", f"trace,output,sentiment,comment\n{make_trace_id(1)},x,pass,fine, thanks\n"),
        ("sheet.csv", f"trace,output,Grade\n{make_trace_id(1)},x,pass\n"),
        ("sheet.xlsx", "PK damaged"),
        ("set.jsonl", '<<<<<<< HEAD\n{"target": "main", "expectations": {}}\n'),
        ("feedback/a.yaml", "feedback: []"),
        (".fbr/local.db", "rows"),
    ],
)
def test_a_file_with_user_data_is_not_overwritten(local_project, name, content):
    add_local_run(local_project, 1)
    local_project.write_file(name, content)
    assert "Pass a different output path" in local_project("traces", "-o", name, exit_code=2).stderr
    assert local_project.read_file(name) == content


@pytest.mark.parametrize("name", ["sheet.csv", "sheet.xlsx", "runs.jsonl", "runs.txt"])
def test_an_unmodified_output_file_is_overwritten(local_project, name):
    add_local_run(local_project, 1, input="Question", url="http://127.0.0.1/\uffff")
    for _ in range(2):
        assert "Wrote 1 trace" in local_project("traces", "-o", name).stderr


def test_a_failed_listing_writes_no_file(fbr, server):
    server.inject_fault(500, "odata/Jobs", times=99)
    assert fbr("traces", "-o", "sheet.csv", exit_code=1).stdout == ""
    assert not (fbr.root / "sheet.csv").exists()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("[]", "must be an object"),
        ("{", "not a trace in JSON"),
        ('{"input": "x"}', "needs a `trace`"),
        (json.dumps({"trace": "7" * 129}), "1 to 128 characters"),
        (json.dumps({"trace": "a\nb"}), "line break"),
        (json.dumps({"trace": make_trace_id(2), "status": "fine"}), "`status` must be"),
        (json.dumps({"trace": make_trace_id(2), "time": "noon"}), "ISO 8601"),
        (json.dumps({"trace": make_trace_id(2), "tags": ["a"]}), "`tags` must be"),
    ],
)
def test_an_invalid_line_of_local_traces_is_reported(local_project, line, reason):
    add_local_run(local_project, 1)
    local_project.write_file("traces.jsonl", f"{local_project.read_file('traces.jsonl')}{line}\n")
    output = local_project("traces", exit_code=1).stderr
    assert ("traces.jsonl:2:" in output, reason in output) == (True, True)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--seed 1", "--seed needs --sample"),
        ("--tag a", "KEY=VALUE"),
        ("--tag a=1 --tag a=2", "two values"),
        ("--reviewer qa", "needs --unreviewed"),
        ("--reviewed --unreviewed", "exclude each other"),
        ("--source judge", "needs --negative or --feedback"),
        ("--negative --source robot", "human, judge, code"),
        ("--search=", "--search must not be empty"),
        ("--feedback score", "such as 'correctness<0.5', not `score`"),
        ("--feedback score=<1", "not `score=<1`"),
        ("--feedback <1", "not `<1`"),
        ("--feedback score<low", "`<` requires a number, not `low`"),
        ("--queue absent", "there is no queue `absent`"),
        ("-o sheet.tsv", "not as .tsv"),
        ("--format xlsx", "needs -o FILE"),
    ],
)
def test_invalid_options_are_rejected(local_project, options, reason):
    assert reason in local_project("traces", *options.split(), exit_code=2).stderr


def test_a_local_store_without_traces_prints_a_hint(local_project):
    assert "`traces:` in fbr.yaml" in local_project("traces", exit_code=1).stderr


def test_a_trace_url_is_accepted_as_a_trace_id(local_project):
    url = f"http://127.0.0.1:5000/#/experiments/1/traces?selectedEvaluationId=tr-{make_trace_id(1)}"
    local_project("add", "--trace-id", url, "--positive")
    local_project.apply_and_verify()
    assert [
        record["trace"] for record in local_project("list", "--trace-id", url, "--format", "json").json
    ] == [make_trace_id(1)]
    assert (
        "contains no trace"
        in local_project("add", "--trace-id", "http://127.0.0.1/", "--positive", exit_code=2).stderr
    )


def test_the_table_counts_entries_apart_from_other_peoples_records(fbr, service):
    address = add_run(fbr, service, 1)
    service.add_unmanaged_record(1, "From an end user")
    fbr.write_entries(address | {"reviewer": "qa-1"}, address | {"reviewer": "qa-2", "sentiment": "positive"})
    fbr.apply_and_verify()
    assert "1 negative, 1 positive in the files, not settled; 1 negative by others" in fbr("traces").stdout
