"""`fbr rename`."""

import pytest

from reconciler import open_project
from reconciler.workspace.config.loader import load_config
from tests.authoring.revision.test_edit import list_fields, run_rejected

CONFIG = (
    "owner: qa\ntargets: {main: {backend: local}, other: {backend: local, path: other, database: o.db}}\n"
)
QUEUE = """\
queue_format: 1
targets: [main]
selection: {reviewer: old, category: [old], feedback: [old<0.5, older=1]}
runs:
  - {trace: old, reviewers: [old]}  # note
  - {trace: u, reviewers: [old, new]}
"""


def test_a_category_is_renamed_in_every_file_and_nothing_else_changes(fbr):
    texts = {
        "fbr.yaml": CONFIG + "rubric:\n  categories:\n    NAME: {hidden: true}  # Slow\n    Wrong:\n",
        "feedback/a.yaml": "defaults: {categories: NAME}\nfeedback: [{trace: t, draft: true, comment: Slow}]",
        "other/b.yaml": "x-c: &c 'NAME'\nfeedback: [{trace: t, draft: true, categories: [Wrong, *c]}]",
        "other/empty.yaml": "defaults: {categories: [NAME]}\nfeedback: []\n",
        "archive/main/a.yaml": '{"feedback": [{"trace": "t", "draft": true, "categories": ["NAME"]}]}',
    }
    for name, text in texts.items():
        fbr.write_file(name, text.replace("NAME", "Slow"))
    fbr("init", "--schemas")
    result = fbr("--target", "main", "rename", "category", "Slow", "slow", "--format", "json").json
    assert {name: fbr.read_file(name) for name in texts} == {
        name: text.replace("NAME", "slow") for name, text in texts.items()
    }
    assert (result["entries"], result["merged"]) == (3, False)
    assert result["files"] == sorted([*texts, ".fbr-schemas/feedback.schema.json"])
    assert fbr("validate", "--format", "json").json["notices"] == []


@pytest.mark.parametrize(
    ("categories", "description"),
    [
        ("[A, B]", None),
        ("{A: First., B: Second.}", "Second."),
        ("{A: First., B: null}", "First."),
        ("{A: &d Same., B: *d}", "Same."),
    ],
)
def test_an_existing_category_is_merged(fbr, categories, description):
    fbr.write_file("fbr.yaml", f"{CONFIG}rubric: {{categories: {categories}}}\n")
    fbr.write_file("feedback/a.yaml", "feedback: [{trace: t, draft: true, categories: [A, B]}]")
    assert fbr("rename", "category", "A", "B").stdout.startswith("Merged the category `A` into `B`")
    assert fbr.read_file() == "feedback: [{trace: t, draft: true, categories: [B]}]"
    assert load_config(fbr.root).rubric.categories == {"B": description}
    assert "categories: [A, B]" in fbr.list_backups()[0].read_text()


def test_categories_that_the_rubric_has_lost_are_repaired_one_at_a_time(fbr):
    fbr.update_config(rubric={"categories": ["C"]})
    fbr.write_entries({"trace": "t", "categories": ["A", "B"]})
    assert "no category `D`" in run_rejected(fbr, "rename", "category", "A", "D")
    fbr("rename", "category", "A", "C")
    fbr("rename", "category", "B", "C")
    assert list_fields(fbr)[0]["categories"] == ["C"]


def test_an_alias_in_another_field_keeps_the_old_name(fbr):
    fbr.write_file("feedback/a.yaml", "feedback: [{trace: t, draft: true, reviewer: &r old, comment: *r}]")
    fbr("rename", "reviewer", "old", "new")
    assert list_fields(fbr) == [{"trace": "t", "reviewer": "new", "draft": True, "comment": "old"}]


def test_a_merged_branch_with_an_old_criterion_is_told_to_repeat_the_rename(fbr):
    fbr.write_file(
        "fbr.yaml", "owner: qa\ntargets: {main: {backend: local}}\nrubric: {criteria: {tone: {min: 1}}}"
    )
    fbr("rename", "criterion", "tone", "style")
    fbr.write_file("feedback/a.yaml", "feedback: [{trace: t, name: tone, value: 1}]")
    assert "renamed to `style`, so run `fbr rename criterion` again" in fbr("validate", exit_code=2).stderr
    fbr("rename", "criterion", "tone", "style")
    assert [fields["name"] for fields in list_fields(fbr)] == ["style"]


