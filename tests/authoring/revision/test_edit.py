"""`fbr edit` and `fbr remove`."""

import pytest

from reconciler import open_project
from reconciler.workspace.feedback.reader import read_feedback
from tests.helpers.cli_runner import Project
from tests.helpers.service_drivers import make_trace_id

RUBRIC = {"criteria": {"score": {"min": 1, "max": 5, "pass_from": 4}}}
RUN = """\
feedback:
  - {trace: t, reviewer: qa-1, sentiment: negative}
  - {trace: t, reviewer: qa-1, name: score, value: 2}
  - {trace: t, reviewer: qa-1, expected: Yes.}
  - {trace: t, reviewer: qa-1, key: second, sentiment: negative}
  - {trace: t, reviewer: qa-1, final: true, sentiment: negative}
  - {trace: t, reviewer: qa-2, sentiment: positive}
"""


def list_fields(fbr):
    return [entry.to_json() for entry in open_project(fbr.root).entries()]


def run_rejected(fbr, *arguments, exit_code=2):
    """Run a command that must change no file, and return its stderr."""
    before = {path: data for path, data in fbr.read_all_files().items() if path.suffix == ".yaml"}
    stderr = fbr(*arguments, exit_code=exit_code).stderr
    assert {path: data for path, data in fbr.read_all_files().items() if path.suffix == ".yaml"} == before
    return stderr


