"""`add --from --match` finds each row's run by a tag."""

import json

import pytest

from reconciler.authoring.spreadsheets import tag_matching
from reconciler.backends.local.backend import LocalBackend
from reconciler.workspace.state import locks
from tests.helpers.cli_runner import Project
from tests.helpers.runs import add_local_run, add_run, load_entry_fields
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.spreadsheets import get_fields, import_file

MATCH = ("--match", "tag:process=case")


@pytest.fixture
def fbr(local_project):
    local_project.update_config(keep_tags=["process"])
    for number, tag in enumerate(["7_2", "9", "twice", "twice"], start=1):
        add_local_run(local_project, number, tags={"process": tag, "user": "u"}, agent_version="1.10")
    return local_project


def test_an_entry_gets_the_address_time_tags_and_version_of_its_run(fbr):
    rows = [
        {"trace_id": "7_2", "label": "FAIL"},
        {"trace_id": 9, "label": "PASS"},
        {"trace_id": "x", "label": None},
    ]
    options = ["--match", "tag:process=trace_id", "--map", "sentiment=label"]
    import_file(fbr, "\n".join(map(json.dumps, rows)), *options, name="labels.jsonl")
    assert load_entry_fields(fbr)[0] == {
        "trace": make_trace_id(1),
        "sentiment": "negative",
        "agent_version": "1.10",
        "trace_time": "2026-02-03T12:01:00.000Z",
        "trace_tags": {"process": "7_2"},
    }
    assert get_fields(fbr, "trace") == [make_trace_id(1), make_trace_id(2)]


def test_no_match_or_several_is_an_error_for_that_row(fbr):
    content = "case,sentiment\n7_2,pass\nnone,pass\ntwice,pass\n,pass\n"
    first, second, third, _ = import_file(fbr, content, *MATCH, code=2).stderr.splitlines()
    assert first.endswith("row 3, column A `case`: no run has the tag `process=none`")
    assert "row 4, column A `case`: 2 runs have the tag `process=twice`" in second
    assert "row 5, column A `case`: the row has no value" in third
    assert not (fbr.root / "feedback").exists()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--match process=case", "must be tag:KEY=COLUMN"),
        ("--match tag:process=other", "no row has the heading `other`"),
        ("--match tag:process=case --trace-id 7", "--match and `trace` exclude each other"),
        ("--match tag:process=case --map trace=case", "exclude each other"),
    ],
)
def test_invalid_options_are_rejected(fbr, options, reason):
    assert reason in import_file(fbr, "case,sentiment\n9,pass\n", *options.split(), code=2).stderr


def test_runs_are_listed_before_the_files_are_locked(fbr, monkeypatch):
    calls = []
    for owner, name in ((LocalBackend, "list_runs"), (locks, "lock_feedback_files")):
        function = getattr(owner, name)
        monkeypatch.setattr(
            owner,
            name,
            lambda *arguments, name=name, function=function: calls.append(name) or function(*arguments),
        )
    import_file(fbr, "case,sentiment\n7_2,pass\n9,pass\n", *MATCH)
    # The local store does not filter by tag, which the first listing reveals.
    assert calls == ["list_runs", "list_runs", "lock_feedback_files"]


@pytest.mark.parametrize("service_name", ["uipath", "google"])
def test_matched_entries_apply_on_each_service(request, service_name, tmp_path):
    service = request.getfixturevalue(service_name)
    fbr = Project.from_service(service, tmp_path)
    for number in range(3):
        add_run(fbr, service, number, tag=f"c{number}")
    import_file(fbr, "case,sentiment\nc1,fail\n", *MATCH)
    assert "notice" not in fbr.apply_and_verify().stdout
    assert [record.address_index for record in service.get_records().values()] == [1]
    assert get_fields(fbr, "agent_version") == ["1.2.0" if service_name == "uipath" else None]


@pytest.mark.parametrize(
    ("max_listings", "expected"), [(2, ['labels.process="c1"', 'labels.process="c2"']), (1, [])]
)
def test_few_rows_use_filters_and_many_use_one_listing(google, tmp_path, monkeypatch, max_listings, expected):
    monkeypatch.setattr(tag_matching, "MAX_FILTERED_LISTINGS", max_listings)
    fbr = Project.from_service(google, tmp_path)
    for number in range(5):
        add_run(fbr, google, number, tag=f"c{number}")
    import_file(fbr, "case,sentiment\nc1,fail\nc2,fail\n", *MATCH)
    assert [
        request.query["filter"] for request in google.server.requests if "filter" in request.query
    ] == expected
    assert get_fields(fbr, "session") == ["s1", "s2"]


def test_a_failed_listing_is_not_reported_as_a_missing_run(uipath, tmp_path):
    fbr = Project.from_service(uipath, tmp_path)
    uipath.server.inject_fault(500, "odata/Jobs", times=99)
    assert "no run has" not in import_file(fbr, "case,sentiment\nc1,fail\n", *MATCH, code=1).stderr
