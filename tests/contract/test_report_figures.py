"""The HTML report's charts, agreement and queues, in a browser."""

import re
import zlib

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import open_browser_page
from tests.helpers.ratings import (
    RUBRIC,
    get_stats_by_group,
    make_entry,
    make_rating,
    make_ratings,
    write_traces_file,
)
from tests.helpers.report_browser import NARROW_VIEWPORT, find_overflowing_elements, open_report_page
from tests.helpers.reports import make_copied_record, make_judge_record


@pytest.fixture(scope="module")
def browser():
    with open_browser_page() as page:
        yield page.context.browser


@pytest.fixture
def fbr(local_project):
    local_project.update_config(rubric=RUBRIC)
    return local_project


@pytest.fixture
def open_report(fbr, browser):
    with open_report_page(browser, fbr) as generate_and_open:
        yield generate_and_open


def get_bars(page, chart):
    """Return the label and the figure of each visible bar in `chart`."""
    bars = page.locator(f".by-{chart} .bar:visible")
    return list(zip(bars.locator("bdi").all_inner_texts(), bars.locator("b").all_inner_texts(), strict=True))


def write_version_project(fbr):
    """Write 20 runs per version. Reviewers fail 8, 4 and 15; end users approve of all runs of 1.10."""
    rows, entries = [], []
    for version, negative_count in {"1.8": 8, "1.9": 4, "1.10": 15}.items():
        for index in range(20):
            number = len(rows)
            feedback = [make_copied_record(number, sentiment="positive")] if version == "1.10" else []
            rows.append({"agent_version": version, "feedback": feedback})
            entries += [
                make_entry(number, "negative" if index < negative_count else "positive"),
                make_rating(number, 5),
            ]
    write_traces_file(fbr, *rows)
    fbr.write_entries(*entries)


def test_charts_pool_neither_sources_nor_criteria(fbr, open_report):
    write_version_project(fbr)
    page = open_report()
    assert get_bars(page, "name") == [("(overall)", "45.0%"), ("correctness", "0.0%"), ("(overall)", "0.0%")]
    page.select_option("#rank", "share")
    assert get_bars(page, "version") == [("1.10", "75.0%"), ("1.8", "40.0%"), ("1.9", "20.0%")]
    assert "Reviewers: (overall)" in page.inner_text(".by-version:visible figcaption")
    page.click("#overview figure:has-text('End users') .bar")
    expect(page.locator(".by-version:visible figcaption")).to_contain_text("End users and others: (overall)")
    assert get_bars(page, "version") == [("1.10", "0.0%")]

    page.select_option("#series", label="Reviewers: (overall)")
    page.press(".by-version .bar:visible:has-text('1.9')", "Enter")
    expect(page.locator(".record")).to_have_count(20)
    page.click("#views >> text=Statistics")
    assert len(get_bars(page, "version")) == 3  # the filter of the records does not affect the charts


def test_versions_are_compared_with_each_baseline_as_in_stats(fbr, open_report):
    write_version_project(fbr)
    page = open_report()
    assert page.input_value("[name=baseline]:visible") == "1.9"
    assert "1.10 is worse than 1.9" in page.inner_text(".comparison:visible")
    for baseline, expected_styles in {"1.9": ["worse", "inconclusive"], "1.10": ["better", "better"]}.items():
        page.select_option("[name=baseline]:visible", baseline)
        rows = get_stats_by_group(fbr, "--by", "agent_version", "--overall", "--baseline", baseline)
        del rows[baseline]
        expected = [
            "{:+.1f} points ({:+.1f} to {:+.1f}), {}".format(
                *(100 * number for number in (row["difference"], *row["difference_interval"])), style
            )
            for row, style in zip(reversed(rows.values()), expected_styles, strict=True)
        ]
        assert page.locator(".comparison:visible .figure").all_inner_texts() == expected


