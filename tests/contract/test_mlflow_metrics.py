"""`stats`, `agreement` and the report with a real MLflow server."""

import mlflow
import pytest
from mlflow.genai.scorers import scorer

from tests.helpers.browser import open_browser_page
from tests.helpers.mlflow_drivers import MLflowRestDriver, create_trace, make_verdict
from tests.helpers.ratings import get_agreement_criteria, get_group_counts

JUDGE_SOURCE = {"by": "some-model", "source_type": "LLM_JUDGE"}


@pytest.fixture
def service(mlflow_proxy, mlflow_url):
    experiment = MLflowRestDriver(mlflow_proxy, mlflow_url)
    mlflow.set_tracking_uri(mlflow_url)
    mlflow.set_experiment(experiment_id=experiment.id)
    return experiment


def test_agent_version_is_read_from_the_trace_model_or_tag(fbr, service, server):
    with mlflow.set_active_model(name="support-v2"):
        model_trace, _ = create_trace()
    mlflow.clear_active_model()
    mlflow.flush_trace_async_logging()
    tagged_trace, untagged_trace = service.add_traces(2)
    mlflow.set_trace_tag(tagged_trace, "app_version", "1.4")
    fbr.write_entries(
        *({"trace": trace} for trace in (model_trace, tagged_trace, untagged_trace, "0" * 31 + "1"))
    )
    assert (get_group_counts(fbr), server.requests) == ([(None, 4)], [])
    assert get_group_counts(fbr, "--by", "agent_version") == [("1.4", 1), ("support-v2", 1), (None, 2)]
    assert get_group_counts(fbr, "--by", "tag:app_version") == [("1.4", 1), (None, 3)]
    assert [count for _, count in get_group_counts(fbr, "--by", "week")] == [3, 1]


def test_judge_agreement_requires_a_rubric_for_its_labels(fbr, service):
    traces = service.add_traces(5)
    service.add_assessment(
        traces[0], "relevance", "no", create_time="2026-01-01T00:00:00Z", **JUDGE_SOURCE
    )  # an earlier run
    ids = [
        service.add_assessment(trace, "relevance", label, **JUDGE_SOURCE)
        for trace, label in zip(traces, ["yes", "yes", "no", "no"], strict=False)
    ]
    service.override_assessment(service.get_assessments(traces[1])[ids[1]], "no")
    service.add_assessment(
        traces[4], "relevance", feedback={"error": {"error_code": "TIMEOUT"}}, **JUDGE_SOURCE
    )
    fbr.write_entries(
        {"trace": traces[0], "reviewer": "qa-1", "sentiment": "positive", "span": "agent"},
        *({"trace": trace, "reviewer": "qa-1"} for trace in traces[1:]),
    )
    assert "did you mean `relevance`?" in fbr("agreement", "--against", "relevanc", exit_code=1).stderr
    assert (
        "specify in the rubric"
        in get_agreement_criteria(fbr, "--against", "relevance")[0]["pairs"][0]["reasons"]["kappa"]
    )

    fbr.update_config(rubric={"criteria": {"relevance": {"values": ["yes", "no"], "pass": ["yes"]}}})
    (overall,) = get_agreement_criteria(fbr, "--against", "relevance")
    (pair,) = overall["pairs"]
    assert (pair["reviewers"], pair["items"], pair["kappa"]) == (["qa-1", "relevance"], 4, 0.5)
    assert (pair["true_positive_rate"], pair["true_negative_rate"]) == (1, pytest.approx(2 / 3))
    (item,) = overall["disagreements"]
    assert item["url"].endswith(f"/experiments/{service.id}/traces?selectedEvaluationId={traces[1]}")
    fbr("agreement", "--against", "relevance", "--min-kappa", "0.6", exit_code=3)


def test_evaluation_scorer_is_distinguished_from_managed_records_of_the_same_name(fbr, service):
    @scorer
    def correct(outputs):
        return outputs == "45"

    rows = [{"inputs": {"question": "Total?"}, "outputs": output} for output in ("45", "40", "41")]
    mlflow.genai.evaluate(data=rows, scorers=[correct])
    traces = mlflow.search_traces(return_type="list")
    fbr.write_entries(*(make_verdict(trace.info.trace_id, name="correct", value=False) for trace in traces))
    fbr.apply_and_verify()
    (pair,) = get_agreement_criteria(fbr, "--against", "correct")[0]["pairs"]
    assert pair["confusion"] == [
        {"reviewer": "false", "judge": "false", "count": 2},
        {"reviewer": "false", "judge": "true", "count": 1},
    ]


def test_report_counts_each_source_separately_and_omits_end_user_ids(fbr, service):
    (trace,) = service.add_traces(1)
    mlflow.set_trace_tag(trace, "app_version", "1.4")
    service.add_assessment(trace, "user_feedback", True, by="end.user@example.com")
    service.add_assessment(trace, "relevance", 0.5, **JUDGE_SOURCE)
    service.add_assessment(trace, "length", 7, source_type="CODE")
    fbr.write_entries({"trace": trace, "reviewer": "qa-1"})
    fbr.apply_and_verify()
    fbr("report")
    assert "end.user" not in fbr.read_file("report.html")
    with open_browser_page() as page:
        page.goto((fbr.root / "report.html").as_uri())
        assert page.locator("#overview h3").all_inner_texts() == [
            *("Reviewers", "End users and others", "Judges", "Code")
        ]
        assert page.locator("#overview .bar b").all_inner_texts() == ["100.0%", "0.0%", "n/a", "n/a"]
        assert page.locator(".by-version .bar > bdi").all_text_contents() == ["1.4"] * 4
        page.click("#views >> text=Records")
        assert page.locator(f".record a[href$='selectedEvaluationId={trace}']").count() == 4
