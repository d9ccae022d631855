"""The fields of a verdict, and the validation of entries against the rubric."""

import json
import re

import jsonschema
import pytest
import yaml

from tests.helpers.cli_runner import REPOSITORY_ROOT
from tests.workspace.texts import TRACE_ID

CONFIG = "owner: qa\ntargets:\n  main: {backend: local}\n"
RUBRIC = """\
rubric:
  categories:
    Diet violation: Breaks a diet that the user stated.
    Tone:
  criteria:
    correctness: {values: [1, 2, 3, 4, 5], pass: [4, 5], description: Is the answer right?}
    contains_pii: {values: [true, false], pass: [false]}
    helpfulness: {min: 0, max: 1, pass_from: 0.7}
    verdict: {values: [pass, fail]}
    note:
"""


def format_feedback_file(*lines):
    return f"feedback:\n  - trace: {TRACE_ID}\n" + "".join(f"    {line}\n" for line in lines)


def validate_and_get_problems(fbr, text, rubric=RUBRIC):
    fbr.write_file("fbr.yaml", CONFIG + rubric)
    fbr.write_file("feedback/a.yaml", text)
    return fbr("validate", exit_code=2).stderr.splitlines()[:-1]


@pytest.mark.parametrize(
    ("lines", "location", "reason"),
    [
        (["name: correctness", "value: 6"], "4:12", "`correctness` cannot be 6; it has: 1, 2, 3, 4, 5"),
        (["name: correctness", "value: '4'"], "4:12", 'cannot be "4"; did you mean `4`?'),
        (["name: correctness", "value: true"], "4:12", "cannot be true"),
        (["name: contains_pii", "value: 1"], "4:12", "cannot be 1; it has: true, false"),
        (["name: contains_pii", "value: no"], "4:12", "cannot be no; it has: true, false"),
        (["name: verdict", "value: PASS"], "4:12", "did you mean `pass`?"),
        (["name: helpfulness", "value: 1.5"], "4:12", "specify a number from 0 up to 1"),
        (["name: helpfulness", "value: -0.1"], "4:12", "specify a number from 0 up to 1"),
        (["name: helpfulness", "value: 0,7"], "4:12", 'cannot be "0,7"'),
        (["name: corectness", "value: 4"], "3:11", "no criterion `corectness`; did you mean `correctness`?"),
        (["name: zzz", "expected: 4"], "3:11", "it has: correctness, contains_pii"),
        (["value: 4"], "3:12", "a `value` needs a `name`"),
        (["name: note"], "2:5", "has no `sentiment`, `value` or `expected`"),
        (["name: note", "value:", "expected: null"], "2:5", "has no `sentiment`, `value` or `expected`"),
        (["name: note", "value: [1]"], "4:12", "`value` must be a boolean, a number, or text"),
        (["name: note", "value: ''"], "4:12", "`value` must be"),
        (["name: note", "value: .nan"], "4:12", "not a number that JSON can represent"),
        (["expected: See ticket #12"], "3:15", "put the text in quotes"),
        (["expected: " + "[" * 64 + "]" * 64], "3:78", "nested more than 63"),
        (["sentiment: negative", f"reviewer: {'x' * 251}"], "4:15", "at most 250 characters"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_invalid_verdict_is_reported_with_location_and_hint(fbr, lines, location, reason):
    (problem,) = validate_and_get_problems(fbr, format_feedback_file(*lines))
    assert problem.startswith(f"feedback/a.yaml:{location}: ")
    assert reason in problem


def test_each_misspelled_category_gets_a_suggestion(fbr):
    text = format_feedback_file(
        "sentiment: negative", "categories: [Diet violation, diet violation, Diet violaton]"
    )
    problems = validate_and_get_problems(fbr, text)
    assert [problem.split(": ")[0] for problem in problems] == [
        "feedback/a.yaml:4:34",
        "feedback/a.yaml:4:50",
    ]
    assert all(problem.endswith("did you mean `Diet violation`?") for problem in problems)


def test_typo_in_defaults_is_reported_once_at_its_location(fbr):
    text = (
        "defaults:\n  name: corectness\n"
        f"feedback:\n- {{trace: {TRACE_ID}, value: 1}}\n- {{job: {TRACE_ID}, value: 1}}\n"
    )
    assert [problem[:21] for problem in validate_and_get_problems(fbr, text)] == ["feedback/a.yaml:2:9: "]


def test_negative_needs_applies_to_explicit_and_derived_sentiments(fbr):
    verdicts = [
        "sentiment: negative, comment: x",
        "name: helpfulness, value: 0.69",
        "name: helpfulness, value: 0.7",
    ]
    text = "feedback:\n" + "".join(
        f"- {{trace: {TRACE_ID}, key: k{index}, {verdict}}}\n" for index, verdict in enumerate(verdicts)
    )
    problems = validate_and_get_problems(fbr, text, RUBRIC + "  negative_needs: [comment, categories]\n")
    assert [re.search(r":(\d):.*`(\w+)`", problem).groups() for problem in problems] == [
        ("2", "categories"),
        ("3", "categories"),  # The comment of the overall entry serves the criterion too.
    ]


def test_metadata_is_validated_against_the_rubric_schema(fbr):
    rubric = (
        "rubric:\n  metadata:\n    required: [ticket]\n    properties: {n: {$ref: '#/$defs/n'}}\n"
        "    $defs: {n: {type: integer}}\n"
    )
    problems = validate_and_get_problems(
        fbr, format_feedback_file("sentiment: negative", "metadata: {n: x}"), rubric
    )
    assert [problem.split(": ")[0][-4:] for problem in problems] == ["4:15", "4:19"]
    assert (
        '"ticket" is a required property'
        in validate_and_get_problems(fbr, format_feedback_file("sentiment: negative"), rubric)[0]
    )
    fbr.write_file(
        "feedback/a.yaml", format_feedback_file("sentiment: negative", "metadata: {n: 1, ticket: a}")
    )
    fbr("validate")


@pytest.mark.parametrize(
    ("rubric", "location", "reason"),
    [
        ("criteria: {a: {values: [1, 2], pass: [3]}}", "5:41", "3 is in `pass` but is not an allowed value"),
        ("criteria: {a: {values: [true], pass: [1]}}", "5:41", "1 is in `pass` but is not an allowed value"),
        ("criteria: {a: {values: [1, 1.0]}}", "5:30", "twice"),
        ("criteria: {a: {min: 2, max: 1}}", "5:23", "`min` (2) is greater than `max` (1)"),
        ("criteria: {a: {max: 1, pass_from: 2}}", "5:37", "(2) is greater than the maximum value (1)"),
        ("criteria: {a: {min: 1, pass_from: 0}}", "5:37", "(0) is less than `min` (1)"),
        ("criteria: {a: {values: [1, 9], max: 5}}", "5:30", "within `min` and `max`"),
        ("criteria: {a: {values: [x], pass_from: 1}}", "5:27", "is not a number"),
        ("criteria: {a: {pass: [1], pass_from: 1}}", "5:40", "keep one"),
        ("criteria: {a: {value: [1]}}", "5:18", "did you mean `values`?"),
        ("criteria: {a: {values: []}}", "5:26", "a list of 1 to"),
        ("criteria: {a: {min: low}}", "5:23", "`min` must be a number"),
        ("criteria: [a]", "5:13", "`criteria` must be a mapping"),
        ("categories: [Tone, tone]", "5:22", "differ only in case"),
        ("categories: {' ': x}", "5:15", "a name in the rubric"),
        ("{categories: [], negative_needs: [categories]}", "5:36", "`categories` is empty"),
        ("negative_needs: [coment]", "5:20", "did you mean `comment`?"),
        ("metadata: {$ref: 'http://127.0.0.1:1/a.json'}", "5:20", "external references are not allowed"),
        ("metadata: {properties: {a: {$ref: other.json}}}", "5:37", "external references are not allowed"),
        ("metadata: {$schema: 'http://127.0.0.1:1/a.json'}", "5:13", "not a valid JSON Schema"),
        ("metadata: {$ref: '#/$defs/none'}", "5:13", "not a valid JSON Schema"),
        ("metadata: {type: objekt}", "5:20", "not a valid JSON Schema"),
    ],
)
def test_invalid_rubric_is_reported_with_its_location(fbr, rubric, location, reason):
    (problem,) = validate_and_get_problems(fbr, "feedback: []", f"rubric:\n  {rubric}\n")
    assert problem.startswith(f"fbr.yaml:{location}: ")
    assert reason in problem


def test_self_referencing_schema_does_not_crash(fbr):
    fbr.write_file("fbr.yaml", CONFIG + "rubric: {metadata: {allOf: [{$ref: '#'}]}}")
    fbr.write_file("feedback/a.yaml", format_feedback_file("sentiment: negative"))
    process = fbr.start_process("validate")
    assert ("Traceback" not in process.communicate()[1], process.returncode in (0, 2)) == (True, True)


@pytest.mark.parametrize("backend", ["uipath", "google"])
@pytest.mark.parametrize(
    ("verdict", "hint"),
    [({"name": "tone", "value": 2}, "which values of `tone` pass"), ({"expected": "x"}, "add `sentiment`")],
)
def test_entry_without_sentiment_is_rejected_if_the_service_requires_one(fbr, backend, verdict, hint):
    fbr.write_file("fbr.yaml", (REPOSITORY_ROOT / "examples" / backend / "fbr.yaml").read_bytes())
    address = {"trace": TRACE_ID} if backend == "uipath" else {"session": "s", "event": "e"}
    fbr.write_entries(address | {"sentiment": None} | verdict)
    stderr = fbr("validate", exit_code=2).stderr
    assert (stderr.startswith("feedback/a.yaml:2:3: "), "requires a sentiment" in stderr, hint in stderr) == (
        True,
    ) * 3


def test_documented_entries_satisfy_the_documented_rubric(fbr):
    entries, *_, rubric = re.findall(
        r"```yaml\n(.*?)```", (REPOSITORY_ROOT / "docs/verdicts.md").read_text(), re.DOTALL
    )
    fbr.write_file("fbr.yaml", CONFIG + rubric)
    fbr.write_file("feedback/a.yaml", entries)
    assert "4 created" in fbr.apply_and_verify().stdout


def test_expectation_has_one_identity_with_and_without_the_default_name(fbr):
    text = (
        f"feedback:\n- {{trace: {TRACE_ID}, expected: a}}\n"
        f"- {{trace: {TRACE_ID}, name: expected_response, expected: b}}\n"
    )
    assert "already has an entry" in validate_and_get_problems(fbr, text)[0]


def test_init_schemas_updates_editor_schemas_from_the_rubric(fbr):
    def is_valid_entry(*lines):
        schema = json.loads(fbr.read_file(".fbr-schemas/feedback.schema.json"))
        return jsonschema.Draft7Validator(schema).is_valid(yaml.safe_load(format_feedback_file(*lines)))

    (fbr.root / "fbr.yaml").unlink()
    fbr("init")
    assert (fbr("validate").stderr, is_valid_entry("name: any", "value: 9")) == ("", True)
    assert not any(is_valid_entry(*lines) for lines in (["value: 9"], ["comment: x"]))
    metadata = "  metadata: {properties: {n: {$ref: '#/$defs/n'}}, $defs: {n: {type: integer}}}\n"
    fbr.write_file("fbr.yaml", fbr.read_file("fbr.yaml") + RUBRIC + metadata)
    assert "run `fbr init --schemas`" in fbr("validate").stderr
    fbr("init", "--schemas")
    assert fbr("validate").stderr == ""
    assert is_valid_entry("name: correctness", "value: 5", "categories: [Tone]", "metadata: {n: 1}")
    assert is_valid_entry("expected: x", "categories: Tone")
    invalid_entries = [
        ["name: any", "value: 9"],
        ["name: correctness", "value: 9"],
        ["name: helpfulness", "value: 2"],
    ]
    invalid_entries += [["expected: x", "categories: [tone]"], ["expected: x", "metadata: {n: x}"]]
    assert not any(is_valid_entry(*lines) for lines in invalid_entries)
    assert "Is the answer right?" in fbr.read_file(".fbr-schemas/feedback.schema.json")
    jsonschema.validate(
        yaml.load(fbr.read_file("fbr.yaml"), yaml.CSafeLoader),
        json.loads(fbr.read_file(".fbr-schemas/fbr.schema.json")),
    )
