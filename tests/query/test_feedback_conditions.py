"""`--negative`, `--feedback` and `--source` select runs by the verdicts that count."""

import pytest

from tests.helpers.runs import add_local_run, add_run, create_local_project, list_runs
from tests.helpers.service_drivers import make_trace_id

POSITIVE = {"sentiment": "positive"}


@pytest.fixture
def service(request):
    return request.getfixturevalue(getattr(request, "param", "uipath"))


def make_record(number, name, value, source_type="judge", **fields):
    return {
        "id": f"{name}-{number}",
        "trace": make_trace_id(number),
        "standing": "unmanaged",
        "name": name,
        "value": value,
        "source_type": source_type,
    } | fields


@pytest.mark.parametrize("service", ["uipath", "google", "local"], indirect=True)
def test_negative_selects_by_outcome_before_and_after_an_apply(fbr, service):
    runs = [add_run(fbr, service, number) for number in range(6)]
    qa1, qa2, qa3 = ({"reviewer": f"qa-{number}"} for number in (1, 2, 3))
    service.add_unmanaged_record(1)
    fbr.write_entries(
        *(runs[0] | qa1, runs[0] | qa2 | POSITIVE | {"final": True}),
        runs[1] | qa1 | POSITIVE | {"final": True},  # It does not overrule the end user.
        *(runs[2] | qa1, runs[2] | qa2 | POSITIVE, runs[2] | qa3 | POSITIVE),
        *(runs[3] | qa1, runs[3] | qa2 | POSITIVE),
        *(runs[4] | qa1 | POSITIVE, runs[4] | qa1 | {"final": True}),
        runs[5] | qa1 | {"draft": True, "sentiment": None, "comment": "Wrong?"},
    )
    assert list_runs(fbr, "--negative") == [4, 3, 1]
    fbr("apply")
    assert list_runs(fbr, "--negative") == [4, 3, 1]
    assert list_runs(fbr, "--negative", "--reviewed") == [4, 3, 1]


def test_an_entry_stands_in_for_its_record_unless_that_was_edited(fbr, service, server):
    runs = [add_run(fbr, service, number) for number in range(3)]
    fbr.write_entries(runs[0], runs[1], runs[2] | POSITIVE)
    fbr("apply")
    (edited_id,) = (id for id, record in service.get_records().items() if record.sentiment == "positive")
    server.edit_row(edited_id, isPositive=False)
    draft = {"draft": True, "sentiment": None, "comment": "Unsure"}
    fbr.write_entries(runs[0] | POSITIVE, runs[1] | draft, runs[2] | POSITIVE)
    assert list_runs(fbr, "--negative") == [2]


def test_a_value_that_is_not_applicable_is_not_negative(tmp_path):
    criterion = {"values": ["good", "bad"], "pass": ["good"], "not_applicable": ["N/A"]}
    fbr = create_local_project(tmp_path, 2, rubric={"criteria": {"tone": criterion}})
    verdict = {"name": "tone", "sentiment": None}
    fbr.write_entries(
        verdict | {"trace": make_trace_id(1), "value": "N/A"},
        verdict | {"trace": make_trace_id(2), "value": "bad"},
    )
    assert list_runs(fbr, "--negative") == list_runs(fbr, "--feedback", "tone=negative") == [2]


@pytest.fixture
def judged_project(tmp_path):
    fbr = create_local_project(tmp_path, 0)
    records = {
        1: [("score", 0.2), ("safe", True), ("tone", "Very rude")],
        2: [("score", 0.5), ("safe", False), ("tone", "kind")],
        3: [("score", "N/A"), ("safe", 1, "code")],
        4: [("score", 0, "human")],
        5: [],
    }
    for number, fields in records.items():
        feedback = [make_record(number, *values) for values in fields]
        add_local_run(fbr, number, input=f"Question {number}", feedback=feedback)
    entry = {"trace": make_trace_id(5), "name": "score", "sentiment": None, "reviewer": "qa-1"}
    fbr.write_entries(entry | {"value": 0.1}, entry | {"value": 0.9, "final": True})
    return fbr


@pytest.mark.parametrize(
    ("conditions", "source", "expected"),
    [
        (["score<0.5"], None, [4, 1]),
        (["score <= 0.5"], "judge", [2, 1]),
        (["score>0.5"], None, [5]),
        (["score>=.5"], "human", [5]),
        (["score=0"], None, [4]),
        (["score!=0.50"], None, [5, 4, 1]),
        (["score=n/a"], None, [3]),
        (["safe=true"], None, [1]),
        (["safe==1"], "code", [3]),
        (["safe<0.5"], None, [2]),
        (["safe!=True"], None, [2]),
        (["tone=very rude"], None, [1]),
        (["score>0", "safe=false"], None, [2]),
    ],
)
def test_feedback_compares_values(judged_project, conditions, source, expected):
    options = [*(f"--feedback={text}" for text in conditions), *([f"--source={source}"] if source else [])]
    assert list_runs(judged_project, *options) == expected


def test_a_misspelled_name_gets_a_notice(judged_project):
    assert "no feedback with the name `scroe`" in judged_project("traces", "--feedback", "scroe<1").stderr


def test_source_restricts_negative(tmp_path):
    fbr = create_local_project(tmp_path, 1)
    add_local_run(fbr, 2, input="Question 2", feedback=[make_record(2, "safe", None, sentiment="negative")])
    fbr.write_entries({"trace": make_trace_id(1)})
    fbr("apply")
    assert [list_runs(fbr, "--negative", "--source", source) for source in ("human", "judge")] == [[1], [2]]
