"""Reading selected entries from many versions of a file."""

import random

import pytest

from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.history import revision_reader


@pytest.mark.parametrize("chunk_bytes", [1, 16, 200])
def test_no_state_is_missed_in_random_versions(monkeypatch, chunk_bytes):
    monkeypatch.setattr(revision_reader, "_CHUNK_BYTES", chunk_bytes)
    generator = random.Random(chunk_bytes)
    comments, head = dict.fromkeys(range(12), "first"), ""

    def format_version():
        items = (
            f"- trace: t{number}\n  sentiment: positive\n  comment: {text}\n"
            for number, text in comments.items()
        )
        return f"{head}feedback:\n{''.join(items)}".encode()

    identities = {entry.identity for entry in read_feedback("", format_version()).entries[::2]}
    reader = revision_reader.RevisionReader(identities)
    expected, found = set(), set()
    for step in range(150):
        number, choice = generator.randrange(12), generator.random()
        if choice < 0.05:
            head = f"defaults: {{agent_version: v{step}}}\n"
        elif choice < 0.2:
            comments.pop(number, None)
        else:
            comments[number] = comments.get(number, "") + f"\n    {step}" if choice < 0.4 else f"text {step}"
        data = format_version()
        expected |= {entry.state for entry in read_feedback("", data).entries if entry.identity in identities}
        found |= {entry.state for entry in reader.read_unseen_entries("a.yaml", data)}
        assert found == expected
