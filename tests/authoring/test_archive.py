"""fbr pull --archive."""

import pytest
import yaml

from tests.helpers.apply_helpers import create_applied_entries
from tests.helpers.service_drivers import make_trace_id


def read_archived_traces(fbr, name="archive/main/a.yaml"):
    documents = yaml.safe_load_all(fbr.read_file(name))
    return [entry["trace"] for document in documents for entry in document["feedback"]]


def test_expired_entries_are_archived_with_comments_and_not_requested_again(fbr, service, server):
    items = [
        f"  - trace: {service.make_address(n)['trace']}  # note {n}\n    span: agent\n" for n in range(4)
    ]
    header = "defaults: {sentiment: negative}\nfeedback:\n"
    fbr.write_file("feedback/a.yaml", header + "".join(items[:3]))
    fbr.apply_and_verify()
    fbr.write_file("feedback/a.yaml", header + "".join(items))
    server.expire_trace(make_trace_id(0))
    assert fbr("pull", "--archive").stdout.startswith("Archived 1 entry of target main in archive/main.\n")
    assert (fbr.read_file(), fbr.read_file("archive/main/a.yaml")) == (
        header + "".join(items[1:]),
        header + items[0],
    )

    server.remove_row(next(id for id, record in service.get_records().items() if record.address_index == 1))
    fbr("pull", "--archive")
    assert read_archived_traces(fbr) == [make_trace_id(0)]
    assert "- archived: feedback/a.yaml:3" in fbr("pull", "--archive", "--include-deleted").stdout
    assert read_archived_traces(fbr) == [make_trace_id(0), make_trace_id(1)]
    server.requests.clear()
    assert fbr.get_planned_actions() == [("create", False)]
    assert [request.query["traceId"] for request in server.get_requests("spans")] == [make_trace_id(3)]


@pytest.mark.parametrize("path", ["feedback", "feedback/a.yaml", "."])
def test_a_project_whose_entries_are_all_archived_still_plans(fbr, service, server, path):
    fbr.update_target(path=path)
    create_applied_entries(fbr, service, 1)
    server.expire_trace(make_trace_id(0))
    fbr("pull", "--archive")
    assert fbr("plan").stdout == "No changes. 0 records up to date.\n"
    assert read_archived_traces(
        fbr, "archive/main/feedback/a.yaml" if path == "." else "archive/main/a.yaml"
    ) == [make_trace_id(0)]
    assert (fbr.root / "feedback/a.yaml").exists() == (path == "feedback/a.yaml")


def test_a_configured_archive_may_be_under_the_target_path(fbr, service, server):
    fbr.update_target(archive="feedback/old")
    fbr.write_entries({"trace": make_trace_id(7)}, name="feedback/old/by hand.yaml")
    create_applied_entries(fbr, service, 2)
    server.expire_trace(make_trace_id(0))
    fbr("pull", "--archive")
    assert (read_archived_traces(fbr, "feedback/old/a.yaml"), fbr("validate").stdout) == (
        [make_trace_id(0)],
        "Valid: 1 entry in 1 file.\n",
    )
    fbr("add", "--trace-id", make_trace_id(8), "--positive", "--file", "feedback/old/a.yaml", exit_code=2)


def test_feedback_in_the_default_archive_location_is_still_read(fbr, service):
    fbr.update_target(path=".")
    fbr.write_entries(service.make_address(1), name="archive/main/a.yaml")
    assert "1 created" in fbr.apply_and_verify().stdout
    assert "another `archive`" in fbr("pull", "--archive", exit_code=2).stderr
    fbr.update_target(archive="../out")
    assert "is outside the project" in fbr("pull", "--archive", exit_code=2).stderr


def test_an_entry_is_not_archived_while_another_target_has_its_record(fbr, service, server):
    fbr.update_config(fbr.config["targets"] | {"copy": {"backend": "local"}})
    create_applied_entries(fbr, service, 1)
    server.expire_trace(make_trace_id(0))
    assert "select both targets" in fbr("pull", "--archive", "--target", "main", exit_code=2).stderr
    before = fbr.read_file()
    assert "Archived 0 entries of target main" in fbr("pull", "--archive").stdout
    assert fbr.read_file() == before


def test_nothing_is_archived_on_a_failed_listing_or_an_erased_marker(fbr, service, server):
    create_applied_entries(fbr, service, 1)
    before = fbr.read_file()
    server.inject_fault(403, server.LIST)
    fbr("pull", "--archive", exit_code=1)
    service.erase_marker(*server.rows)
    server.spans.clear()
    fbr("pull", "--archive")
    assert fbr.read_file() == before


