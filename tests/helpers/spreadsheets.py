"""Helpers for the tests of how `add --from` parses files."""

import csv
import io

import openpyxl
import yaml

from tests.helpers.runs import load_entry_fields


def import_file(project, content, *options, name="sheet.csv", code=0):
    project.write_file(name, content)
    return project("add", "--from", name, *options, exit_code=code)


def format_csv(*rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def get_fields(project, *names):
    """Return one field of each entry, or a tuple of fields if there are several `names`."""
    rows = [tuple(entry.get(name) for name in names) for entry in load_entry_fields(project)]
    return rows if len(names) > 1 else [value for (value,) in rows]


def read_sheet(project, name):
    """Return the rows of the first table in the CSV or XLSX file `name`, each by heading, as text."""
    if name.endswith(".csv"):
        return list(csv.DictReader(io.StringIO(project.read_file(name).removeprefix("\ufeff"))))
    headings, *rows = openpyxl.load_workbook(project.root / name).active.values
    return [
        {heading: "" if cell is None else str(cell) for heading, cell in zip(headings, row, strict=True)}
        for row in rows
    ]


def edit_sheet(project, name, row_index=0, /, **cells):
    """Set `cells` by heading in one row of the CSV or XLSX file `name`."""
    rows = read_sheet(project, name)
    assert cells.keys() <= rows[0].keys()
    if name.endswith(".csv"):
        rows[row_index] |= cells
        project.write_file(name, format_csv(rows[0], *(row.values() for row in rows)))
        return
    workbook = openpyxl.load_workbook(project.root / name)
    for heading, value in cells.items():
        workbook.active.cell(row_index + 2, list(rows[0]).index(heading) + 1).value = value
    workbook.save(project.root / name)


def write_exact_entries(project, *entries):
    """Write `entries` without the default sentiment of `Project.write_entries`."""
    project.write_file("feedback/a.yaml", yaml.safe_dump({"feedback": list(entries)}, sort_keys=False))
