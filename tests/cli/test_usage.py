"""Invalid flags."""

import re

import pytest

from reconciler.cli.application import COMMANDS
from tests.helpers.service_drivers import make_trace_id

TRACE_ID = make_trace_id(1)


@pytest.mark.parametrize(
    ("flags", "expected_error"),
    [
        (f"add --trace-id {TRACE_ID}", "has no `sentiment`"),
        (f"add --trace-id {TRACE_ID} --positive --negative", "exclude each other"),
        (f"add --trace-id {TRACE_ID} --job-key {TRACE_ID} --positive", "needs one address"),
        ("add --session s --event e --span-id agent --positive", "needs one address"),
        (f"add --trace-id {TRACE_ID} --positive --comment a --comment-file b", "exclude each other"),
        (f"add --trace-id {TRACE_ID} --positive --comment-file - --metadata-file -", "exclude each other"),
        (f"add --trace-id {TRACE_ID} --positive --comment-file nowhere", "cannot be read"),
        (f"add --trace-id {TRACE_ID} --positive --metadata {{", "not JSON"),
        (f"add --trace-id {TRACE_ID} --positive --metadata [1]", "JSON object"),
        (f'add --trace-id {TRACE_ID} --positive --metadata {{"a":NaN}}', "JSON object"),
        (f'add --trace-id {TRACE_ID} --positive --metadata {{"_fbr":1}}', "reserved"),
        (f"add --trace-id {TRACE_ID} --positive --comment caf\udce9", "not valid Unicode"),
        (f"add --trace-id {TRACE_ID} --positive --file ../out.yaml", "under `feedback`"),
        (f"add --trace-id {TRACE_ID} --positive --file feedback/a.txt", "under `feedback`"),
        ("add --trace-id 123 --positive", "32 hex digits"),
        ("add --session s --positive", "no record for a whole session"),
        ("add --session s --event e --positive", "UiPath has no"),
        ("list --trace-id 123", "32 hex digits"),
        ("list --span-id xyz", "16 hex digits"),
        ("list --since 7", "duration"),
        ("list --after yesterday", "date or time"),
        ("list --since 7d --after 2026-01-01", "exclude each other"),
        ("list --status open", "Pending, Approved or Dismissed"),
        ("list --limit 5 --all", "exclude each other"),
        ("list --category-id nope", "GUID"),
        ("list --limit 0", "--limit"),
        ("import --managed", "fbr pull"),
        ("import --positive --negative", "exclude each other"),
        ("spans", "--job-key"),
        ("spans 123", "32 hex digits"),
        (f"spans {TRACE_ID} --folder-key 1", "GUID"),
        (f"spans --job-key {TRACE_ID} --folder-key {TRACE_ID} --folder-path x", "exclude each other"),
    ],
    ids=ascii,
)
def test_invalid_flags_fail_before_any_request_or_file_change(fbr, server, flags, expected_error):
    fbr.write_entries()
    files = fbr.read_all_files()
    assert expected_error in fbr(*flags.split(), exit_code=2).stderr
    assert (fbr.read_all_files(), server.requests) == (files, [])


def test_help_groups_the_commands_by_the_steps_of_a_review(local_project):
    matches = re.findall(r"^(\w[\w ]*):$|^  ([a-z]+)  ", local_project("--help").stdout, re.MULTILINE)
    words = [heading or command for heading, command in matches]
    assert words[words.index("Judge") :][:3] == ["Judge", "queue", "review"]
    assert set(COMMANDS) - set(words) == {"action"}
