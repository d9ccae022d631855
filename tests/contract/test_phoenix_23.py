"""The newest Phoenix server: one pass through each operation, and its new annotator kinds."""

import pytest

from tests.fakes.phoenix import PhoenixProxy, run_phoenix_server
from tests.helpers.apply_helpers import get_comments
from tests.helpers.cli_runner import REPOSITORY_ROOT, FastClock
from tests.helpers.phoenix_driver import PhoenixDriver, generate_address, make_trace_spans
from tests.helpers.run_filters import assert_commands_select_traces
from tests.helpers.session_drivers import create_session_driver


@pytest.fixture(scope="module")
def server_url(tmp_path_factory):
    python = REPOSITORY_ROOT / ".tools/phoenix-23/bin/python"
    with run_phoenix_server(tmp_path_factory.mktemp("phoenix-23"), python=python) as url:
        yield url


@pytest.fixture
def service(server_url):
    with PhoenixProxy(server_url, FastClock()) as proxy, PhoenixDriver(proxy, server_url) as service:
        yield service


def test_records_are_created_adopted_updated_and_deleted(fbr, service):
    address = service.make_address(1)
    adopted = address | {"key": "adopted", "id": service.add_unmanaged_record(1, "Unmanaged")}
    for comment in ("Created", "Updated"):
        entries = (address | {"span": "agent"}, {"trace": address["trace"]}, adopted)
        fbr.write_entries(*(entry | {"comment": comment} for entry in entries))
        fbr.apply_and_verify("--yes")
        assert get_comments(service) == [comment] * 3
    assert "Updated" in fbr("show", adopted["id"]).stdout
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert service.get_annotations() == {}


def test_a_sessions_record_is_adopted_renamed_and_deleted(fbr, service):
    sessions = create_session_driver(service, fbr)
    session, _ = sessions.add_session("a/b {}")
    entry = {"session": session, "name": "score", "id": sessions.add_record(session, "")}
    fbr.write_entries(entry)
    fbr.apply_and_verify("--yes")
    (id,) = sessions.get_records()
    fbr("rename", "criterion", "score", "quality")
    fbr.apply_and_verify()
    assert fbr("show", id, "--format", "json").json["name"] == "quality"
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert sessions.get_records() == {}


def test_runs_are_selected_by_session_and_version(fbr, service):
    address = generate_address()
    root_span, child_span = make_trace_spans(address, root_attributes={"metadata.version": "v2"})
    child_span["attributes"]["session.id"] = "chat-1"
    service.add_spans([root_span, child_span])
    fbr.write_entries(address, service.make_address(1))
    fbr.apply_and_verify()
    assert_commands_select_traces(fbr, ["--session", "chat-1", "--agent-version", "v2"], [address["trace"]])


@pytest.mark.parametrize("kind", ["AGENT", "DECISION"])
def test_new_annotator_kinds_are_never_human(fbr, service, kind):
    address = service.make_address(1)
    fbr.write_entries(address)
    fbr.apply_and_verify()
    copied_metadata = service.get_single_annotation()["metadata"]
    id = service.add_annotation(address, annotator_kind=kind, identifier="copy", metadata=copied_metadata)
    before = service.get_annotations()[id]
    assert [record["id"] for record in fbr("list", "--source", "judge", "--format", "json").json] == [id]
    assert "of other features" in fbr("import").text

    fbr.write_entries(address, address | {"key": "adopted", "id": id})
    fbr("apply", "--yes", exit_code=1)
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert service.get_annotations() == {id: before}
