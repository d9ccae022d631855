"""Listings that are truncated, shuffled, concurrently modified or invalid."""

import pytest

from tests.fakes.server import FakeResponse
from tests.helpers.apply_helpers import store_entries
from tests.helpers.service_drivers import make_trace_id

TRACE_LISTING = r"Feedback\?.*traceId"


@pytest.fixture
def entries(fbr, service, server):
    """Apply 250 entries, after 30 records of end users."""
    for number in range(30):
        service.add_unmanaged_record(1000 + number)
    entries = [service.make_address(number) for number in range(250)]
    fbr.write_entries(*entries)
    store_entries(server, entries)
    return entries


def test_a_complete_listing_needs_no_lookup_per_trace(fbr, service, server, entries):
    fbr("plan", "--exit-code")
    assert len(server.requests) == len(server.get_requests(server.LIST)) == 4
    fbr.write_entries(*entries, service.make_address(500))
    assert fbr.get_planned_actions() == [("create", False)]
    assert server.get_requests(TRACE_LISTING) == []


@pytest.mark.parametrize("page_size", [1, 2, 30, 100])
@pytest.mark.parametrize("order", ["oldest", "shuffled"])
def test_truncated_or_shuffled_pages_produce_the_correct_plan(
    fbr, service, server, entries, page_size, order
):
    if page_size < 30:  # Small pages need a shorter list to keep the test fast.
        for id, record in service.get_records().items():
            if record.address_index >= 20:
                server.remove_row(id)
        entries = entries[:20]
    server.max_page_size, server.order = page_size, order
    fbr.write_entries(*entries[1:], service.make_address(500))
    assert fbr.get_planned_actions() == [("create", False), ("delete", True)]
    assert len(server.get_requests(TRACE_LISTING)) == (order == "shuffled" or page_size == 1)


@pytest.mark.parametrize("concurrency", [1, 32])
@pytest.mark.parametrize("order", ["oldest", "newest"])
@pytest.mark.parametrize("change", ["insert", "delete"])
def test_concurrent_inserts_or_deletes_cause_no_planned_change(
    fbr, service, server, entries, change, order, concurrency
):
    server.order, server.max_page_size = order, 50
    unmanaged_ids = [id for id, record in service.get_records().items() if not record.owner]
    unmanaged_ids += [service.add_unmanaged_record(2000) for _ in range(30)]

    def mutate_records():
        for _ in range(3):
            service.add_unmanaged_record(2000) if change == "insert" else server.remove_row(
                unmanaged_ids.pop(0 if order == "oldest" else -1)
            )

    server.inject_fault(mutate_records, server.LIST, times=10)
    fbr("plan", "--exit-code", "--concurrency", concurrency)


def test_a_listing_that_ignores_the_offset_is_an_error(fbr, server, entries):
    server.inject_fault(FakeResponse(200, list(server.rows.values())[:100]), server.LIST, times=1000)
    assert "pagination loop" in fbr("apply", "--yes", exit_code=1).stderr
    assert server.write_count == 0


@pytest.mark.parametrize("page", [0, 1])
@pytest.mark.parametrize(
    "fault",
    [
        "html",
        "cut",
        "drop",
        "hang",
        "slow body",
        500,
        404,
        403,
        FakeResponse(200, b""),
        FakeResponse(200, {}),
        FakeResponse(200, None),
        FakeResponse(200, [{}]),
    ],
    ids=str,
)
def test_a_failed_listing_is_never_read_as_no_records(fbr, service, server, fault, page):
    fbr.write_entries(service.make_address(1), service.make_address(2))
    fbr("apply")
    server.requests.clear()
    fbr.env["FBR_TIMEOUT"] = "0.1" if fault in ("hang", "slow body") else "20"
    server.inject_fault(fault, server.LIST, times=1000, skip=page)
    run = fbr("apply", "--yes", exit_code=1)
    assert run.stderr.startswith("error: target `main`: ")
    assert "No plan: 1 target failed." in run.stdout
    assert server.write_count == 0


def test_a_service_that_rewrites_what_it_stores_still_plans_empty(fbr, service, server):
    server.normalizes_content = True
    fields = {
        "comment": "a\nb ",
        "categories": ["Output", "Agent Error"],
        "metadata": {"z": 1, "a": ["é", 2]},
    }
    fbr.write_entries(service.make_address(1) | fields, {"trace": make_trace_id(1)})
    assert "2 created" in fbr.apply_and_verify().stdout


def test_a_record_that_moves_to_a_page_already_read_is_not_created_again(fbr, server, entries):
    def move_last_row_to_front():
        last = server.rows.popitem()[1]
        server.rows = {last["id"]: last} | server.rows
        server.edit_row(last["id"])

    server.inject_fault(move_last_row_to_front, r"Feedback\?.*skip=99$", times=2)
    fbr("plan", "--exit-code", "--concurrency", 1)


@pytest.mark.parametrize("rate", [1, 5])
@pytest.mark.parametrize("order", ["oldest", "newest"])
def test_pagination_terminates_if_the_list_keeps_growing(fbr, service, server, entries, order, rate):
    server.order = order
    server.inject_fault(
        lambda: [service.add_unmanaged_record(2000) for _ in range(rate)],
        r"folderKey=[^&]*&take",
        times=10**6,
    )
    fbr.write_entries(*entries, service.make_address(500))
    assert fbr.get_planned_actions() == [("create", False)]
    assert len(server.requests) < 150
    assert len(server.get_requests(TRACE_LISTING)) == (order == "newest")


def test_a_short_page_does_not_end_the_listing(fbr, server, entries):
    server.inject_fault(lambda: setattr(server, "max_page_size", 7), server.LIST, skip=1)
    fbr.write_entries(*entries[:-1])
    assert fbr.get_planned_actions() == [("delete", True)]


@pytest.mark.parametrize(("entry_count", "expected_offsets"), [(99, {"0"}), (250, {"0", "99", "198"})])
def test_the_pages_that_the_entries_would_fill_are_requested_with_the_first(
    fbr, service, server, entry_count, expected_offsets
):
    fbr.write_entries(*map(service.make_address, range(entry_count)))
    server.latency = 0.1  # All requests arrive before the first response ends the listing.
    assert fbr.get_planned_actions() == [("create", False)] * entry_count
    assert {request.query["skip"] for request in server.get_requests(server.LIST)} == expected_offsets
