"""`stats --against` and `--source`, with a judge's records on real servers."""

import pytest

from tests.helpers.cli_runner import Project
from tests.helpers.mlflow_drivers import MLflowRestDriver
from tests.helpers.ratings import get_stats

JUDGE_VALUES = [number % 4 > 0 for number in range(24)]


@pytest.fixture
def mlflow_traces(mlflow_proxy, mlflow_url):
    service = MLflowRestDriver(mlflow_proxy, mlflow_url)
    traces = service.add_traces(len(JUDGE_VALUES))
    for trace, value in zip(traces, JUDGE_VALUES, strict=True):
        service.add_assessment(trace, "judge", value, source_type="LLM_JUDGE")
    service.add_assessment(traces[0], "user_feedback", False)
    return service, traces


@pytest.fixture
def phoenix_traces(phoenix):
    traces = [phoenix.make_address(number)["trace"] for number in range(len(JUDGE_VALUES))]
    for trace, value in zip(traces, JUDGE_VALUES, strict=True):
        result = {"label": str(value).lower(), "score": int(value)}
        phoenix.add_annotation({"trace": trace}, "judge", result=result, annotator_kind="LLM")
    phoenix.add_annotation({"trace": traces[0]})
    return phoenix, traces


@pytest.mark.parametrize("backend", ["mlflow", "phoenix"])
def test_a_judge_is_read_for_the_whole_population(request, tmp_path, backend):
    service, traces = request.getfixturevalue(f"{backend}_traces")
    fbr = Project.from_service(service, tmp_path)
    fbr.update_config(rubric={"criteria": {"judge": {"pass": [True]}}})
    fbr("queue", "create", "q", "--sample", "12")
    fbr.write_entries(*({"trace": trace, "sentiment": "positive"} for trace in traces))
    fbr.apply_and_verify()
    estimate = get_stats(fbr, "--queue", "q", "--against", "judge")["estimate"]
    assert (estimate["judged"], estimate["labelled"]) == (24, 12)
    assert (estimate["judge_pass_rate"], estimate["pass_rate"]) == (0.75, 1)
    assert get_stats(fbr, "--source", "judge", "--since", "1d")["total"]["negative"] == 6
    assert get_stats(fbr, "--source", "judge", "--queue", "q")["total"]["count"] == 12
    assert get_stats(fbr, "--source", "human")["total"]["count"] == 1
