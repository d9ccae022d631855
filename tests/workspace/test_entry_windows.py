"""An edit in a long list parses only the entries around it, and equals an edit of the whole file."""

import random
from dataclasses import replace

import pytest

from reconciler.workspace.feedback import elision, reader, rewriter

ITEMS = [
    "  - trace: t{0}\n    sentiment: positive\n",
    "  # About {0}\n  - {{trace: t{0}, sentiment: positive}}  # inline\n\n",
    "  - trace: t{0}\n    sentiment: positive\n    comment: |+\n      - Q&A {0}\n\n",
    "  -\n    trace: t{0}\n    sentiment: positive\n",
    '  - trace: t{0}\n    sentiment: positive\n    comment: "line\u2028separator"\n',
    "  - trace: t{0}\n    sentiment: positive\n    comment: &shared text {0}\n"
    "  - {{trace: a{0}, sentiment: positive}}\n  - {{trace: b{0}, sentiment: positive, comment: *shared}}\n",
]


def edit_comment(entry):
    return reader.parse_entry(entry.to_json() | {"comment": "First\nSecond"}, entry.source)


@pytest.mark.parametrize("seed", range(4))
def test_edit_of_a_window_equals_that_of_the_whole_file(monkeypatch, seed):
    monkeypatch.setattr(elision, "_MIN_ENTRY_COUNT", 1)
    generator = random.Random(seed)
    for _ in range(60):
        items = generator.choices(ITEMS, [10, 10, 10, 1, 0.5, 2], k=12)
        text = "feedback:\n" + "".join(item.format(number) for number, item in enumerate(items))
        defaults = "defaults: {comment: Default}\n"
        text = generator.choice([text, text, defaults + text, text + defaults, text.replace("\n", "\r\n")])
        data = text.encode()
        pairs = [(entry, entry) for entry in reader.read_feedback("a.yaml", data).entries]
        start = generator.randrange(len(pairs))
        for index in range(start, min(start + generator.randint(1, 2), len(pairs))):
            old = pairs[index][0]
            pairs[index] = old, generator.choice([None, edit_comment(old), replace(old, draft=True)])
        expected = rewriter._rewrite_file("a.yaml", data, pairs)
        new_data, entries = rewriter.rewrite_and_read_entries("a.yaml", data, pairs)
        assert new_data == expected == rewriter.rewrite_entries("a.yaml", data, pairs)
        assert entries == reader.read_feedback("a.yaml", expected).entries


def test_edit_in_a_long_list_parses_few_entries(monkeypatch):
    data = ("feedback:\n" + "".join(map(ITEMS[0].format, range(200)))).encode()
    pairs = [(entry, entry) for entry in reader.read_feedback("a.yaml", data).entries]
    pairs[50] = pairs[50][0], edit_comment(pairs[50][0])
    sizes, parse_yaml = [], reader.parse_yaml
    monkeypatch.setattr(
        reader, "parse_yaml", lambda name, data: sizes.append(len(data)) or parse_yaml(name, data)
    )
    _, entries = rewriter.rewrite_and_read_entries("a.yaml", data, pairs)
    assert (entries[50].content.comment, len(entries)) == ("First\nSecond", 200)
    assert max(sizes) < len(data) / 20
