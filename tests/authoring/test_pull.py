"""fbr pull."""

import json
import re
from random import Random
from unittest import mock

import pytest

from reconciler.workspace.feedback.reader import read_feedback
from tests.fakes.uipath import AGENT_SPAN
from tests.helpers import random_content
from tests.helpers.service_drivers import make_trace_id

TRACE = make_trace_id(1)

ADDRESS = f"trace: {TRACE}\n    span: {AGENT_SPAN}"


def edit_and_pull(fbr, server, text, **fields):
    """Apply `text`, edit the first entry's record with `fields`, pull, and return the file's bytes."""
    server.add_trace(TRACE)
    fbr.write_file("feedback/a.yaml", text)
    fbr.apply_and_verify()
    row = next(row for row in server.rows.values() if '"key"' not in row["metadata"])
    if "metadata" in fields:
        fields["metadata"] = json.dumps(fields["metadata"] | {"_fbr": json.loads(row["metadata"])["_fbr"]})
    if "categories" in fields:
        fields["feedbackCategories"] = [server.categories[name] for name in fields.pop("categories")]
    server.edit_row(row["id"], **fields)
    fbr("pull")
    fbr.apply_and_verify()
    return (fbr.root / "feedback/a.yaml").read_bytes()


FEEDBACK_YAML = f"""\
# é 😀 heading
feedback:
  - {ADDRESS}   # the agent
    sentiment: Negative  # for now
    comment: |
      old
      text

    # about the categories
    categories:
      - Output  # surely
      - Agent Error
    metadata:
      # from the ticket
      a:   1
      b: {{c: 2}}
      gone: x
  - {{trace: {TRACE}, key: other, sentiment: positive}}
"""


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
@pytest.mark.parametrize(
    ("fields", "old", "new"),
    [
        ({"isPositive": True}, "Negative  #", "positive  #"),
        ({"comment": "one line"}, "|\n      old\n      text\n", "one line\n"),
        ({"comment": "new\n  text"}, "|\n      old\n      text\n", "|-\n      new\n        text\n"),
        ({"comment": None}, "    comment: |\n      old\n      text\n", ""),
        ({"categories": ["Output", "Agent Plan Execution"]}, "- Agent Error", "- Agent Plan Execution"),
        ({"categories": ["Agent Error"]}, "- Output  # surely", "# surely"),
        ({"metadata": {"a": 1, "b": {"c": 3}, "d": "no"}}, "{c: 2}\n      gone: x", "{c: 3}\n      d: 'no'"),
    ],
)
def test_pull_changes_only_the_bytes_of_the_edit(fbr, server, fields, old, new, encoding, newline):
    def encode_text(text):
        return text.replace("\n", newline).encode(encoding)

    assert edit_and_pull(fbr, server, encode_text(FEEDBACK_YAML), **fields) == encode_text(
        FEEDBACK_YAML.replace(old, new)
    )


@pytest.mark.parametrize(
    ("before", "comment", "after"),
    [
        (f"feedback:\n  - {ADDRESS}\n    sentiment: positive", "new", "\n    comment: new"),
        (
            f"defaults: {{comment: d}}\nfeedback:\n  - {ADDRESS}\n    sentiment: positive\n",
            "",
            "    comment: ''\n",
        ),
        (
            f"feedback:\n  - {ADDRESS}\n    sentiment: positive\n      # deep\n",
            "a\nb",
            '    comment: "a\\nb"\n      # deep\n',
        ),
        (f"feedback: [{{trace: {TRACE}, sentiment: positive}}]\n", "a, b", "positive, comment: 'a, b'}]\n"),
    ],
)
def test_pull_adds_a_field_that_the_entry_lacks(fbr, server, before, comment, after):
    assert edit_and_pull(fbr, server, before, comment=comment).decode().endswith(after)


@pytest.mark.parametrize("seed", range(15))
def test_pull_writes_any_edit_and_preserves_comments(fbr, server, seed):
    random = Random(seed)
    fields = {
        "comment": random_content.generate_text(random, 8),
        "metadata": random_content.generate_metadata(random) | {"a": random_content.generate_value(random)},
    }
    fields["categories"] = random.sample(sorted(server.categories), random.randint(1, 3))
    text = edit_and_pull(fbr, server, FEEDBACK_YAML, **fields).decode()
    assert all(comment in text for comment in re.findall("#.*", FEEDBACK_YAML))


def test_pull_reports_conflicts_and_writes_the_other_edits(fbr, service):
    def write_feedback(first):
        entries = (f"comment: {first}", "comment: &shared words", "comment: *shared")
        rows = (
            f"  - {{trace: {service.make_address(n)['trace']}, sentiment: negative, {field_text}}}\n"
            for n, field_text in enumerate(entries)
        )
        fbr.write_file("feedback/a.yaml", "feedback:\n" + "".join(rows))

    write_feedback("applied")
    fbr.apply_and_verify()
    for record_id, record in service.get_records().items():
        service.edit_comment(record_id, f"portal {record.address_index}")
    write_feedback("changed here too")
    output = fbr("pull", exit_code=1).stdout
    assert re.search("conflict at feedback/a.yaml:2 .* both changed", output)
    assert output.endswith("Pulled 2 edits; 1 conflict.\n")
    assert re.findall("comment: (.*)}", fbr.read_file()) == ["changed here too", "portal 1", "portal 2"]


