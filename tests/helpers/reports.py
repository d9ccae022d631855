"""Generates the HTML report, and reads its data without a browser."""

import html
import json
import re

from tests.helpers.service_drivers import make_trace_id

SOURCE_OPTIONS = {
    "reviewers": [],
    "others": ["--source", "human"],
    "judges": ["--source", "judge"],
    "code": ["--source", "code"],
}
# Not compared: they depend on which runs a command fetches, and the report has them as notices.
_DIAGNOSTICS = {"notes": None, "unfiltered": None}


def generate_report(fbr, *options):
    fbr("report", *options)
    return fbr.read_file("report.html")


def get_report_records(fbr, *options):
    pattern = '<script class="records" type="application/json">(.*?)</script>'
    batches = re.findall(pattern, generate_report(fbr, *options))
    return [record for batch in batches for record in json.loads(batch)]


def make_copied_record(number, id_prefix="user", **fields):
    """Return an unmanaged record on trace `number`, for the `feedback` of a row of traces.jsonl."""
    return {"id": f"{id_prefix}-{number}", "trace": make_trace_id(number), "standing": "unmanaged"} | fields


def make_judge_record(number, value, name="judge"):
    return make_copied_record(number, name, name=name, source_type="judge", value=value)


def assert_report_matches_commands(fbr, *options):
    """Assert that each figure equals that of `stats` or `agreement`, as JSON and in the page."""
    report = fbr("report", "--format", "json", *options).json
    commands = [
        (["stats", "--by", statistics["by"], *SOURCE_OPTIONS[source]], statistics)
        for source, groupings in report["statistics"].items()
        for statistics in groupings
    ]
    commands.append((["agreement"], report["agreement"]))
    commands += [(["agreement", "--against", item["against"]], item) for item in report["judge_agreements"]]
    page_lines = _extract_text_lines(fbr.read_file("report.html"))
    for arguments, report_json in commands:
        command_json = fbr(*arguments, *options, "--format", "json").json
        assert command_json | _DIAGNOSTICS == report_json | _DIAGNOSTICS, arguments
        if "name" not in arguments:  # the page has these totals as a chart
            tables = fbr(*arguments, *options).stdout.split("\n\n")
            text = "\n".join(table for table in tables if not table.startswith("By category: any"))
            lines = [re.sub(r"http\S+", "open", line).split() for line in text.splitlines()]
            assert [line for line in lines if line not in page_lines] == [], arguments
    return report


def _extract_text_lines(page):
    text = re.sub("<[^>]*>", "", re.sub("</t[dh]>", " ", page))
    return [html.unescape(line).split() for line in text.splitlines()]
