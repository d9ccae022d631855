"""The filters that `stats` and `agreement` share, and where they get a run's time, version and tags."""

from datetime import UTC, datetime

import pytest

from tests.helpers.ratings import (
    create_queue,
    get_agreement_criteria,
    get_group_counts,
    get_stats,
    make_entry,
    write_judged_traces,
    write_traces_file,
)

STORED_FIELDS = {"trace_time": "2026-01-05T10:00:00Z", "trace_tags": {"diet": "vegan"}, "agent_version": "1"}


def test_weeks_and_tags_outlive_the_traces(local_project):
    write_traces_file(local_project)
    local_project.write_entries(make_entry(0, **STORED_FIELDS), make_entry(1))
    local_project.write_entries(make_entry(2, **STORED_FIELDS), name="archive/main/a.yaml")
    assert get_group_counts(local_project, "--by", "week") == [("2026-W02", 2), (None, 1)]
    assert get_group_counts(local_project, "--by", "tag:diet") == [("vegan", 2), (None, 1)]
    assert "tells it: 1. List the tag under keep_tags" in local_project("stats", "--by", "tag:diet").stdout
    result = local_project("stats", "--tag", "diet=vegan", "--format", "json")
    assert (result.json["total"]["count"], result.json["unfiltered"]) == (2, 1)
    assert "unknown: 1; list the tag under `keep_tags`" in result.stderr
    assert "unknown: 1\n" in local_project("agreement", "--after", "2026-01-01").stderr


def test_one_entry_states_the_fields_for_its_whole_run_with_no_request(fbr, service, server):
    address = service.make_address(1)
    fbr.write_entries(address | STORED_FIELDS, address | {"name": "tone", "sentiment": "negative"})
    filters = ("--name", "tone", "--tag", "diet=vegan", "--agent-version", "1", "--before", "2026-02-01")
    assert (get_group_counts(fbr, "--by", "week", *filters), server.requests) == ([("2026-W02", 1)], [])


@pytest.mark.parametrize(
    ("options", "expected_count"),
    [
        (["--after", "2026-01-12"], 2),
        (["--before", "2026-01-12"], 1),
        (["--since", "1d"], 1),
        (["--agent-version", "2"], 2),
        (["--tag", "diet=vegan"], 2),
        (["--tag", "diet=vegan", "--agent-version", "2"], 1),
    ],
)
def test_filters_select_whole_items_by_their_traces(local_project, options, expected_count):
    write_traces_file(
        local_project,
        {"time": "2026-01-20T00:00:00Z", "agent_version": "2", "tags": {"diet": "keto"}},
        {"time": "2026-01-12T00:00:00Z", "agent_version": "2", "tags": {"diet": "vegan"}},
        {"time": datetime.now(UTC).isoformat(), "agent_version": "2"},
    )
    local_project.write_entries(
        make_entry(0, reviewer="a", **STORED_FIELDS),  # these take precedence over the trace's
        *(make_entry(number, reviewer="a") for number in (1, 2)),
        *(make_entry(number, "positive", reviewer="b") for number in range(3)),
    )
    statistics = get_stats(local_project, *options)
    assert (statistics["total"]["disputed"], statistics["unfiltered"]) == (expected_count, 0)
    assert get_agreement_criteria(local_project, *options)[0]["items"] == expected_count


def test_a_whole_session_has_the_week_of_its_last_turn(local_project):
    turns = [{"trace": None, "session": "s", "event": event} for event in "ab"]
    write_traces_file(local_project, turns[0] | {"time": "2026-01-04"}, turns[1] | {"time": "2026-01-05"})
    local_project.write_entries({"session": "s", "sentiment": "negative"})
    assert get_group_counts(local_project, "--by", "week") == [("2026-W02", 1)]


def test_a_queue_selects_its_runs(local_project):
    write_judged_traces(local_project, [True] * 5)
    create_queue(local_project, "--limit", "2")
    local_project.write_entries(*(make_entry(number, reviewer=name) for number in range(5) for name in "ab"))
    assert get_stats(local_project, "--queue", "q")["total"]["count"] == 2
    assert get_stats(local_project, "--queue", "q", "--source", "judge")["total"]["positive"] == 2
    assert get_agreement_criteria(local_project, "--queue", "q")[0]["items"] == 2
    assert "`other`" in local_project("stats", "--queue", "other", exit_code=2).stderr
