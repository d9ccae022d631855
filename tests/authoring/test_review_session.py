"""The entries that a `ReviewSession` writes when it drafts, reopens and settles."""

import random
from dataclasses import replace

import pytest
import yaml

from reconciler import MissingFieldError, Review, UsageError, open_project
from tests.helpers.runs import create_local_project, load_entry_fields
from tests.helpers.service_drivers import make_trace_id

TRACE = make_trace_id(1)
SPAN = "00f067aa0ba902b7"
SCALE = {"values": [1, 2, 3], "pass": [3]}
RUBRIC = {
    "categories": {"Rude": None, "Wrong": None, "Retired": {"hidden": True}},
    "criteria": {"accuracy": SCALE, "tone": SCALE, "judge": {"hidden": True}},
    "negative_needs": ["comment"],
}
# As 0.2.0 wrote it: each failing criterion has a copy of the comment and the categories.
COPIED_REVIEW = f"""\
# By qa
defaults: {{reviewer: qa}}
feedback:
  - sentiment: negative  # sure
    trace: &run '{TRACE}'
    id: record-7
    comment: &text Typo hree
    categories: [Rude, Retired]
    metadata: {{ticket: 7}}
  - {{trace: *run, name: accuracy, value: 1, comment: *text, categories: [Rude, Retired]}}
  - {{trace: *run, name: tone, value: 2, comment: *text, categories: [Rude, Retired]}}
  - {{trace: *run, name: judge, value: 0.5, comment: Unsure}}
"""


@pytest.fixture
def fbr(tmp_path):
    return create_local_project(tmp_path, 1, rubric=RUBRIC)


@pytest.fixture
def start_review(fbr):
    with open_project(fbr.root) as project:
        yield lambda **options: project.start_review(**{"reviewer": "qa"} | options)


def save_changes(session, **changes):
    trace = session.fetch_trace().result()
    session.review = replace(session.review, **changes)
    session.save_review(trace)


def make_entry(reviewer="qa", **fields):
    return {"trace": TRACE, "reviewer": reviewer, **fields}


def write_entries(fbr, *entries, name="feedback/a.yaml"):
    fbr.write_file(name, yaml.safe_dump({"feedback": list(entries)}))


def list_fields(fbr):
    """Return each entry's fields, without those that all entries here have."""
    omitted = ("trace", "trace_time")
    return [{name: entry[name] for name in entry if name not in omitted} for entry in load_entry_fields(fbr)]


def read_project_files(fbr):
    return {path: data for path, data in fbr.read_all_files().items() if ".fbr" not in path.parts}


def test_a_reopened_review_is_filled_in_and_saving_it_changes_no_byte(fbr, start_review):
    fbr.write_file("feedback/a.yaml", COPIED_REVIEW)
    files = read_project_files(fbr)
    session = start_review(reviewed=True)
    assert session.review == Review(
        sentiment="negative",
        comment="Typo hree",
        categories=frozenset({"Rude", "Retired"}),
        values={"accuracy": 1, "tone": 2},
        metadata={"ticket": 7},
    )
    assert (list(session.categories), list(session.criteria)) == (["Rude", "Wrong"], ["accuracy", "tone"])
    save_changes(session)
    assert (read_project_files(fbr), session.saved_reviews) == (files, {})


def test_an_edit_stores_the_comment_once_keeps_other_fields_and_can_be_undone(fbr, start_review):
    fbr.write_file("feedback/a.yaml", COPIED_REVIEW)
    files = read_project_files(fbr)
    session = start_review(category="Rude")
    save_changes(session, comment="Typo here", categories=frozenset({"Wrong", "Retired"}))
    overall = {"id": "record-7", "sentiment": "negative", "metadata": {"ticket": 7}}
    assert list_fields(fbr) == [
        {"reviewer": "qa", **overall, "comment": "Typo here", "categories": ["Retired", "Wrong"]},
        {"reviewer": "qa", "name": "accuracy", "value": 1},
        {"reviewer": "qa", "name": "judge", "value": 0.5, "comment": "Unsure"},
        {"reviewer": "qa", "name": "tone", "value": 2},
    ]
    assert all(text in fbr.read_file() for text in ("# By qa\n", "  - sentiment: negative  # sure\n"))
    assert session.undo_save()
    assert read_project_files(fbr) == files


