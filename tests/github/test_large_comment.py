"""A week of reviews in one comment."""

import re

import pytest

from reconciler import open_project
from reconciler.backends.uipath.backend import UiPathBackend
from reconciler.render.plan.markdown import render_plan_markdown
from tests.helpers.markdown import RenderedMarkdown
from tests.helpers.service_drivers import make_trace_id

pytestmark = pytest.mark.slow

MLFLOW_URL = (
    "https://mlflow.platform.example.com/#/experiments/481516234248151623/traces?selectedEvaluationId=tr-"
)


@pytest.mark.parametrize(
    "sentence", ["The order has left the warehouse. ", "ご注文の商品は倉庫から発送されました。"]
)
def test_113_runs_with_three_verdicts_fit_beside_a_delete_and_an_overwrite(
    repo, server, entries, monkeypatch, sentence
):
    monkeypatch.setattr(UiPathBackend, "get_trace_url", lambda self, address: MLFLOW_URL + address.parent_id)
    verdicts = []
    for number in range(100, 213):
        server.add_trace(
            make_trace_id(number), prompt=f"q{number} {sentence * 9}", output=f"a{number} {sentence * 90}"
        )
        run = {"trace": make_trace_id(number), "span": "agent", "reviewer": "reviewer-1@example.com"}
        verdicts.append(run | {"comment": sentence * 5, "categories": ["Output"]})
        verdicts += [run | {"name": name, "value": 4} for name in ("correctness", "groundedness")]
    new_comment = (sentence * 12).strip()
    repo.fbr.write_entries(*verdicts, entries[1] | {"comment": new_comment}, entries[2])
    pull = repo.open_pull()
    repo.run_pull_job(pull, context="true")
    (comment,) = repo.get_comments(pull)
    code = RenderedMarkdown(comment).code
    assert 55_000 < len(comment.encode()) < 65_536
    for pattern in (
        r"prompt: q\d+ ",
        r"output: a\d+ ",
        r"\+ \S+: negative",
        "correctness: 4",
        "groundedness: 4",
    ):
        assert len(re.findall(pattern, code)) == 113
    assert all(comment.count(MLFLOW_URL + make_trace_id(number)) == 1 for number in range(100, 213))
    assert "-   comment: c0\n" in code
    assert f"-   comment: c1\n+   comment: {new_comment}\n" in code
    assert len(re.search("fbr:shown (.*)-->", comment)[1].split()) == 2


def test_only_the_overwrites_that_were_shown_in_full_have_fingerprints(local_project):
    def write_comments(word, **metadata):
        entries = [{"trace": make_trace_id(n), "comment": f"{word} {n} {'x' * 200}"} for n in range(40)]
        local_project.write_entries(entries[0] | {"metadata": metadata}, *entries[1:], *created_entries)

    created_entries = []
    write_comments("old", **{f"key_{index}": "value" for index in range(300)})
    local_project.apply_and_verify()
    created_entries = [{"trace": make_trace_id(n), "comment": "created"} for n in range(100, 150)]
    write_comments("new")
    with open_project(local_project.root) as project:
        page = render_plan_markdown(project.plan(), 16_000, bytes_per_visible_change=21)
    shown_numbers = set(map(int, re.findall(r"-   comment: old (\d+)", page.text)))
    assert 0 in shown_numbers
    assert 10 < len(shown_numbers) < 40
    assert "created" not in page.text
    assert {change.address.trace for change in page.visible_changes} == set(
        map(make_trace_id, shown_numbers - {0})
    )
