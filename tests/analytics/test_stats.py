"""fbr stats"""

import pytest

import reconciler
from tests.helpers.cli_runner import Project
from tests.helpers.plan_helpers import JOB_KEY
from tests.helpers.ratings import (
    RUBRIC,
    get_group_counts,
    get_stats_by_group,
    make_entry,
    make_rating,
    write_traces_file,
)
from tests.helpers.service_drivers import make_trace_id


def test_the_confidence_interval_narrows_with_the_sample_size(local_project):
    small_sample = (
        make_entry(index, "negative" if index else "positive", agent_version="1.10") for index in range(3)
    )
    large_sample = (
        make_entry(3 + index, "negative" if index % 3 else "positive", agent_version="1.9")
        for index in range(300)
    )
    local_project.write_entries(*small_sample, *large_sample)
    rows = get_stats_by_group(local_project, "--by", "agent_version")
    assert list(rows) == ["1.9", "1.10"]
    assert rows["1.9"]["negative_share"] == rows["1.10"]["negative_share"] == pytest.approx(2 / 3)
    assert rows["1.10"]["interval"] == pytest.approx([0.1185, 0.9829], abs=1e-4)
    assert rows["1.9"]["interval"] == pytest.approx([0.6115, 0.7176], abs=1e-4)


def test_groups_are_sorted_by_negative_count_with_uncategorized_last(local_project):
    local_project.write_entries(
        *(make_entry(index, "positive", categories="Common") for index in range(3)),
        make_entry(3, categories=["Rare", "Common"]),
        make_entry(4, categories="Rare"),
        *(make_entry(index) for index in range(5, 9)),
    )
    assert get_group_counts(local_project, "--by", "category") == [("Rare", 2), ("Common", 4), (None, 4)]
    text = local_project("stats", "--by", "category").stdout
    assert ("  All           9" in text, "counts under each" in text) == (True, True)


def test_a_value_counts_in_the_share_only_if_the_rubric_defines_pass_values(local_project):
    local_project.update_config(rubric=RUBRIC)
    local_project.write_entries(
        make_rating(1, 2), make_rating(2, 5), make_rating(1, True, "tone"), make_entry(1, None, expected="45")
    )
    rows = get_stats_by_group(local_project)
    assert (list(rows), rows["correctness"]["negative_share"]) == (["correctness", "tone"], 0.5)
    assert (rows["tone"]["negative_share"], rows["tone"]["interval"]) == (None, None)
    assert rows["tone"]["reasons"]["negative_share"] == "no verdict is positive or negative"
    assert rows["tone"]["distributions"] == []


def test_numeric_criteria_have_the_same_bins_in_every_group(local_project):
    local_project.update_config(rubric=RUBRIC)
    local_project.write_entries(
        *(make_rating(index, value, reviewer="qa-1") for index, value in enumerate([1, 1, 4])),
        make_rating(0, 5, reviewer="qa-2"),
        *(make_rating(index, index / 20, "helpfulness", reviewer="qa-2") for index in range(6, 21)),
        make_rating(0, 10**400, "tone"),
    )
    rows = local_project("stats", "--by", "reviewer", "--format", "json").json["rows"]
    first, second, helpfulness = (distribution for row in rows for distribution in row["distributions"])
    assert (first["mean"], first["median"]) == (2, 1)
    assert [
        [histogram_bin["count"] for histogram_bin in distribution["bins"]]
        for distribution in (first, second, helpfulness)
    ] == [
        [2, 0, 0, 1, 0],
        [0, 0, 0, 0, 1],
        [0, 0, 0, 2, 2, 2, 2, 2, 2, 3],
    ]
    assert helpfulness["bins"][3] == {"low": 0.3, "high": 0.4, "count": 2}
    text = local_project("stats", "--by", "reviewer").stdout
    assert "  qa-1          3     2       1   2   0   0   1   0\n" in text
    assert "0+  0.1+  0.2+" in text