def test_changing_one_value_changes_only_that_value(fbr, start_review):
    fbr.write_file("feedback/a.yaml", COPIED_REVIEW)
    save_changes(start_review(trace=TRACE), values={"accuracy": 1, "tone": 3})
    assert fbr.read_file() == COPIED_REVIEW.replace("value: 2", "value: 3")


def test_a_criterion_keeps_its_own_comment_and_categories_in_another_file(fbr, start_review):
    write_entries(fbr, make_entry(sentiment="negative", comment="Bad", categories=["Wrong"]))
    tone = {"name": "tone", "value": 1, "comment": "Curt", "categories": ["Rude"]}
    write_entries(fbr, make_entry(**tone), name="feedback/b.yaml")
    session = start_review(reviewed=True)
    save_changes(session, comment="Worse", categories=frozenset({"Rude"}))
    assert list_fields(fbr) == [
        {"reviewer": "qa", "sentiment": "negative", "comment": "Worse"},
        {"reviewer": "qa", **tone},
    ]


def test_clearing_the_value_that_has_the_comment_moves_the_comment(fbr, start_review):
    write_entries(
        fbr,
        make_entry(name="accuracy", value=1, comment="Bad", categories=["Wrong"]),
        make_entry(name="tone", value=1),
    )
    save_changes(start_review(reviewed=True), values={"tone": 1})
    assert list_fields(fbr) == [
        {"reviewer": "qa", "name": "tone", "value": 1, "comment": "Bad", "categories": ["Wrong"]}
    ]


def test_a_new_value_clears_the_sentiment_that_was_stated_for_the_old_one(fbr, start_review):
    write_entries(fbr, make_entry(name="tone", value=1, sentiment="negative", comment="Curt"))
    save_changes(start_review(reviewed=True), values={"tone": 3})
    assert list_fields(fbr) == [{"reviewer": "qa", "name": "tone", "value": 3, "comment": "Curt"}]


def test_each_span_and_key_of_a_run_is_reopened_separately(fbr, start_review):
    write_entries(
        fbr,
        make_entry(span=SPAN, sentiment="positive", categories=["Rude"]),
        make_entry(key="retry", sentiment="positive"),
        make_entry("qa-2", sentiment="positive"),
    )
    assert start_review(category="Rude").trace_count == 1
    session = start_review(reviewed=True)
    save_changes(session, values={"tone": 3})
    save_changes(session, values={"accuracy": 3})
    assert session.is_at_end
    assert [entry for entry in list_fields(fbr) if "name" in entry] == [
        {"reviewer": "qa", "key": "retry", "name": "tone", "value": 3},
        {"reviewer": "qa", "span": SPAN, "name": "accuracy", "value": 3},
    ]


def test_an_archived_review_is_edited_in_its_archive(fbr, start_review):
    fbr.update_target(archive="archive")
    write_entries(fbr, make_entry(sentiment="negative", comment="Old"), name="archive/a.yaml")
    session = start_review(trace=TRACE)
    save_changes(session, comment="New", values={"tone": 1})
    assert not (fbr.root / "feedback").exists()
    entries = yaml.safe_load(fbr.read_file("archive/a.yaml"))["feedback"]
    assert [(entry.get("comment"), entry.get("value")) for entry in entries] == [("New", None), (None, 1)]


def test_a_comment_that_a_hidden_criterion_needs_cannot_be_cleared(fbr, start_review):
    write_entries(
        fbr, make_entry(sentiment="positive", comment="Why"), make_entry(name="judge", sentiment="negative")
    )
    with pytest.raises(MissingFieldError, match="`judge` is negative, so the rubric requires a comment"):
        save_changes(start_review(reviewed=True), comment=None)


