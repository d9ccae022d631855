"""The Markdown plan, rendered as GitHub renders it."""

import re

import pytest

from tests.helpers.markdown import RenderedMarkdown
from tests.helpers.platforms import sanitize_file_name
from tests.helpers.service_drivers import make_trace_id

MARKUP_STRINGS = [
    "```\n# heading\n```",
    "~~~\n" + "`" * 40 + "\n<img src=x>",
    "</code></pre></details><script>alert(1)</script>",
    "| a | b |\n|---|---|\n[link](https://example.com) www.example.com @someone #1",
    "<!-- open",
    "\r```\r<b>bold</b>",
]


def get_markdown_plan(fbr, exit_code=0):
    return fbr("plan", "--format", "markdown", exit_code=exit_code).stdout


@pytest.mark.parametrize("text", MARKUP_STRINGS)
def test_untrusted_text_is_escaped_in_every_field(fbr, service, text):
    def render_plan(text):
        fields = {"key": text, "comment": text, "categories": [text], "metadata": {text: text}}
        file_name = f"feedback/{sanitize_file_name(text)}.yaml"
        fbr.update_config({text: service.target})
        service.edit_comment(*service.get_records(), text)
        fbr.write_entries(
            service.make_address(2) | fields, service.make_address(3) | {"id": text}, name=file_name
        )
        rendered = RenderedMarkdown(get_markdown_plan(fbr, 1))
        (fbr.root / file_name).unlink()
        return rendered

    fbr.write_entries(service.make_address(1))
    fbr.apply_and_verify()
    fbr.write_entries()
    plain_page, markup_page = render_plan("plain"), render_plan(text)
    assert markup_page.tags == plain_page.tags
    assert re.sub("[0-9a-f]{32}", "", markup_page.prose) == re.sub("[0-9a-f]{32}", "", plain_page.prose)
    assert re.split("[\r\n]", text)[-1] in markup_page.code


def test_section_order_is_summary_then_destructive_changes_then_runs(local_project):
    local_project.write_entries({"trace": make_trace_id(1)})
    local_project.apply_and_verify()
    local_project.write_entries({"trace": make_trace_id(2)})
    text = get_markdown_plan(local_project)
    assert text.startswith("**Plan: 1 to create, 0 to update, 0 to replace, 1 to delete.")
    assert (
        text.index("- delete")
        < text.index("Negative runs")
        < text.index("+ overall: negative")
        < text.index("feedback/a.yaml:2")
    )


@pytest.mark.parametrize(("delete_count", "all_shown"), [(3, True), (250, True), (2000, False)])
def test_a_large_plan_fits_the_size_limit_and_prioritizes_counts_and_deletes(
    local_project, delete_count, all_shown
):
    local_project.write_entries(
        *({"trace": make_trace_id(n), "comment": "😀 old words\n" * 40} for n in range(delete_count))
    )
    local_project("apply")
    large_entries = [{"trace": make_trace_id(9000), "comment": "x" * 1_000_000, "categories": "after"}]
    large_entries += [{"trace": make_trace_id(9001), "comment": "line\n" * 100_000}]
    local_project.write_entries(
        *large_entries, *({"trace": make_trace_id(n), "comment": "日本語" * 50} for n in range(5000, 6000))
    )
    text = get_markdown_plan(local_project)
    assert 55_000 < len(text.encode()) <= 65_536
    assert f"1,002 to create, 0 to update, 0 to replace, {delete_count:,} to delete" in text
    page = RenderedMarkdown(text)
    shown_count = page.code.count("- delete") + page.code.count("+ overall")
    omitted_count = sum(
        int(n.replace(",", ""))
        for n in re.findall(r"Omitted to fit the size limit: ([\d,]+) change", page.prose)
    )
    assert shown_count + omitted_count == delete_count + 1002
    assert (page.code.count("- delete") == delete_count) == all_shown
    if delete_count == 3:
        assert re.search(r"\[after\] \| x+…\n", page.code)
