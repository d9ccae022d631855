"""The text and JSON output of `fbr plan`."""

from tests.fakes.uipath import AGENT_SPAN, FOLDER
from tests.helpers.service_drivers import make_trace_id


def test_the_text_plan_is_formatted_as_a_diff(fbr, service):
    lines = [f"line {index}" for index in range(12)]
    metadata = {"same": 1, "gone": True, "deep": {"list": [1, 2], "__x": 1, "a b": "x"}}
    first_address, second_address = service.make_address(1), service.make_address(2)
    fbr.write_entries(
        first_address | {"comment": "\n".join(lines), "categories": "Output", "metadata": metadata},
        second_address,
    )
    fbr.apply_and_verify()
    ids = {record.address_index: id for id, record in service.get_records().items()}
    lines[1], metadata = "LINE", {"same": 1.0, "deep": {"list": [True, 2, 3], "__x": 2, "a b": "y"}}
    fbr.write_entries(
        first_address | {"comment": "\n".join(lines), "categories": "Output", "metadata": metadata},
        service.make_address(3) | {"key": "k", "comment": "New", "categories": "Outptu"},
    )
    assert fbr("plan").stdout == f"""\
Target main (uipath {FOLDER})

~ update trace {make_trace_id(1)} span {AGENT_SPAN}
    feedback/a.yaml:2, record {ids[1]}
    comment:
      line 0
-     line 1
+     LINE
      line 2
      line 3
      … 6 unchanged lines
      line 10
      line 11
-   metadata.deep.__x: 1
+   metadata.deep.__x: 2
-   metadata.deep["a b"]: "x"
+   metadata.deep["a b"]: "y"
-   metadata.deep.list[0]: 1
+   metadata.deep.list[0]: true
+   metadata.deep.list[2]: 3
-   metadata.gone: true

+ create trace {make_trace_id(3)} span {AGENT_SPAN} key k
    feedback/a.yaml:17
+   sentiment: negative
+   comment: New
+   categories: Outptu

- delete trace {make_trace_id(2)} span {AGENT_SPAN}
    record {ids[2]}
!   needs --yes: has no entry
-   sentiment: negative

+ category: the category `Outptu` will be created; did you mean `Output`?

Plan: 1 to create, 1 to update, 0 to replace, 1 to delete. 1 change needs --yes.
"""  # fmt: skip


def test_the_json_plan_has_the_documented_keys_and_is_deterministic(fbr, service, server):
    fbr.write_entries(*(service.make_address(index) for index in range(1, 9)))
    fbr.apply_and_verify()
    fbr.write_entries(service.make_address(1) | {"comment": "x"})
    server.order = "shuffled"
    assert len({fbr("plan", "--format", "json").stdout for _ in range(3)}) == 1
    plan = fbr.get_plan()
    assert list(plan) == ["format", "digest", "summary", "changes", "notices"]
    assert plan["summary"] == {
        "create": 0,
        "update": 1,
        "replace": 0,
        "delete": 7,
        "unchanged": 0,
        "blocked": 0,
        "expired": 0,
        "drafts": 0,
    }
    change = plan["changes"][0]
    assert (change["target"], change["address"], change["needs_yes"]) == (
        "main",
        service.make_address(1),
        False,
    )
    assert change["source"] == {"file": "feedback/a.yaml", "line": 2}
    assert (change["before"]["comment"], change["after"]["comment"]) == ("", "x")
    assert change["id"] in service.get_records()


def test_context_is_shown_only_with_the_context_flag(fbr, service):
    fbr.write_entries(service.make_address(1))
    assert "my total" not in fbr("plan").stdout + fbr("plan", "--format", "json").stdout
    for output_format in ("text", "markdown"):
        assert (
            "> prompt: What is my total?\n    > output: It is 40 euros."
            in fbr("plan", "--context", "--format", output_format).stdout
        )
    assert fbr.get_plan("--context")["digest"] == fbr.get_plan()["digest"]


def test_a_very_long_comment_shows_only_the_lines_that_changed(local_project):
    lines = [text for index in range(3000) for text in (f"line {index}", "")]
    local_project.write_entries({"trace": make_trace_id(1), "comment": "\n".join(lines)})
    local_project.apply_and_verify()
    lines[10], lines[3000:3002], lines[5000:5000] = "changed", [], ["added", ""]
    local_project.write_entries({"trace": make_trace_id(1), "comment": "\n".join(lines)})
    diff_lines = [
        line.split(None, 1) for line in local_project("plan").stdout.splitlines() if line[:1] in ("+", "-")
    ]
    assert [row for row in diff_lines if row[1:]] == [
        ["-", "line 5"],
        ["+", "changed"],
        ["-", "line 1500"],
        ["+", "added"],
    ]
