"""In any layout, a revision changes what it selects, and leaves the other entries and the comments alone."""

import json
import os
import re
from dataclasses import replace
from random import Random

import pytest
import ruamel.yaml

from reconciler import open_project
from reconciler.workspace.feedback.reader import parse_entry, read_feedback
from reconciler.workspace.feedback.rewriter import rewrite_entries

SEED_COUNT = 20_000 if os.environ.get("TEST_FUZZ_SECONDS") else 400
NAMES = ["old", "new", "other"]
NEW_NAMES = ["new", "true", "1.10", "a: b, c", "it's #1", "null", "Größe 😀"]
FIELD_VALUES = {
    "reviewer": NAMES,
    "name": NAMES,
    "key": NAMES,
    "comment": [*NAMES, "two\nlines", "a # b"],
    "categories": ["old", ["old"], ["other", "old"], ["old", "other", "new"], ["new", "old"]],
    "metadata": [{"by": "old"}, {"tags": ["old", "new"], "count": 1}],
    "draft": [True],
    "id": ["r1", "old"],
}


class LayoutGenerator:
    """Generates a feedback file with random styles, comments, anchors, merge keys and defaults."""

    def __init__(self, random):
        self.random = random
        self.comment_count = self.entry_count = 0

    def generate_file(self):
        if self.random.random() < 0.15:
            document = {"feedback": [self.generate_entry() for _ in range(3)]}
            text = json.dumps(document, indent=self.random.choice([None, 2, "\t"]))
        else:
            text = "---\n".join(self.generate_document() for _ in range(self.random.choice([1, 1, 2])))
            text = text.removesuffix(self.random.choice(["", "\n"]))
        text = text.replace("\n", self.random.choice(["\n", "\r\n"]))
        return text.encode(self.random.choice(["utf-8", "utf-8-sig", "utf-16"]))

    def generate_fields(self, excluded_names=()):
        names = self.random.sample(list(FIELD_VALUES), self.random.randint(1, 4))
        return {name: self.random.choice(FIELD_VALUES[name]) for name in names if name not in excluded_names}

    def generate_entry(self):
        self.entry_count += 1
        pairs = [
            ("trace", f"t{self.entry_count}"),
            ("sentiment", "negative"),
            *self.generate_fields().items(),
        ]
        self.random.shuffle(pairs)
        return dict(pairs)

    def generate_document(self):
        self.anchors, self.mergeable_names = {}, []
        text = ""
        if self.random.random() < 0.4:
            text += f"x-base:{self.dump_value(self.generate_fields(), 0, is_entry=True)}\n"
        if self.random.random() < 0.4:
            text += f"defaults:{self.dump_value(self.generate_fields(['id']), 0)}\n"
        items = [self.generate_entry() for _ in range(self.random.randint(1, 4))]
        if self.random.random() < 0.2:
            dumped_items = [self.dump_value(item, 0, is_entry=True, is_flow=True) for item in items]
            return f"{text}feedback: [{','.join(dumped_items)}]\n"
        indent = self.random.choice([0, 2])
        text += "feedback:\n"
        for item in items:
            dumped_item = self.dump_value(item, indent, is_entry=True)
            text += f"{' ' * indent}-{re.sub(r'^\n +', ' ', dumped_item)}\n"
        return text

    def generate_comment(self):
        self.comment_count += 1
        return f"  # note {self.comment_count}." if self.random.random() < 0.2 else ""

    def dump_value(self, value, indent, *, is_entry=False, is_flow=False):
        """Return the text that follows a colon or a dash."""
        random, key = self.random, json.dumps(value)
        if key in self.anchors and not is_entry and random.random() < 0.7:
            return f" *{self.anchors[key]}"
        has_anchor = random.random() < 0.3
        if not isinstance(value, dict | list):
            is_plain = isinstance(value, str) and value.isalnum()
            text = " " + random.choice([key, *([value, value, f"'{value}'"] if is_plain else [])])
        else:
            is_flow = is_flow or random.random() < 0.4
            text = self.dump_collection(value, indent + 2, is_entry=is_entry, is_flow=is_flow)
        if not has_anchor:
            return text
        name = f"a{len(self.anchors)}-{random.randrange(10**6)}"
        self.anchors[key] = name
        self.mergeable_names += [name] if is_entry else []
        return f" &{name}{text}"

    def dump_collection(self, value, indent, *, is_entry, is_flow):
        members = []
        if is_entry and self.mergeable_names and self.random.random() < 0.6:
            aliases = [f"*{name}" for name in self.random.choices(self.mergeable_names, k=2)]
            members.append(f"<<: {self.random.choice([aliases[0], f'[{", ".join(aliases)}]'])}")
        is_mapping = isinstance(value, dict)
        prefixes = [f"{key}:" for key in value] if is_mapping else ["" if is_flow else "-"] * len(value)
        for prefix, item in zip(prefixes, value.values() if is_mapping else value, strict=True):
            members.append(prefix + self.dump_value(item, indent, is_flow=is_flow))
        if members and not is_flow:
            lines = [member + ("" if "\n" in member else self.generate_comment()) for member in members]
            return "".join(f"\n{' ' * indent}{line}" for line in lines)
        text = ""
        for index, member in enumerate(members):
            comment = self.generate_comment()
            text += member + ("," if index + 1 < len(members) else "")
            text += f"{comment}\n{' ' * 12}" if comment else " " * (index + 1 < len(members))
        return f" {{{text}}}" if is_mapping else f" [{text}]"


