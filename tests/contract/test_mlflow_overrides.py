"""Overridden assessments, as MLflow's UI creates them, on a real server."""

import pytest

import reconciler
from tests.helpers.mlflow_drivers import MLflowRestDriver, list_records_by_id, make_verdict


@pytest.fixture
def service(mlflow_proxy, mlflow_url):
    return MLflowRestDriver(mlflow_proxy, mlflow_url)


@pytest.fixture
def trace(service):
    return service.add_trace_summary()


@pytest.fixture
def managed_assessment(fbr, service, trace):
    details = {"comment": "Close", "categories": ["Output"], "metadata": {"ticket": 12}}
    fbr.write_entries(make_verdict(trace, name="stars", value=2, reviewer="qa-1", **details))
    fbr.apply_and_verify()
    return service.get_single_assessment(trace)


def test_only_the_override_of_an_unmanaged_verdict_is_listed_and_imported(fbr, service, trace):
    overridden_id = service.add_assessment(trace, "correct", True)
    override_id = service.override_assessment(service.get_single_assessment(trace), False)["assessment_id"]
    assert list(list_records_by_id(fbr)) == [override_id]
    assert list_records_by_id(fbr, "--overridden")[overridden_id]["overridden"] is True
    assert "Imported 1 record" in fbr("import").stdout
    fbr.apply_and_verify()
    assert (
        list_records_by_id(fbr)[override_id]["standing"],
        list_records_by_id(fbr)[override_id]["value"],
    ) == ("managed", False)
    assert "metadata" not in service.get_assessments(trace)[overridden_id]


def test_override_of_an_adopted_override_is_unmanaged(fbr, service, trace):
    service.add_assessment(trace, "correct", True, source_type="LLM_JUDGE")
    adopted_id = service.override_assessment(service.get_single_assessment(trace), False)["assessment_id"]
    fbr("import")
    fbr.apply_and_verify()
    last_override_id = service.override_assessment(service.get_assessments(trace)[adopted_id], True)[
        "assessment_id"
    ]
    assert (
        list_records_by_id(fbr)[last_override_id]["owner"],
        list_records_by_id(fbr)[last_override_id]["feature"],
    ) == (None, "override")
    assert fbr.get_planned_actions() == [("replace", True)]


def test_deleting_an_override_reports_the_assessment_that_becomes_valid(fbr, service, trace):
    overridden_id = service.add_assessment(trace, "correct", True)
    override_id = service.override_assessment(service.get_single_assessment(trace), False)["assessment_id"]
    fbr.write_entries(make_verdict(trace, name="correct", value=False, id=override_id))
    fbr.apply_and_verify()
    fbr.write_entries()
    assert f"it overrides {overridden_id}" in fbr.apply_and_verify("--yes").stdout
    assert service.get_single_assessment(trace)["valid"] is True


@pytest.mark.parametrize("changes", [{}, {"metadata": {}}, {"assessment_name": "score"}])
def test_pull_treats_a_reviewers_own_override_as_an_edit(fbr, service, trace, managed_assessment, changes):
    first_override = service.override_assessment(managed_assessment, 3, **changes)
    last_override = service.override_assessment(
        first_override, 5, rationale="It is right", source=managed_assessment["source"]
    )
    assert fbr.get_planned_actions() == [("replace", True)]
    assert "Imported 0 records" in fbr("import").stdout
    fbr("pull")
    assert fbr.get_planned_actions() == [("update", False)]
    fbr.apply_and_verify()
    record = fbr("show", managed_assessment["assessment_id"], "--format", "json").json
    fields = [record[name] for name in ("name", "value", "comment", "categories", "metadata")]
    assert fields == ["stars", 5, "It is right", ["Output"], {"ticket": 12}]

    assessments = service.get_assessments(trace)
    assert assessments[last_override["assessment_id"]] == last_override
    assert (
        assessments[managed_assessment["assessment_id"]]["feedback"] == managed_assessment["feedback"]
    )  # the original value is preserved


def list_verdicts(fbr):
    entries = reconciler.open_project(fbr.root).entries()
    return sorted((entry.identity.reviewer or "", *entry.content.value_fields.values()) for entry in entries)


def test_pull_adds_another_reviewers_override_as_their_entry(fbr, service, trace, managed_assessment):
    override = service.override_assessment(managed_assessment, 5, rationale="It is right")
    original_text = fbr.read_file()
    assert "lead overrode the record with 5" in fbr("plan").stdout
    assert "reviewer lead): overrides feedback/a.yaml:2" in fbr("pull").stdout
    assert (fbr.read_file(), list_verdicts(fbr)) == (original_text, [("lead", 5), ("qa-1", 2)])
    assert fbr("pull").stdout == "Pulled 0 edits.\n"
    assert fbr.get_planned_actions() == [("update", False)]
    fbr.apply_and_verify()
    assert service.get_assessments(trace).keys() == {
        managed_assessment["assessment_id"],
        override["assessment_id"],
    }
    assert fbr("agreement", "--format", "json").json["criteria"][0]["pairs"][0]["observed"] == 0

    last_override = service.get_assessments(trace)[override["assessment_id"]]
    service.override_assessment(last_override, 4, source={"source_type": "HUMAN", "source_id": "qa-2"})
    fbr.write_file("feedback/a.yaml", original_text.replace('"value": 2', '"value": 1'))
    fbr("pull")
    assert fbr.get_planned_actions() == [("update", False)] * 2
    fbr.apply_and_verify()
    assert list_verdicts(fbr) == [("lead", 5), ("qa-1", 1), ("qa-2", 4)]
    assert {record["standing"] for record in list_records_by_id(fbr, "--overridden").values()} == {"managed"}