def test_undo_keeps_what_another_program_added_to_the_file(fbr, start_review):
    write_entries(fbr, make_entry(sentiment="positive"))
    session = start_review(reviewed=True)
    save_changes(session, sentiment="negative", comment="Bad")
    fbr("add", "--trace-id", TRACE, "--reviewer", "qa-2", "--positive", "--file", "feedback/a.yaml")
    session.undo_save()
    assert list_fields(fbr) == [{"reviewer": name, "sentiment": "positive"} for name in ("qa", "qa-2")]


@pytest.mark.parametrize(
    ("verdict", "expected_fields"),
    [
        ({"sentiment": "negative"}, {"sentiment": "negative"}),
        ({"values": {"tone": 1}}, {"name": "tone", "value": 1}),
        ({"expected": "45"}, {"expected": "45"}),
    ],
)
def test_a_verdict_ends_a_draft_and_keeps_its_note(fbr, start_review, verdict, expected_fields):
    session = start_review()
    trace = session.fetch_trace().result()
    with pytest.raises(UsageError, match="a draft needs a comment"):
        session.save_draft(trace)
    session.review = Review(comment="Hm")
    session.save_draft(trace)
    save_changes(start_review(drafts=True), categories=frozenset({"Rude"}))
    note = {"reviewer": "qa", "comment": "Hm", "categories": ["Rude"]}
    assert list_fields(fbr) == [note | {"draft": True}]
    save_changes(start_review(drafts=True), **verdict)
    assert list_fields(fbr) == [note | expected_fields]


def test_a_verdict_does_not_delete_a_note_that_the_screen_does_not_show(fbr, start_review):
    write_entries(
        fbr, make_entry(draft=True, comment="First"), make_entry(draft=True, name="tone", comment="Second")
    )
    save_changes(start_review(drafts=True), sentiment="positive")
    assert list_fields(fbr) == [
        {"reviewer": "qa", "sentiment": "positive", "comment": "First"},
        {"reviewer": "qa", "name": "tone", "draft": True, "comment": "Second"},
    ]


def test_a_verdict_cannot_be_saved_as_a_draft(fbr, start_review):
    write_entries(fbr, make_entry(sentiment="positive", comment="Fine"))
    session = start_review(reviewed=True)
    with pytest.raises(UsageError, match="has a verdict"):
        session.save_draft(session.fetch_trace().result())


def test_a_run_without_a_required_criterion_is_offered_again_and_cannot_be_saved(fbr, start_review):
    write_entries(fbr, make_entry(name="accuracy", value=3))
    assert (start_review().trace_count, start_review(partial=True).trace_count) == (0, 1)
    fbr.update_config(rubric=RUBRIC | {"criteria": {"accuracy": SCALE, "tone": SCALE | {"required": True}}})
    session = start_review()
    with pytest.raises(MissingFieldError, match="requires a value for `tone`"):
        save_changes(session, sentiment="positive")
    save_changes(session, values=session.review.values | {"tone": 3})
    assert len(list_fields(fbr)) == 3
    assert (start_review().trace_count, start_review(partial=True).trace_count) == (0, 0)


def test_a_new_category_is_added_to_the_rubric_and_accepted(fbr, start_review):
    session = start_review()
    with pytest.raises(UsageError, match="is hidden"):
        session.add_category("retired")
    session.add_category("rude")
    session.add_category(" Too  long ", "Buries the answer.")
    save_changes(session, sentiment="positive")
    assert list_fields(fbr)[0]["categories"] == ["Rude", "Too long"]
    assert session.categories == {"Rude": None, "Wrong": None, "Too long": "Buries the answer."}


