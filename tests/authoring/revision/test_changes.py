"""`locate_changes` and `add_rubric_category`, which spreadsheets and the review screen call."""

import pytest

from reconciler import FbrError, Runtime, UsageError, open_project
from reconciler.api.context import ProjectContext
from reconciler.authoring.revision.changes import locate_changes
from reconciler.authoring.revision.rubric import add_rubric_category
from reconciler.authoring.revision.snapshot import FileSnapshot
from reconciler.workspace.config.loader import load_config

CONFIG = "owner: qa  # team\ntargets: {main: {backend: local}}\n"


def test_changes_are_located_by_content_because_entries_may_have_moved(fbr):
    fbr.write_entries({"trace": "a"}, {"trace": "b"})
    first, second = open_project(fbr.root).entries()
    fbr.write_entries({"trace": "b"}, {"trace": "a", "comment": "newer"})
    snapshot = FileSnapshot(ProjectContext(load_config(fbr.root), [], Runtime({})).files)
    assert locate_changes(snapshot, {second: None}) == {first.source: None}
    with pytest.raises(FbrError, match="modified concurrently"):
        locate_changes(snapshot, {first: None})


@pytest.mark.parametrize(
    ("before", "description", "after"),
    [
        ("[A]  # c", None, "[A, New]  # c"),
        ("[]", None, "[New]"),
        ("[A, B]  # c", "Why.", "{A: null, B: null, New: Why.}  # c"),
        ("\n    - A  # c\n", None, "\n    - A  # c\n    - New\n"),
        ("\n  - A  # c\n  - 12\n", "Why.", "\n    A:  # c\n    12:\n    New: Why.\n"),
        (
            "\n    A: {hidden: true}\n  criteria: {}",
            None,
            "\n    A: {hidden: true}\n    New: null\n  criteria: {}",
        ),
        ('{"A": "Text"}', "a: b", '{"A": "Text", "New": "a: b"}'),
    ],
)
def test_a_category_is_added_to_each_form_of_the_rubric(fbr, before, description, after):
    def encode_config(categories):
        return f"{CONFIG}rubric:\n  categories: {categories}".replace("\n", "\r\n").encode("utf-16")

    path = fbr.write_file("fbr.yaml", encode_config(before))
    config = add_rubric_category(load_config(fbr.root), " New ", description)
    assert path.read_bytes() == encode_config(after)
    assert config == load_config(fbr.root)
    assert config.rubric.categories["New"] == description


@pytest.mark.parametrize("rubric", ["", "rubric:\n", "rubric: {negative_needs: []}\n"])
def test_the_first_category_keeps_those_in_use_valid_and_refreshes_the_schemas(fbr, rubric):
    fbr.write_file("fbr.yaml", CONFIG + rubric)
    fbr.write_entries({"trace": "a", "categories": ["Live", "true"]})
    fbr.write_entries({"trace": "b", "categories": ["Archived"]}, name="archive/main/b.yaml")
    fbr("init", "--schemas")
    config = add_rubric_category(load_config(fbr.root), "New")
    assert list(config.rubric.categories) == ["Archived", "Live", "true", "New"]
    assert fbr("validate", "--format", "json").json["notices"] == []


@pytest.mark.parametrize(
    ("name", "message"), [("a", "differ only in case"), (" ", "1 to 250"), ("a\nb", "control")]
)
def test_an_invalid_category_changes_nothing(fbr, name, message):
    fbr.update_config(rubric={"categories": ["A"]})
    before = fbr.read_file("fbr.yaml")
    with pytest.raises(UsageError, match=message):
        add_rubric_category(load_config(fbr.root), name)
    assert fbr.read_file("fbr.yaml") == before