def test_renames_are_noted_in_order_and_a_reverted_one_is_dropped(fbr):
    fbr.write_file("fbr.yaml", CONFIG + "rubric: {criteria: {a: {min: 1}}}")
    fbr("add", "--target", "main", "--trace-id", "t", "--name", "a", "--value", "1")
    for old, new, expected in [
        ("a", "1.10", {"a": "1.10"}),
        ("1.10", "a", {"1.10": "a"}),
        ("a", "true", {"1.10": "a", "a": "true"}),
        ("true", "1.10", {"1.10": "a", "a": "true", "true": "1.10"}),
        ("1.10", "b", {"a": "true", "true": "1.10", "1.10": "b"}),
    ]:
        fbr("rename", "criterion", old, new)
        config = load_config(fbr.root)
        assert list(config.renames.criteria.items()) == list(expected.items())
        assert list(config.rubric.criteria) == [new]


def test_add_works_although_file_names_have_the_old_identity(fbr):
    fbr("add", "--trace-id", "t", "--reviewer", "old", "--positive")
    fbr("rename", "reviewer", "old", "new")
    assert "already has an entry" in run_rejected(
        fbr, "add", "--trace-id", "t", "--reviewer", "new", "--positive"
    )
    fbr("add", "--trace-id", "t", "--reviewer", "old", "--negative")
    assert [fields["reviewer"] for fields in list_fields(fbr)] == ["new", "old"]


@pytest.mark.parametrize(("kind", "field"), [("criterion", "name"), ("reviewer", "reviewer")])
@pytest.mark.parametrize("name", ["feedback/b.yaml", "archive/main/b.yaml"])
def test_a_merge_is_refused_only_if_entries_collide(fbr, kind, field, name):
    fbr.write_entries({"trace": "t", field: "old"})
    fbr.write_entries({"trace": "t", field: "new"}, name=name)
    stderr = run_rejected(fbr, "rename", kind, "old", "new")
    assert stderr.startswith("feedback/a.yaml:2")
    assert f"has another entry at {name}:2" in stderr
    fbr.write_entries({"trace": "u", field: "new"}, name=name)
    assert fbr("rename", kind, "old", "new", "--format", "json").json["merged"]


@pytest.mark.parametrize(
    ("definition", "message"),
    [({"max": 2}, "cannot be 3"), ({"pass_from": 4}, "3 is positive for `old`, but not")],
)
def test_a_merge_of_criteria_changes_no_verdict(fbr, definition, message):
    fbr.update_config(rubric={"criteria": {"old": {"pass_from": 3}, "new": definition}})
    fbr("add", "--trace-id", "t", "--name", "old", "--value", "3")
    assert message in run_rejected(fbr, "rename", "criterion", "old", "new")


def test_the_default_expectation_name_is_renamed_in_both_directions(fbr):
    fbr.update_config(rubric={"criteria": {}})
    fbr("add", "--trace-id", "t", "--expected", "Yes.")
    for old, new in [("expected_response", "answer"), ("answer", "expected_response")]:
        fbr("rename", "criterion", old, new)
        assert [entry.identity.name for entry in open_project(fbr.root).entries()] == [new]


@pytest.mark.parametrize(
    ("kind", "replacements"),
    [
        (
            "reviewer",
            {"reviewer: old": "reviewer: new", "reviewers: [old]": "reviewers: [new]", "old, new": "new"},
        ),
        ("category", {"category: [old]": "category: [new]"}),
        ("criterion", {"old<": "new<"}),
    ],
)
def test_queues_are_renamed(fbr, kind, replacements):
    fbr.write_entries({"trace": "t", "name": "old", "categories": ["old"]})
    fbr.write_file("queues/week.yaml", expected := QUEUE)
    fbr("rename", kind, "old", "new")
    for old_text, new_text in replacements.items():
        expected = expected.replace(old_text, new_text)
    assert fbr.read_file("queues/week.yaml") == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("slwo", "x", "no category `slwo`; did you mean `Slow`?"),
        ("Slow", "Slow", "both `Slow`"),
        ("Slow", "", "1 to 250"),
        ("Slow", "wrong", "differ only in case"),
    ],
)
def test_a_bad_name_changes_nothing(fbr, old, new, message):
    fbr.update_config(rubric={"categories": ["Slow", "Wrong"]})
    fbr.write_entries({"trace": "t", "categories": ["Slow"]})
    assert message in run_rejected(fbr, "rename", "category", old, new)