def test_an_edit_updates_the_record_in_place_and_a_removal_deletes_the_last_one(uipath, tmp_path):
    fbr, trace = Project.from_service(uipath, tmp_path / "uipath"), make_trace_id(1)
    uipath.server.add_trace(trace)
    fbr("add", "--trace-id", trace, "--negative", "--comment", "Tpyo")
    fbr.apply_and_verify()
    assert "comment: Tpyo -> Typo" in fbr("edit", "--trace-id", f"tr-{trace}", "--comment", "Typo").stdout
    assert fbr.get_planned_actions() == [("update", False)]
    fbr.apply_and_verify()
    fbr("remove", "--trace-id", trace)
    fbr.apply_and_verify("--yes")
    assert not uipath.server.rows


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        (["--reviewer", "qa-1"], 2),
        (["--name", "score"], 3),
        (["--reviewer", "qa-1", "--expected", "No."], 4),
        (["--key", "second"], 5),
        (["--final"], 6),
        (["--reviewer", "qa-2"], 7),
    ],
)
def test_omitted_flags_select_the_entry_that_lacks_their_fields(fbr, arguments, line):
    fbr.write_file("feedback/a.yaml", RUN)
    result = fbr("edit", "--trace-id", "t", *arguments, "--comment", "New", "--format", "json").json
    assert [edit["before"]["source"]["line"] for edit in result["changed"]] == [line]
    assert "comment: New" in fbr.read_file().splitlines()[line - 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "edit --trace-id t --positive",
            "reviewer qa-2 at feedback/a.yaml:7: positive\nerror: 6 entries match",
        ),
        (
            "edit --trace-id t --name scor --value 1",
            "no entry matches the name `scor`; did you mean `score`?",
        ),
        ("edit --trace-id u --positive", "no entry matches the trace `u`"),
        ("edit --positive", "pass --all"),
        ("edit --trace-id t", "nothing to change"),
        ("edit --all --unset coment", "did you mean `comment`?"),
        ("edit --all --unset trace", "cannot clear `trace`"),
        ("edit --all --comment x --unset comment", "both set and cleared"),
        ("edit --name score --value 44", "a.yaml:3:5: after this change, `score` cannot be 44"),
        ("edit --name score --unset value", "has no `sentiment`, `value` or `expected`"),
        ("edit --final --draft", "mutually exclusive"),
        ("edit --key second --unset key", "has another entry at feedback/a.yaml:2"),
        ("edit --final --unset final", "has another entry at feedback/a.yaml:2"),
        ("remove --yes", "select the entries"),
        ("remove --category Slow --yes", "no entry matches the category `Slow`"),
        ("remove --trace-id= --yes", "`trace` must be"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(fbr, arguments, message):
    fbr.update_config(rubric=RUBRIC)
    fbr.write_file("feedback/a.yaml", RUN)
    assert message in run_rejected(fbr, *arguments.split())


def test_an_overall_verdict_is_not_written_to_the_only_criterion(fbr):
    fbr("add", "--trace-id", "t", "--name", "score", "--value", "5")
    assert "pass --name" in run_rejected(fbr, "edit", "--trace-id", "t", "--negative")
    fbr("edit", "--trace-id", "t", "--name", "score", "--negative")
    assert list_fields(fbr)[0]["sentiment"] == "negative"


def test_a_named_value_ends_a_draft_without_a_name_or_a_verdict(fbr):
    fbr("add", "--trace-id", "a", "--draft", "--comment", "Allergy?")
    fbr("add", "--trace-id", "b", "--draft", "--negative")
    fbr("add", "--trace-id", "c", "--negative")
    for trace, exit_code in (("a", 0), ("b", 2), ("c", 2)):
        fbr("edit", "--trace-id", trace, "--name", "safety", "--value", "1", exit_code=exit_code)
    assert list_fields(fbr)[0] == {"trace": "a", "name": "safety", "value": 1, "comment": "Allergy?"}


def test_a_verdict_ends_a_draft_and_the_flag_makes_one(fbr):
    fbr("add", "--trace-id", "t", "--draft", "--comment", "Allergy?")
    fbr("edit", "--trace-id", "t", "--category", "Diet")
    assert list_fields(fbr)[0]["draft"]
    fbr("edit", "--trace-id", "t", "--negative")
    assert list_fields(fbr) == [
        {"trace": "t", "sentiment": "negative", "comment": "Allergy?", "categories": ["Diet"]}
    ]
    assert "a draft has no record" in fbr("edit", "--trace-id", "t", "--draft", "--positive").stderr
    assert list_fields(fbr)[0]["draft"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *((name, "text") for name in ("comment", "key", "name", "reviewer", "categories", "expected", "id")),
        ("draft", "true"),
        ("final", "true"),
        ("metadata", "{a: 1}"),
        ("trace_tags", "{a: b}"),
        ("trace_time", "2026-01-31T12:00:00Z"),
    ],
)
def test_unset_clears_an_inherited_field_of_one_entry(fbr, field, value):
    entries = "".join(f"  - {{<<: *base, trace: {trace}, sentiment: negative}}\n" for trace in "tu")
    fbr.write_file("feedback/a.yaml", f"x-base: &base {{{field}: {value}}}\nfeedback:\n{entries}")
    other_fields = list_fields(fbr)[1]
    fbr("edit", "--trace-id", "t", "--unset", field)
    assert list_fields(fbr) == [{"trace": "t", "sentiment": "negative"}, other_fields]
    assert field in other_fields


def test_all_ids_are_removed_without_a_trace_in_any_style(fbr):
    texts = {
        "feedback/a.yaml": "feedback:\n  - <id: r1\n    >trace: a  # why\n    sentiment: negative\n",
        "feedback/b.yaml": "feedback: [{trace: b, <id: r2, >sentiment: negative}]",
        "archive/main/c.yaml": '{"feedback": [{"trace": "c", "sentiment": "negative"<, "id": "r3">}]}',
    }
    for name, text in texts.items():
        fbr.write_file(name, text.replace("<", "").replace(">", ""))
    assert "Changed 3 entries." in fbr("edit", "--all", "--unset", "id").stdout
    for name, text in texts.items():
        assert fbr.read_file(name) == text.partition("<")[0] + text.partition(">")[2]
    assert "Changed 0 entries, left 3 unchanged." in fbr("edit", "--all", "--unset", "id").stdout