def test_versions_and_weeks_outlive_the_trace(fbr, open_report):
    write_traces_file(fbr, {"agent_version": "2", "time": "2026-01-20T00:00:00Z"})
    fbr.write_entries(make_entry(0), make_entry(3))
    fields = {"metadata": {"agent_version": "1"}, "trace_time": "2025-12-30T00:00:00Z"}
    fbr.write_entries(
        make_entry(1, **fields), make_entry(2, "positive", **fields), name="archive/main/a.yaml"
    )
    page = open_report()
    assert get_bars(page, "version") == [("2", "100.0%"), ("1", "50.0%"), ("(none)", "100.0%")]
    assert [text.split() for text in page.locator(".column").all_inner_texts()] == [
        ["50.0%", "W01", "Dec", "29"],
        ["100.0%", "W04", "Jan", "19"],
    ]
    assert page.locator(".after-gap").count() == 1
    assert "time is unknown: 1." in page.inner_text(".by-week")
    page.click(".column")
    expect(page.locator("#matches")).to_contain_text("2 of 4 records")


def test_uncategorized_failures_do_not_set_the_scale_and_no_category_is_clipped(fbr, open_report):
    names = [f"Failure mode number {number}: the agent skips the stock check" for number in range(15)]
    categories = [[name] for number, name in enumerate(names) for _ in range(1 + number)] + [[]] * 400
    fbr.write_entries(*(make_entry(number, categories=names) for number, names in enumerate(categories)))
    page = open_report()
    assert [label for label, _ in get_bars(page, "category")] == names[:2:-1]
    track, bar = (rect.bounding_box()["width"] for rect in page.locator(".by-category rect").all()[:2])
    assert bar / track == pytest.approx(15 / 520 / 0.05, abs=0.01)
    page.click("text=Show 4 more")
    assert get_bars(page, "category")[-2:] == [(names[0], "0.2%"), ("(none)", "76.9%")]
    assert find_overflowing_elements(page, ".bar bdi, html") == []
    page.set_viewport_size(NARROW_VIEWPORT)
    assert find_overflowing_elements(page, ".bar bdi, html") == []


def test_disputed_and_not_applicable_items_are_outside_the_share(fbr, open_report):
    fbr.update_config(
        rubric={"criteria": {"tone": {"values": [1, 2], "pass": [2], "not_applicable": ["N/A"]}}}
    )
    fbr.write_entries(*make_ratings({"qa-1": [1, 2, 2, "N/A"], "qa-2": [1, 2, 1]}, "tone"))
    page = open_report()
    assert page.locator(".totals b").all_inner_texts() == ["50.0%", "3", "1", "1"]
    page.click(".totals >> text=disputed")
    expect(page.locator(".record .badge")).to_have_text(["disputed"] * 2)


def test_agreement_has_judges_and_every_disagreement(fbr, open_report):
    write_traces_file(
        fbr, *({"feedback": [make_judge_record(number, 1, "correctness")]} for number in range(3))
    )
    fbr.write_entries(*make_ratings({"qa-1": [1] * 520, "qa-2": [1, 1, *[5] * 518]}))
    page = open_report(url_fragment="#view=agreement")
    assert page.locator(".agreement h2").all_inner_texts() == [
        "Among reviewers",
        "Against the judge correctness",
    ]
    page.click("summary:text('518 disagreements')")
    while (more_button := page.locator(".more-rows:visible")).count():
        more_button.dispatch_event("click")
    item_links = page.locator(".disagreements[open] td:first-child a")
    assert len(set(item_links.all_text_contents())) == 518
    item_links.last.click()
    expect(page.locator(".record")).to_have_count(2)


def test_queue_progress_is_that_of_queue_status(fbr, open_report):
    write_traces_file(fbr, *({"time": "2026-01-01T00:00:00Z"} for _ in range(4)))
    fbr("queue", "create", "week-1", "--assign", "qa-1")
    assert "0 of 4 runs done" in open_report().inner_text("body")
    fbr.write_entries(make_entry(0, reviewer="qa-1"))
    page = open_report(url_fragment="#view=queues")
    assert page.inner_text(".queue").split() == fbr("queue", "status", "week-1").stdout.split()
    assert page.locator("progress").evaluate("node => node.position") == 0.25


def test_every_bar_is_printed_when_backgrounds_are_disabled(fbr, open_report):
    fbr.write_entries(*(make_entry(number, categories=[f"Category {number}"]) for number in range(25)))
    page = open_report()
    page.emulate_media(color_scheme="dark")
    streams = re.findall(rb"stream\n(x.*?)\nendstream", page.pdf(print_background=False), re.DOTALL)
    drawing = b"".join(map(zlib.decompress, streams))
    assert len(re.findall(rb"\.9098 \.5647 \.6078 rg", drawing)) == 25