def test_version_week_and_tags_are_read_from_the_trace(local_project):
    write_traces_file(
        local_project,
        {"agent_version": "2", "time": "2027-01-04T00:30:00+01:00", "tags": {"app:env": "prod"}},
        {"agent_version": "2", "time": "2027-01-04T00:30:00Z"},
        {},
    )
    local_project.write_entries(make_entry(0), make_entry(1, agent_version="1"), make_entry(2), make_entry(3))
    assert get_group_counts(local_project, "--by", "agent_version") == [("1", 1), ("2", 1), (None, 2)]
    assert get_group_counts(local_project, "--by", "week") == [("2026-W53", 1), ("2027-W01", 1), (None, 2)]
    assert get_group_counts(local_project, "--by", "tag:app:env") == [("prod", 1), (None, 3)]
    assert local_project("stats", "--by", "week", "--format", "json").json["without_trace"] == 1
    assert "with no trace that tells it: 1." in local_project("stats", "--by", "tag:app:env").stdout


def test_each_turn_of_a_session_has_its_own_week(local_project):
    days = ["2026-01-05", "2026-01-12"]
    turns = [{"session": "s", "event": event} for event in "ab"]
    write_traces_file(
        local_project, *(turn | {"trace": None, "time": day} for turn, day in zip(turns, days, strict=True))
    )
    local_project.write_entries(*turns)
    assert get_group_counts(local_project, "--by", "week") == [("2026-W02", 1), ("2026-W03", 1)]


def test_only_data_missing_from_the_files_is_requested(fbr, service, server):
    server.add_trace(make_trace_id(3), job=JOB_KEY)
    fbr.write_entries(service.make_address(8) | {"agent_version": "0.9"})
    fbr.write_entries(service.make_address(9), name="archive/main/a.yaml")
    for grouping in ("category", "name", "reviewer", "agent_version"):
        fbr("stats", "--by", grouping)
    assert server.requests == []
    fbr.write_entries(service.make_address(2), {"job": JOB_KEY}, name="feedback/b.yaml")
    assert get_group_counts(fbr, "--by", "agent_version") == [("0.9", 1), ("1.2.0", 2), (None, 1)]
    requests_text = str([(request.path, request.query) for request in server.requests])
    assert [index for index in (2, 8, 9) if make_trace_id(index)[-12:] in requests_text] == [2]


def test_versions_are_not_requested_from_a_service_without_versions(google, tmp_path):
    fbr = Project.from_service(google, tmp_path)
    fbr.write_entries(google.make_address(1))
    assert (get_group_counts(fbr, "--by", "agent_version"), google.server.requests) == ([(None, 1)], [])


def test_a_service_error_prints_no_table(fbr, service):
    fbr.write_entries(service.make_address(1))
    fbr.env = {}
    result = fbr("stats", "--by", "week", exit_code=1)
    assert (result.stdout, "target `main`" in result.stderr) == ("", True)


def test_each_entry_counts_once_whether_shared_or_archived(local_project):
    local_project.update_config(
        {"main": {"backend": "local"}, "other": {"backend": "local", "database": "other.db"}}
    )
    local_project.write_entries(make_entry(1), make_entry(2))
    local_project.write_entries(make_entry(2, "positive"), make_entry(3), name="archive/main/a.yaml")
    row = get_stats_by_group(local_project)[None]
    assert (row["count"], row["negative"]) == (3, 3)


def test_name_and_reviewer_filter_entries_and_invalid_values_are_rejected(local_project):
    local_project.write_entries(
        make_rating(1, 2, reviewer="qa-1"), make_rating(1, 2, reviewer="qa-2"), make_entry(1, reviewer="qa-1")
    )
    assert get_group_counts(local_project, "--name", "correctness", "--reviewer", "qa-1") == [
        ("correctness", 1)
    ]
    assert "did you mean `correctness`?" in local_project("stats", "--name", "corectness", exit_code=2).stderr
    for grouping in ("tag", "tag:", "week:1", "colour"):
        assert "week or tag:KEY" in local_project("stats", "--by", grouping, exit_code=2).stderr


def test_stats_succeeds_with_no_entries(local_project):
    assert local_project("stats").stdout == "There are no verdicts.\n"
    assert local_project("stats", "--format", "json").json["total"]["negative_share"] is None


def test_the_python_api_returns_the_same_metrics(local_project):
    local_project.write_entries(
        make_entry(1, categories="Tone", reviewer="a"), make_entry(1, "positive", reviewer="b")
    )
    with reconciler.open_project(local_project.root) as project:
        statistics, agreement = project.stats(by="category"), project.agreement()
    assert [(row.group, row.disputed, row.rate) for row in statistics.rows] == [("Tone", 1, 0)]
    assert [(pair.reviewers, pair.kappa) for pair in agreement.criteria[0].pairs] == [(("a", "b"), 0)]
