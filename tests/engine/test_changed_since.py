"""plan --changed-since."""

import pytest

from reconciler.workspace.feedback import reader
from reconciler.workspace.history import diff
from tests.fakes.uipath import format_guid
from tests.helpers.service_drivers import make_trace_id

CHANGED_SINCE_HEAD = ("--changed-since", "HEAD")


@pytest.fixture(autouse=True)
def skip_unchanged_files(monkeypatch):
    monkeypatch.setattr(diff, "_MIN_SKIPPED_BYTES", 0)


@pytest.fixture
def entries(fbr, service):
    entries = [service.make_address(number) for number in range(6)]
    fbr.write_entries(*entries[:4])
    fbr.write_entries(*entries[4:], name="feedback/é b.yml")
    fbr.apply_and_verify()
    fbr.commit_changes()
    return entries


def test_three_changed_entries_among_20000_records_take_at_most_12_requests(fbr, service, server, entries):
    for number in range(20_000):
        server.add_row(make_trace_id(number % 5000))
    fbr.update_target(folder="Shared/Support")
    fbr.commit_changes()
    fbr.write_entries(entries[0] | {"categories": "Output"}, *entries[2:4], service.make_address(9))
    server.requests.clear()
    partial_plan = fbr.get_plan(*CHANGED_SINCE_HEAD)
    assert len(server.requests) <= 12
    assert [change["action"] for change in partial_plan["changes"]] == ["update", "create", "delete"]
    assert partial_plan["digest"] == fbr.get_plan()["digest"]


def test_moving_entries_between_files_sends_no_request(fbr, service, server, entries):
    (fbr.root / "feedback/é b.yml").unlink()
    fbr.write_entries(*reversed(entries))
    service.edit_comment(next(iter(server.rows)), "drift elsewhere")
    server.requests.clear()
    assert (fbr.get_planned_actions(*CHANGED_SINCE_HEAD), server.requests) == ([], [])


def test_removed_and_untracked_files_both_count_as_changed(fbr, service, entries):
    (fbr.root / "feedback/é b.yml").unlink()
    fbr.write_entries(service.make_address(9), name="feedback/new.yaml")
    assert fbr.get_planned_actions(*CHANGED_SINCE_HEAD) == [
        ("create", False),
        ("delete", True),
        ("delete", True),
    ]


def test_an_unchanged_job_entry_on_a_changed_trace_keeps_its_record(fbr, server, entries):
    server.jobs[format_guid("7")] = format_guid(make_trace_id(0))
    by_job = {"job": format_guid("7"), "key": "by job"}
    fbr.write_entries(by_job, name="feedback/job.yaml")
    fbr.apply_and_verify()
    fbr.commit_changes()
    fbr.write_entries(*entries[1:4])
    assert [change["key"] for change in fbr.get_plan(*CHANGED_SINCE_HEAD)["changes"]] == [""]


def test_only_the_files_with_changed_traces_or_drafts_are_parsed(fbr, service, entries, monkeypatch):
    fbr.write_entries(service.make_address(9) | {"draft": True}, name="feedback/note.yaml")
    fbr.write_entries(entries[0] | {"key": "other"}, name="feedback/other.yaml")
    fbr.apply_and_verify()
    fbr.commit_changes()
    fbr.write_entries(entries[0] | {"key": "other", "comment": "New"}, name="feedback/other.yaml")
    names, parse_yaml = set(), reader.parse_yaml
    monkeypatch.setattr(reader, "parse_yaml", lambda name, data: names.add(name) or parse_yaml(name, data))
    summary = fbr.get_plan(*CHANGED_SINCE_HEAD)["summary"]
    assert [summary[name] for name in ("update", "delete", "unchanged", "drafts")] == [1, 0, 1, 1]
    assert names == {"feedback/a.yaml", "feedback/note.yaml", "feedback/other.yaml"}


@pytest.mark.parametrize(
    "encode_file",
    [
        lambda trace: f"feedback: [{{trace: {format_guid(trace).upper()}, sentiment: positive}}]",
        lambda trace: f"feedback: [{{trace: {trace}, sentiment: positive}}]".encode("utf-16"),
        lambda trace: f'feedback: [{{trace: "\\x{ord(trace[0]):x}{trace[1:]}", sentiment: positive}}]',
        lambda trace: f'feedback: [{{trace: "{trace[:9]}\\\n  {trace[9:]}", sentiment: positive}}]',
    ],
)
def test_a_duplicate_of_an_unchanged_entry_is_found_in_any_spelling(fbr, entries, encode_file):
    fbr.write_file("feedback/old.yaml", encode_file(make_trace_id(9)))
    fbr.commit_changes()
    fbr.write_entries({"trace": make_trace_id(9)}, name="feedback/new.yaml")
    assert "already has an entry" in fbr("plan", *CHANGED_SINCE_HEAD, exit_code=2).stderr


def test_the_mass_delete_guard_counts_the_entries_of_unchanged_files(fbr, service, entries):
    fbr.write_entries(*(service.make_address(number) for number in range(10, 21)), name="feedback/old.yaml")
    fbr.apply_and_verify()
    fbr.commit_changes()
    (fbr.root / "feedback/old.yaml").unlink()
    assert "11 of 17 owned records" in fbr("plan", *CHANGED_SINCE_HEAD).text


def test_changed_traces_above_the_threshold_are_read_from_the_full_listing(fbr, service, server, entries):
    fbr.write_entries(*entries[1:4], *(service.make_address(number) for number in range(100, 700)))
    assert fbr.get_plan(*CHANGED_SINCE_HEAD)["digest"] == fbr.get_plan()["digest"]
    assert len(server.get_requests(r"Feedback\?.*traceId")) < 10


@pytest.mark.parametrize(
    "reason", ["fbr.yaml has changed", "job cannot be resolved", "was invalid", "contains a symbolic link"]
)
def test_an_unsafe_partial_plan_falls_back_to_a_full_plan_with_a_notice(
    fbr, service, server, entries, reason
):
    service.edit_comment(next(iter(server.rows)), "drift elsewhere")
    if "fbr.yaml" in reason:
        fbr.update_target(missing_traces="skip")
    elif "job" in reason:
        fbr.write_entries({"job": format_guid("7")}, name="feedback/new.yaml")
    else:
        invalid_file = fbr.root / "feedback/odd.yaml"
        invalid_file.symlink_to("a.yaml") if "link" in reason else invalid_file.write_text("feedback: [")
        fbr.commit_changes()
        invalid_file.unlink()
    plan = fbr.get_plan(*CHANGED_SINCE_HEAD, exit_code=None)
    assert plan["summary"]["update"] == 1
    assert plan["notices"][0]["message"].startswith("this is a full plan, because")
    assert reason in plan["notices"][0]["message"]


@pytest.mark.parametrize("revision", ["origin/main", "--output=x"])
def test_a_missing_revision_error_suggests_git_fetch(fbr, server, entries, revision):
    server.requests.clear()
    assert "git fetch origin" in fbr("plan", f"--changed-since={revision}", exit_code=2).stderr
    assert server.requests == []
