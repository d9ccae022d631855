"""`--search` matches the question and the answer as they are shown."""

import json
import random
import sys
from unittest import mock

import pytest

from reconciler import Runtime, open_project
from reconciler.backends.search_fragments import list_search_fragments
from reconciler.model.runs import fold_text
from tests.helpers.runs import add_local_run, add_run, create_local_project, list_runs


@pytest.fixture
def service(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("service", ["uipath", "google", "local"], indirect=True)
def test_each_text_must_be_in_the_question_or_the_answer(fbr, service):
    for number in (1, 2, 12):
        add_run(fbr, service, number)
    assert list_runs(fbr, "--search", "QUESTION 1") == [12, 1]
    assert list_runs(fbr, "--search", "question 1", "--search", "answer 12") == [12]
    assert list_runs(fbr, "--search", "answer 1", "--sample", 5) == [12, 1]
    assert "runs read for --search: 3" in fbr("traces", "--search", "absent").stderr


@pytest.mark.parametrize(
    ("output", "text", "is_match"),
    [
        ('Größe "XL" 100%', 'größe "xl" 100%', True),
        ("Größe", "GRÖSSE", True),
        ("Gro\u0308ße", "größe", True),
        ("Größe", "gro\u0308ße", True),
        ("Gro\u0308ße", "gro", False),
        ("100 euros", "100%", False),
        ("a-b", "a_b", False),
        (json.dumps({"size": ['Größe "XL"', 42]}), 'größe "xl"', True),
        (json.dumps({"size": ["Größe", 42]}), "42", True),
        (json.dumps({"size": "Größe"}), "size", False),
        (json.dumps({"size": "Größe"}), "u00f6", False),
    ],
)
def test_a_match_ignores_case_normalization_and_json_syntax(tmp_path, output, text, is_match):
    fbr = create_local_project(tmp_path, 0)
    add_local_run(fbr, 1, input="Question 1", output=output)
    assert list_runs(fbr, "--search", text) == ([1] if is_match else [])


def test_a_search_stops_reading_at_the_limit(tmp_path):
    fbr = create_local_project(tmp_path, 100)
    assert "runs read for --search: 5\n" in fbr("traces", "--search", "answer", "--limit", 5).stderr


def test_a_long_search_reports_its_total_progress(tmp_path):
    fbr = create_local_project(tmp_path, 100)
    progress = mock.Mock()
    with open_project(fbr.root, runtime=Runtime({}, progress=progress)) as project:
        assert project.traces(search="absent") == []
    descriptions = [call.args[0] for call in progress.start_task.call_args_list]
    assert descriptions[1:] == [f"Searching, {count} runs read" for count in (0, 20, 60)]


def test_the_fragments_of_a_text_are_in_the_json_of_every_match():
    folding_to_ascii = [
        character
        for character in map(chr, range(128, sys.maxunicode + 1))
        if character.casefold() != character or character.lower() != character
        if any(folded.isascii() for folded in fold_text(character))
    ]
    generator = random.Random(1)
    fragment_count = 0
    for _ in range(5000):
        alphabet = [*"afilnt" * 3, *"abc", "ABC", "xyz", " ", '"', "é", *folding_to_ascii]
        stored_text = "".join(generator.choices(alphabet, k=10))
        start = generator.randrange(6)
        fragments = list_search_fragments(
            [fold_text(stored_text)[start : start + generator.randrange(3, 12)]]
        )
        fragment_count += len(fragments)
        assert all(fragment in json.dumps(stored_text).lower() for fragment in fragments), stored_text
    assert fragment_count > 1000
