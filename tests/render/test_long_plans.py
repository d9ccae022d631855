"""Plans with many changes, and trace links."""

import pytest

from reconciler.backends.local.backend import LocalBackend
from tests.helpers.markdown import RenderedMarkdown
from tests.helpers.service_drivers import make_trace_id


def make_entries(category, count=14):
    return [
        {"trace": make_trace_id(index), "comment": f"c{index}", "categories": [category, f"Own {index % 2}"]}
        for index in range(count)
    ]


@pytest.mark.parametrize("output_format", ["text", "markdown"])
def test_a_long_plan_starts_with_counts_by_criterion_and_category(local_project, output_format):
    local_project.update_config(rubric={"criteria": {"score": {"pass_from": 2}}})
    scores = [
        {"trace": make_trace_id(index), "sentiment": None, "name": "score", "value": index}
        for index in range(3)
    ]
    local_project.write_entries(*make_entries("Tone", 6), *scores)
    assert "By criterion" not in local_project("plan", "--format", output_format).stdout
    local_project.write_entries(*make_entries("Tone", 7), *scores)
    output = local_project("plan", "--format", output_format).stdout
    assert (
        "By criterion\n  (overall): 7 to create (7 negative)\n  score: 3 to create (1 positive, 2 negative)\n"
        "By category\n  Tone: 7 to create (7 negative)\n  Own 0: 4 to create (4 negative)\n"
    ) in output.partition("\n+ ")[0]
    assert ": 2 (positive)" in output


@pytest.mark.parametrize("output_format", ["text", "markdown"])
def test_identical_edits_are_grouped_and_other_edits_are_listed_separately(local_project, output_format):
    local_project.write_entries(*make_entries("Old name"))
    local_project.apply_and_verify()
    renamed = make_entries("New name")
    local_project.write_entries(*renamed[:-1], renamed[-1] | {"comment": "also reworded"})
    output = local_project("plan", "--format", output_format).stdout
    assert (
        "~ update 13 entries in the same way\n-   categories: Old name\n+   categories: New name\n" in output
    )
    assert (output.count("\n~ "), "and 3 more" in output, "also reworded" in output) == (2, True, True)
    assert ("Omitted" in output, len(local_project.get_plan()["changes"])) == (False, 14)


def test_edits_that_need_yes_are_not_grouped(fbr, service):
    fbr.write_entries(*(service.make_address(index) for index in range(6)))
    fbr.apply_and_verify()
    for id in service.get_records():
        service.edit_comment(id, "portal")
    assert fbr("plan").stdout.count("-   comment: portal") == 6


def test_a_change_links_to_its_trace_if_the_backend_has_a_trace_url(local_project, monkeypatch):
    monkeypatch.setattr(
        LocalBackend, "get_trace_url", lambda self, address: f"http://127.0.0.1/#/t?id={address.parent_id}"
    )
    markup_id = "a) <b>[x](y)`"
    local_project.write_entries({"trace": make_trace_id(1)}, {"session": markup_id, "event": "e"})
    url = f"http://127.0.0.1/#/t?id={make_trace_id(1)}"
    assert (
        local_project.get_plan()["changes"][0]["url"],
        f"    {url}\n" in local_project("plan").stdout,
    ) == (url, True)
    markdown = local_project("plan", "--format", "markdown").stdout
    assert f"[`a0000000`]({url})" in markdown
    assert (RenderedMarkdown(markdown).tags.count("a"), "b" in RenderedMarkdown(markdown).tags) == (2, False)


@pytest.mark.parametrize(
    ("make_value", "expected_line"),
    [("\n".join, "+     changed"), (lambda lines: dict(enumerate(lines)), '+   expected.35: "changed"')],
)
def test_an_edit_near_the_end_of_a_long_expected_value_is_not_truncated(
    local_project, make_value, expected_line
):
    lines = [f"line {index} {'word ' * 10}end" for index in range(40)]
    local_project.write_entries({"trace": make_trace_id(1), "expected": make_value(lines)})
    local_project.apply_and_verify()
    lines[35] = "changed"
    local_project.write_entries({"trace": make_trace_id(1), "expected": make_value(lines)})
    assert expected_line in local_project("plan", "--format", "markdown").stdout