def test_a_referenced_anchor_is_reported_and_an_alias_is_archived(fbr, service, server):
    values = ("&a x", "*a", "&b y", "*b")
    rows = [
        f"  - {{trace: {service.make_address(n)['trace']}, sentiment: negative, comment: {value}}}\n"
        for n, value in enumerate(values)
    ]
    fbr.write_file("feedback/a.yaml", "feedback:\n" + "".join(rows))
    fbr.apply_and_verify()
    server.expire_trace(make_trace_id(0)), server.expire_trace(make_trace_id(3))
    assert "! not archived: feedback/a.yaml:2" in fbr("pull", "--archive", exit_code=1).stdout
    assert (read_archived_traces(fbr), "comment: 'y'" in fbr.read_file("archive/main/a.yaml")) == (
        [make_trace_id(3)],
        True,
    )


def test_an_interrupted_run_archives_no_entry_twice(fbr, service, server):
    create_applied_entries(fbr, service, 2)
    before = fbr.read_file()
    server.expire_trace(make_trace_id(0))
    for _ in range(2):
        fbr.write_file("feedback/a.yaml", before)
        fbr("pull", "--archive")
    assert read_archived_traces(fbr) == [make_trace_id(0)]


def test_nothing_is_archived_if_git_ignores_the_archive_or_a_trace_request_fails(fbr, service, server):
    create_applied_entries(fbr, service, 1)
    server.expire_trace(make_trace_id(0))
    before = fbr.read_file()
    server.inject_fault(400, "spans")
    fbr("pull", "--archive")
    fbr.write_file(".gitignore", "archive/")
    fbr.commit_changes()
    assert "git ignores `archive/main`" in fbr("pull", "--archive", exit_code=2).stderr
    assert fbr.read_file() == before


@pytest.mark.parametrize("case", ["never applied", "unknown span", "forbidden", "local store", "recreated"])
def test_an_entry_is_archived_only_if_its_trace_has_expired(fbr, service, server, case):
    fbr.write_entries(service.make_address(1) | ({"span": "f" * 16} if case == "unknown span" else {}))
    if case == "forbidden":
        server.inject_fault(403, "spans", times=10)
    elif case == "local store":
        fbr.update_config({"main": {"backend": "local"}})
    elif case == "recreated":
        fbr.update_target(missing_traces="create")
        server.expire_trace(make_trace_id(1))
    fbr.commit_changes(hours_ago=48)
    content = fbr.read_file()
    assert "Archived 0 entries" in fbr("pull", "--archive").stdout
    assert fbr.read_file() == content


def test_include_deleted_requires_archive(fbr):
    assert "--include-deleted needs --archive" in fbr("pull", "--include-deleted", exit_code=2).stderr


def test_add_and_import_do_not_supersede_an_archived_entry(fbr, service):
    fbr.write_entries(service.make_address(1) | {"comment": "archived"}, name="archive/main/a.yaml")
    address = ["--trace-id", make_trace_id(1), "--span-id", service.make_address(1)["span"]]
    assert (
        "already has an entry at archive/main/a.yaml:2"
        in fbr("add", *address, "--positive", exit_code=2).stderr
    )
    service.add_unmanaged_record(1, "from a user")
    fbr("import")
    assert "archived" in fbr("export").stdout


@pytest.mark.parametrize("cause", ["sparse checkout", "incomplete line"])
def test_nothing_is_archived_while_some_local_traces_cannot_be_read(local_project, cause):
    fbr = local_project
    fbr.update_target(traces="otel")
    fbr.write_file("otel/a/a.jsonl", '{"trace": "one", "input": "Hi"}\n')
    line = '{"trace": "two", "input": "Hi"}\n'
    fbr.write_file("otel/b/b.jsonl", line if cause == "sparse checkout" else line[:-5])
    fbr.write_entries({"trace": "two"})
    fbr.commit_changes(hours_ago=48)
    if cause == "sparse checkout":
        fbr.run_git("sparse-checkout", "set", "feedback", "otel/a")
    assert "the traces cannot all be read" in fbr("pull", "--archive", exit_code=1).stderr
    assert fbr.run_git("status", "--porcelain") == ""


def test_an_entry_whose_comment_a_remaining_entry_needs_is_not_archived(fbr, service, server):
    fbr.update_config(rubric={"negative_needs": ["comment"]})
    fbr.write_entries(
        service.make_address(1) | {"comment": "Why"}, service.make_address(1) | {"name": "tone"}
    )
    fbr.apply_and_verify()
    server.remove_row(next(id for id, record in service.get_records().items() if record.comment))
    assert "other entries depend on it" in fbr("pull", "--archive", "--include-deleted", exit_code=1).stdout
    fbr("validate")
