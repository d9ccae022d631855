"""What the commands import as they start."""

import pytest

from tests.helpers.service_drivers import make_trace_id


def list_imported_modules(fbr, *arguments):
    fbr.env["PYTHONPROFILEIMPORTTIME"] = "1"
    process = fbr.start_process(*arguments)
    _, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return {line.rpartition("|")[2].strip() for line in stderr.splitlines()}


@pytest.mark.parametrize(
    "arguments",
    [
        "plan --format json --exit-code",
        f"add --trace-id {make_trace_id(1)} --negative --category Output --comment wrong",
    ],
)
def test_flags_that_need_no_conversion_do_not_import_pydantic(fbr, arguments):
    fbr.write_file("feedback/empty.yaml", "feedback: []\n")
    modules = list_imported_modules(fbr, *arguments.split())
    assert "typer" in modules
    assert "pydantic" not in modules


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        ("plan --format xml", "'--format'"),
        ("plan --concurrency 0", "'--concurrency'"),
        ("apply --max-deletes many", "'--max-deletes'"),
        ("show", "Missing argument"),
    ],
)
def test_invalid_and_missing_values_are_rejected(fbr, arguments, expected_error):
    assert expected_error in fbr(*arguments.split(), exit_code=2).stderr