def test_every_kind_of_dispute_is_settled_and_the_other_entries_stay(fbr, start_review):
    reason = {"comment": "Bad", "categories": ["Wrong"]}
    write_entries(
        fbr,
        *(make_entry("qa-1", sentiment="positive", **item) for item in ({}, {"key": "k"}, {"span": SPAN})),
        *(
            make_entry("qa-2", sentiment="negative", **reason, **item)
            for item in ({}, {"key": "k"}, {"span": SPAN})
        ),
        make_entry("qa-1", name="tone", value=3),
        make_entry("qa-2", name="tone", value=1),
        make_entry("qa-1", expected="40"),
        make_entry("qa-2", expected="45"),
    )
    original_text = fbr.read_file()
    session = start_review(disputed=True)
    while not session.is_at_end:
        session.review = session.dispute.verdicts[1].review
        save_changes(session)
    final = {"reviewer": "qa", "final": True}
    assert [entry for entry in list_fields(fbr) if entry["reviewer"] == "qa"] == [
        final | {"sentiment": "negative", **reason},
        final | {"expected": "45"},
        final | {"name": "tone", "value": 1},
        final | {"key": "k", "sentiment": "negative", **reason},
        final | {"span": SPAN, "sentiment": "negative", **reason},
    ]
    assert fbr.read_file() == original_text
    assert start_review(disputed=True).trace_count == 0


def test_a_failing_criterion_is_settled_with_the_comment_of_its_reviewer(fbr, start_review):
    write_entries(
        fbr,
        make_entry("qa-1", name="tone", value=3),
        make_entry("qa-2", name="tone", value=1),
        make_entry("qa-2", sentiment="negative", comment="Curt"),
    )
    session = start_review(disputed=True)
    with pytest.raises(MissingFieldError, match="`tone` needs a value"):
        save_changes(session, sentiment="positive")
    session.review = session.dispute.verdicts[1].review
    save_changes(session)
    assert {"reviewer": "qa", "final": True, "name": "tone", "value": 1, "comment": "Curt"} in list_fields(
        fbr
    )


def test_an_item_that_was_settled_concurrently_gets_no_second_final(fbr, start_review):
    write_entries(
        fbr, make_entry("qa-1", sentiment="positive"), make_entry("qa-2", sentiment="negative", comment="x")
    )
    session = start_review(disputed=True)
    save_changes(start_review(disputed=True, reviewer="qa-3"), sentiment="positive")
    with pytest.raises(UsageError, match="already has a final entry"):
        save_changes(session, sentiment="positive")


@pytest.mark.parametrize("seed", range(5))
def test_any_sequence_of_reviews_is_read_back_and_undone(fbr, start_review, seed):
    generator = random.Random(seed)
    fbr.write_file("feedback/a.yaml", COPIED_REVIEW)
    files = read_project_files(fbr)
    session = start_review(reviewed=True)
    for _ in range(8):
        review = Review(
            sentiment=generator.choice(["positive", "negative", None]),
            values={
                name: generator.randint(1, 3) for name in ("accuracy", "tone") if generator.random() < 0.6
            },
            categories=frozenset(generator.sample(["Rude", "Wrong"], generator.randint(0, 2))),
            comment=generator.choice(["One", "Two"]),
            expected=generator.choice([None, "45", 0]),
        )
        review = replace(review, draft=not review.has_verdict)
        session.move_index(-1)
        session.review = review
        save_changes(session)
        assert replace(start_review(reviewed=True).review, metadata=None) == review
    while session.undo_save():
        pass
    assert read_project_files(fbr) == files


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_fields_from_defaults_are_changed_for_one_entry_only(fbr, start_review, encoding):
    text = (
        "defaults: {reviewer: qa, draft: true, comment: Shared, categories: [Rude]}\r\nfeedback:\r\n"
        f"  - trace: '{TRACE}'\r\n  - trace: '{make_trace_id(2)}'\r\n"
    )
    fbr.write_file("feedback/a.yaml", text.encode(encoding))
    save_changes(start_review(trace=TRACE), sentiment="positive", comment=None, categories=frozenset())
    assert list_fields(fbr) == [
        {"reviewer": "qa", "sentiment": "positive"},
        {"reviewer": "qa", "draft": True, "comment": "Shared", "categories": ["Rude"]},
    ]


def test_the_default_reviewer_follows_a_rename(fbr, start_review):
    fbr.commit_changes()
    fbr.run_git("config", "user.name", "Reviewer One")
    fbr("add", "--trace-id", make_trace_id(1), "--reviewer", "Reviewer One", "--positive")
    fbr("rename", "reviewer", "Reviewer One", "qa-1")
    assert start_review(reviewer=None).reviewer == "qa-1"
