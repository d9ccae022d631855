"""An XLSX workbook with bounded memory use and no named temporary file.

XlsxWriter's `constant_memory` mode keeps rows in named files, which a killed process leaves behind.
"""

import io
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import IO, Any
from zipfile import ZipFile

from xlsxwriter import Workbook
from xlsxwriter.worksheet import Worksheet

_SHEET_DATA_END = b"</sheetData>"


class _StreamedWorksheet(Worksheet):  # type: ignore[misc]
    """Writes the XML of each completed row to a separate file, and leaves its own <sheetData> empty."""

    def stream_rows_to(self, row_file: IO[str]) -> None:
        self.constant_memory = True
        self.row_data_fh = self.fh = row_file

    def _xml_start_tag_unencoded(self, tag: str, attributes: Sequence[tuple[str, Any]] = ()) -> None:
        """Omit `customHeight`, which would prevent a row from growing when a user types into it."""
        super()._xml_start_tag_unencoded(tag, [item for item in attributes if item[0] != "customHeight"])

    def _write_optimized_sheet_data(self) -> None:
        self.fh.write("<sheetData></sheetData>")


@contextmanager
def open_streamed_workbook(file: IO[bytes], titles: Sequence[str]) -> Iterator[Any]:
    """Yield a workbook with a worksheet for each of `titles`, and save it to `file`.

    The rows of those worksheets must be written in order.
    """
    package = io.BytesIO()
    workbook = Workbook(package, {"in_memory": True})
    with ExitStack() as stack:
        row_files = {}  # by the name of the worksheet's ZIP member
        for number, title in enumerate(titles, start=1):
            row_file = stack.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline=""))
            workbook.add_worksheet(title, _StreamedWorksheet).stream_rows_to(row_file)
            row_files[f"xl/worksheets/sheet{number}.xml"] = row_file
        yield workbook
        workbook.close()
        _copy_package(package, file, row_files=row_files)


def _copy_package(
    package: IO[bytes], file: IO[bytes], *, row_files: Mapping[str, io.TextIOWrapper[Any]]
) -> None:
    """Copy the ZIP archive `package` to `file`, inserting each of `row_files` into its worksheet."""
    with ZipFile(package) as source, ZipFile(file, "w") as destination:
        for member in source.infolist():
            content = source.read(member)
            if member.filename not in row_files:
                destination.writestr(member, content)
                continue
            row_files[member.filename].flush()
            row_xml = row_files[member.filename].buffer
            insert_offset = content.index(_SHEET_DATA_END)
            member.file_size += row_xml.seek(0, io.SEEK_END)  # ZipFile enables ZIP64 by this size.
            row_xml.seek(0)
            with destination.open(member, "w") as member_file:
                member_file.write(content[:insert_offset])
                shutil.copyfileobj(row_xml, member_file)
                member_file.write(content[insert_offset:])