@pytest.mark.parametrize(
    ("command", "first_entry"),
    [(["edit", "--positive"], "  - trace: t\n    sentiment: positive\n"), (["remove"], "")],
)
def test_an_anchor_that_others_use_moves_out_of_the_changed_entry(fbr, command, first_entry):
    other_entry = "  - {<<: *base, trace: u}  # same\n"
    fbr.write_file(
        "feedback/a.yaml", f"feedback:\n  - &base\n    trace: t\n    sentiment: negative\n{other_entry}"
    )
    fbr(*command, "--trace-id", "t")
    anchor = "x-base: &base\n  trace: t\n  sentiment: negative\n"
    assert fbr.read_file() == f"{anchor}feedback:\n{first_entry}{other_entry}"


@pytest.mark.parametrize(
    "text",
    [
        "x-t: &t {trace: t, sentiment: negative}\nfeedback: [*t, {<<: *t, trace: u}]",
        "x-all: &all [&t {trace: t, sentiment: negative}, {<<: *t, trace: u}]\nfeedback: *all",
        "{feedback: [&t {trace: t, sentiment: negative}, {<<: *t, trace: u}]}",
        "x-t: &t {sentiment: positive}\nfeedback: [&t {trace: t, sentiment: negative}, {<<: *t, trace: u}]",
    ],
)
def test_entries_behind_aliases_and_redefined_anchors_change_alone(fbr, text):
    other_fields = {"trace": "u", "sentiment": "negative"}
    fbr.write_file("feedback/a.yaml", text)
    fbr("edit", "--trace-id", "t", "--positive")
    assert list_fields(fbr) == [{"trace": "t", "sentiment": "positive"}, other_fields]
    fbr.write_file("feedback/a.yaml", text)
    fbr("remove", "--trace-id", "t")
    assert list_fields(fbr) == [other_fields]


def test_the_agent_version_in_the_metadata_is_kept_until_it_is_named(fbr):
    fbr.write_entries({"trace": "t", "metadata": {"agent_version": "1", "a": 1}})
    for arguments, metadata in [
        (["--metadata", '{"b": 2}'], {"agent_version": "1", "b": 2}),
        (["--unset", "metadata"], {"agent_version": "1"}),
        (["--agent-version", "2"], {"agent_version": "2"}),
        (["--unset", "agent-version"], None),
    ]:
        fbr("edit", "--trace-id", "t", *arguments)
        assert list_fields(fbr)[0].get("metadata") == metadata


def test_files_that_violate_the_rubric_are_repaired_one_entry_at_a_time(fbr):
    fbr.update_config(rubric=RUBRIC | {"categories": ["Kept"]})
    fbr.write_entries({"trace": "t", "categories": ["Gone"]}, {"trace": "v", "name": "score", "value": 3})
    archived = [{"trace": trace, "name": "score", "value": 44} for trace in "uvw"]
    fbr.write_entries(*archived, name="archive/main/a.yaml")
    fbr("edit", "--trace-id", "t", "--comment", "An unrelated field.")
    assert "cannot be 45" in run_rejected(fbr, "edit", "--trace-id", "u", "--value", "45")
    for repair in (
        "edit --trace-id u --value 4",
        "edit --trace-id v --value 3",
        "remove --trace-id w",
        "edit --trace-id t --category Kept",
    ):
        fbr("validate", exit_code=2)
        fbr(*repair.split())
    fbr("validate")


def test_a_superseded_archived_entry_is_history_and_never_counts_again(fbr):
    fbr.write_entries({"trace": "t", "key": "k"})
    fbr.write_entries({"trace": "t", "key": "k", "comment": "Old"}, name="archive/main/a.yaml")
    fbr("edit", "--trace-id", "t", "--comment", "New")
    assert "Old" in fbr.read_file("archive/main/a.yaml")
    fbr("edit", "--trace-id", "t", "--unset", "key")
    assert "key" not in fbr.read_file("archive/main/a.yaml")
    fbr("remove", "--trace-id", "t")
    assert not (fbr.root / "archive/main/a.yaml").exists()