def decode_text(data):
    return data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")


def list_comments(data):
    return sorted(re.findall(r"# note \d+\.", decode_text(data)))


def list_keys(data):
    parsed = read_feedback("a.yaml", data)
    assert parsed.problems == [], decode_text(data)
    return [entry.comparison_key for entry in parsed.entries]


def assert_format_is_kept(before, after):
    old_text, new_text = decode_text(before), decode_text(after)
    assert after[:2] == before[:2] or before[0] < 128
    assert "\r\n" not in old_text or "\n" not in new_text.replace("\r\n", "")
    if old_text.startswith("{"):
        json.loads(new_text)


def generate_edit(random, entry):
    fields = entry.to_json()
    for name in random.sample(list(FIELD_VALUES), random.randint(1, 4)):
        fields[name] = random.choice([None, random.choice(FIELD_VALUES[name])])
    return replace(parse_entry(fields), source=entry.source)


def test_edits_and_removals_change_only_their_entries():
    for seed in range(SEED_COUNT):
        random = Random(seed)
        data = LayoutGenerator(random).generate_file()
        entries = read_feedback("a.yaml", data).entries
        assert list_keys(data)
        pairs = [
            (entry, random.choice([entry, generate_edit(random, entry), None if seed % 2 else entry]))
            for entry in entries
        ]
        result = rewrite_entries("a.yaml", data, pairs)
        assert result is not None, (seed, decode_text(data), pairs)
        assert list_keys(result) == [new.comparison_key for _, new in pairs if new]
        assert_format_is_kept(data, result)
        if all(new for _, new in pairs):
            assert list_comments(result) == list_comments(data), (seed, decode_text(result))
        if "\t" not in decode_text(data):  # another parser accepts the result too
            assert list(ruamel.yaml.YAML(typ="base").parse(decode_text(result)))


@pytest.mark.parametrize(
    ("kind", "field"), [("category", "categories"), ("criterion", "name"), ("reviewer", "reviewer")]
)
def test_renames_change_only_their_field(fbr, kind, field):
    renamed_count = 0
    for seed in range(SEED_COUNT // 8):
        random = Random(seed)
        data, new_name = LayoutGenerator(random).generate_file(), random.choice(NEW_NAMES)
        expected_keys = []
        for entry in read_feedback("a.yaml", data).entries:
            fields = entry.to_json()
            if field == "categories":
                fields[field] = [new_name if name == "old" else name for name in fields.get(field, ())]
            elif fields.get(field) == "old":
                fields[field] = new_name
            expected_keys.append(parse_entry(fields).comparison_key)
        if expected_keys == list_keys(data):
            continue
        fbr.update_config()
        path = fbr.write_file("feedback/a.yaml", data)
        getattr(open_project(fbr.root), f"rename_{kind}")("old", new_name)
        assert list_keys(path.read_bytes()) == expected_keys, seed
        assert list_comments(path.read_bytes()) == list_comments(data), seed
        assert_format_is_kept(data, path.read_bytes())
        renamed_count += 1
    assert renamed_count > 10