def test_pull_does_not_modify_a_referenced_anchor(fbr, service):
    rows = [
        f"  - {{trace: {service.make_address(n)['trace']}, sentiment: negative, comment: {comment}}}\n"
        for n, comment in enumerate(("&c x", "*c", "y"))
    ]
    fbr.write_file("feedback/a.yaml", "feedback:\n" + "".join(rows))
    fbr.apply_and_verify()
    for record_id, record in service.get_records().items():
        if record.address_index != 1:
            service.edit_comment(record_id, "portal")
    assert "by an anchor" in fbr("pull", exit_code=1).stdout
    assert re.findall("comment: (.*)}", fbr.read_file()) == ["&c x", "*c", "portal"]


def test_pull_reports_an_edit_between_import_and_the_first_apply(fbr, service):
    record_id = service.add_unmanaged_record(1, "first")
    fbr("import")
    service.edit_comment(record_id, "second")
    assert "until the first apply" in fbr("pull", exit_code=1).stdout


COMMENTED_YAML = f"""\
feedback:
  - {ADDRESS}
    sentiment:
      # note 1
      negative
    comment: |  # note 2
      text # that is no comment
    metadata:
      steps:
        - one  # note 3
        # note 4
        - 'two # nor this'
      flow: {{
        a: 1,  # note 5
      }}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "fields",
    [
        {"isPositive": True, "comment": "new\nlines", "metadata": {"steps": ["one", 3], "flow": {"a": 2}}},
        {"comment": None, "metadata": {}},
        {"metadata": {"other": 1}},
    ],
)
def test_pull_preserves_comments_inside_a_replaced_value(fbr, server, fields, newline):
    text = edit_and_pull(fbr, server, COMMENTED_YAML.replace("\n", newline), **fields).decode()
    assert re.findall(r"# note (\d)", text) == list("12345")
    assert "nor this" not in text


@pytest.mark.parametrize(
    "lines", ["comment: 'old' #note", "comment: 404 #note", "comment: 'old'\n      #note", "  #note"]
)
def test_a_value_written_before_a_comment_round_trips(fbr, server, lines):
    before = f"feedback:\n  - {ADDRESS}\n    sentiment: positive #note\n    {lines}\n"
    text = edit_and_pull(fbr, server, before, comment="new").decode()
    assert "comment: 'new'" in text
    assert text.count("#note") == 2


def test_pull_edits_json_with_escaped_emoji(fbr, server):
    fields = {"trace": TRACE, "metadata": {"a": "😀 #1"}, "comment": "😀 #2", "sentiment": "negative"}
    before = json.dumps({"feedback": [fields]}, indent="\t")
    after = edit_and_pull(fbr, server, before, comment="new").decode()
    assert after == before.replace(r'"comment": "\ud83d\ude00 #2"', '"comment": "new"')


@pytest.mark.parametrize(
    ("anchored", "alias", "edit"),
    [
        ("comment: &a{n} x", "comment: *a{n}", {"comment": "portal"}),
        ("comment: &a{n} |\n    x", "comment: *a{n}", {"comment": None}),
        ("metadata: &a{n}\n    a: 1", "metadata: *a{n}", {"metadata": {"a": 1, "b": 2}}),
        ("metadata: &a{n} {{a: 1}}", "metadata: {{<<: *a{n}}}", {"metadata": {"a": 2}}),
        ("comment: x", "comment: x", {"metadata": {"_fbr.reserved": 1}}),
    ],
)
def test_the_reparse_count_is_independent_of_the_conflict_count(
    fbr, server, monkeypatch, anchored, alias, edit
):
    server.add_trace(TRACE)
    lines = {f"anchor{n}": anchored.format(n=n) for n in range(20)}
    lines |= {f"alias{n}": alias.format(n=n) for n in range(20)} | {"free": "comment: x"}
    rows = (
        f"- trace: {TRACE}\n  key: {key}\n  sentiment: negative\n  {line}\n" for key, line in lines.items()
    )
    fbr.write_file("feedback/a.yaml", "feedback:\n" + "".join(rows))
    fbr.apply_and_verify()
    for record_id, row in list(server.rows.items()):
        marker = json.loads(row["metadata"])["_fbr"]
        if marker["key"] == "free":
            server.edit_row(record_id, comment="pulled")
        elif marker["key"].startswith("anchor") and "metadata" in edit:
            server.edit_row(record_id, metadata=json.dumps(edit["metadata"] | {"_fbr": marker}))
        elif marker["key"].startswith("anchor"):
            server.edit_row(record_id, **edit)

    before = fbr.read_file()
    reader = mock.Mock(wraps=read_feedback)
    monkeypatch.setattr("reconciler.workspace.feedback.editor.read_feedback", reader)
    assert fbr("pull", exit_code=1).stdout.endswith("Pulled 1 edit; 20 conflicts.\n")
    assert fbr.read_file() == before.removesuffix("x\n") + "pulled\n"
    assert sum(len(call.args[1]) for call in reader.call_args_list) < 5 * len(before)


def test_pull_backs_up_overwritten_entries(fbr, service):
    fbr.write_entries(service.make_address(1) | {"comment": "in no commit"})
    fbr.apply_and_verify()
    service.edit_comment(*service.get_records(), "from the portal")
    fbr("pull")
    (backup,) = fbr.list_backups()
    assert ("from the portal" in fbr.read_file(), "comment: in no commit" in backup.read_text()) == (
        True,
        True,
    )