def test_a_failing_criterion_does_not_lose_the_comment_that_it_shares(fbr):
    fbr.update_config(rubric=RUBRIC | {"negative_needs": ["comment"]})
    fbr("add", "--trace-id", "t", "--positive", "--comment", "Why")
    fbr("add", "--trace-id", "t", "--name", "score", "--value", "1")
    for arguments in (["remove"], ["edit", "--unset", "comment"], ["edit", "--draft"]):
        assert "requires `comment`" in run_rejected(fbr, *arguments, "--trace-id", "t", "--overall")
    fbr("remove", "--trace-id", "t", "--yes")


def test_every_target_that_reads_the_file_must_accept_the_edit(fbr):
    fbr.update_config({"main": {"backend": "local"}, "prod": {"backend": "uipath", "folder": "Shared"}})
    fbr.write_entries({"trace": make_trace_id(1), "name": "score", "value": 1})
    assert "requires a sentiment" in run_rejected(
        fbr, "--target", "main", "edit", "--all", "--unset", "sentiment"
    )


def test_target_and_file_limit_the_selection(fbr):
    fbr.update_config({name: {"backend": "local", "path": name, "database": f"{name}.db"} for name in "ab"})
    for name in "ab":
        fbr.write_entries({"trace": "t"}, name=f"{name}/x.yaml")
    assert "2 entries match" in run_rejected(fbr, "edit", "--trace-id", "t", "--positive")
    fbr("edit", "--trace-id", "t", "--comment", "A", "--target", "a")
    fbr("edit", "--trace-id", "t", "--comment", "B", "--file", "b/x.yaml")
    assert [fields["comment"] for fields in list_fields(fbr)] == ["A", "B"]


def test_removing_several_entries_needs_yes(fbr):
    fbr.write_file("feedback/a.yaml", RUN)
    stderr = run_rejected(fbr, "remove", "--reviewer", "qa-1", exit_code=1)
    assert stderr.count("reviewer qa-1") == 5
    fbr("remove", "--reviewer", "qa-1", "--overall", "--key", "", "--no-final")
    assert len(fbr("remove", "--reviewer", "qa-1", "--yes", "--format", "json").json["removed"]) == 4
    assert [fields["reviewer"] for fields in list_fields(fbr)] == ["qa-2"]


def test_remove_selects_by_category_and_draft(fbr):
    fbr.write_entries({"trace": "a", "categories": ["A"]}, {"trace": "b", "draft": True}, {"trace": "c"})
    fbr("remove", "--category", "A")
    fbr("remove", "--draft")
    assert [fields["trace"] for fields in list_fields(fbr)] == ["c"]


def test_an_emptied_file_is_deleted_unless_it_has_comments_or_a_link(fbr):
    fbr("init", "--schemas")
    fbr("add", "--trace-id", "added", "--positive")
    fbr.write_file("feedback/noted.yaml", "# Week 12\nfeedback:\n  - {trace: t, sentiment: positive}\n")
    fbr.write_entries({"trace": "u"}, name="feedback/linked.yaml")
    (fbr.root / "feedback/z.yaml").symlink_to("linked.yaml")
    fbr("remove", "--overall", "--yes")
    assert {path.name: path.read_text() for path in fbr.root.glob("feedback/*")} == {
        "noted.yaml": "# Week 12\nfeedback: []\n",
        "linked.yaml": '"feedback": []\n',
        "z.yaml": '"feedback": []\n',
    }


@pytest.mark.parametrize("command", [["remove"], ["edit", "--comment", "New"]])
def test_lost_content_is_backed_up(fbr, command):
    fbr.write_entries({"trace": "t"})
    assert fbr("edit", "--trace-id", "t", "--comment", "Only copy", "--format", "json").json["backups"] == []
    (name,) = fbr(*command, "--trace-id", "t", "--format", "json").json["backups"]
    (entry,) = read_feedback(name, (fbr.root / name).read_bytes()).entries
    assert entry.content.comment == "Only copy"