def test_an_override_that_an_earlier_release_pulled_plans_no_change(fbr, service, managed_assessment):
    service.override_assessment(managed_assessment, 5)
    fbr.write_file("feedback/a.yaml", fbr.read_file().replace('"value": 2', '"value": 5'))
    fbr.apply_and_verify()
    assert fbr("pull").stdout == "Pulled 0 edits.\n"
    fbr.write_file("feedback/a.yaml", fbr.read_file().replace('"value": 5', '"value": 2'))
    fbr("pull")
    fbr.apply_and_verify()
    assert list_verdicts(fbr) == [("lead", 5), ("qa-1", 2)]


@pytest.mark.parametrize(
    ("source_type", "author", "message"),
    [("LLM_JUDGE", "qa-1", "not from a person"), ("HUMAN", "qa-2", "has an entry at feedback/b.yaml:2")],
)
def test_an_override_that_can_get_no_entry_is_a_conflict(
    fbr, service, trace, managed_assessment, source_type, author, message
):
    fbr.write_entries(make_verdict(trace, name="stars", value=3, reviewer="qa-2"), name="feedback/b.yaml")
    service.override_assessment(
        managed_assessment, 5, source={"source_type": source_type, "source_id": author}
    )
    assert message in fbr("pull", exit_code=1).stdout
    assert list_verdicts(fbr) == [("qa-1", 2), ("qa-2", 3)]


def test_replacing_an_overridden_record_requires_yes_and_preserves_the_override(
    fbr, service, trace, managed_assessment
):
    override = service.override_assessment(managed_assessment, 5)
    assert "remains in MLflow" in fbr("apply", exit_code=3).stdout
    fbr.apply_and_verify("--yes")
    records = list_records_by_id(fbr, "--overridden").values()
    assert {(record["value"], record["owner"]) for record in records} == {(2, "qa"), (5, None)}
    fbr.write_entries()
    fbr.apply_and_verify("--yes")
    assert service.get_single_assessment(trace) == override


def test_override_equal_to_the_entry_plans_no_change(fbr, service, managed_assessment):
    service.override_assessment(managed_assessment, 2)
    assert fbr.get_planned_actions() == []


def test_newest_override_takes_precedence(fbr, service, managed_assessment):
    for value, day in ((5, "02"), (4, "01")):
        service.override_assessment(managed_assessment, value, create_time=f"2026-02-{day}T12:00:00Z")
    fbr("pull")
    assert list_verdicts(fbr) == [("lead", 5), ("qa-1", 2)]


def test_override_created_after_the_plan_aborts_the_update(fbr, service, server, trace, managed_assessment):
    fbr.write_entries(make_verdict(trace, name="stars", value=3, reviewer="qa-1"))
    server.inject_fault(lambda: service.override_assessment(managed_assessment, 5), server.GET)
    assert "the record changed after the plan" in fbr("apply", exit_code=1).text
    assert (
        service.get_assessments(trace)[managed_assessment["assessment_id"]]["feedback"]
        == managed_assessment["feedback"]
    )


def test_pull_copies_the_override_of_a_managed_expectation(fbr, service, trace):
    fbr.write_entries(make_verdict(trace, expected="45 euros"))
    fbr.apply_and_verify()
    service.override_assessment(service.get_single_assessment(trace), "46 euros")
    fbr("pull")
    assert list_verdicts(fbr) == [("", "45 euros"), ("lead", "46 euros")]
    fbr.apply_and_verify()


def test_overridden_verdict_cannot_be_adopted(fbr, service, server, trace):
    overridden_id = service.add_assessment(trace, "correct", True)
    service.override_assessment(service.get_single_assessment(trace), False)
    fbr.write_entries(make_verdict(trace, name="correct", value=True, id=overridden_id))
    assert "overrid" in fbr("apply", "--yes", exit_code=1).stdout
    assert server.write_count == 0


def test_an_override_that_lacks_a_required_comment_is_pulled_as_a_draft(fbr, service, trace):
    fbr.update_config(rubric={"criteria": {"stars": {"pass_from": 4}}, "negative_needs": ["comment"]})
    fbr.write_entries(make_verdict(trace, name="stars", value=5, reviewer="qa-1"))
    fbr.apply_and_verify()
    service.override_assessment(service.get_single_assessment(trace), 1)
    assert "it is a draft, as the rubric requires `comment`" in fbr("pull").stdout
    assert fbr("pull").stdout == "Pulled 0 edits.\n"
    fbr("edit", "--reviewer", "lead", "--comment", "Wrong total", "--unset", "draft")
    fbr.apply_and_verify("--yes")
    assert len(service.get_assessments(trace)) == 2


def test_pull_says_that_an_overridden_final_entry_still_decides(fbr, service, trace):
    fbr.write_entries(make_verdict(trace, name="stars", value=5, final=True))
    fbr.apply_and_verify()
    service.override_assessment(service.get_single_assessment(trace), 1)
    assert "that final entry still decides" in fbr("pull").stdout
