"""The destination and format of the rows of `traces` and `export`."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import batched
from pathlib import Path
from typing import Any, Protocol

from reconciler.model.config import Config
from reconciler.model.errors import UsageError
from reconciler.render.common.spreadsheets import Column, SheetRow, stream_csv_lines
from reconciler.workspace.output.existing_content import ExportFormat
from reconciler.workspace.output.output_file import OutputFile
from reconciler.workspace.paths import is_sheet
lazy from reconciler.render.common.workbooks import write_xlsx


class TextStream(Protocol):
    """A text stream such as `sys.stdout`. Output stops once it is closed."""

    @property
    def closed(self) -> bool: ...

    def write(self, text: str, /) -> object: ...


type Output = str | os.PathLike[str] | TextStream


@dataclass(frozen=True, kw_only=True)
class WriteResult:
    """The result of writing traces or an export."""

    count: int
    is_sheet: bool
    is_at_limit: bool = False  # More runs may match than `limit` allows.
    added: int | None = None  # Relative to the previous rows of a JSON Lines export, as is `removed`.
    removed: int | None = None
    notices: Sequence[str]
    failures: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class RowOutput:
    """Streams rows to a file or a text stream. Construct it before the first request."""

    def __init__(
        self,
        destination: Output,
        output_format: str | None,
        config: Config,
        *,
        supported_formats: Sequence[str],
        is_export: bool = False,
    ) -> None:
        """Default `output_format` to the extension of the path, or the first of `supported_formats`."""
        if output_format not in (None, *supported_formats):
            raise UsageError(f"`format` must be one of {', '.join(supported_formats)}, not `{output_format}`")
        path = Path(destination) if isinstance(destination, str | os.PathLike) else None
        self._stream: TextStream | None = None if isinstance(destination, str | os.PathLike) else destination
        self.has_path = path is not None
        extension = path.suffix.lower().removeprefix(".") if path else ""
        self.output_format = output_format or (
            extension if extension in supported_formats else supported_formats[0]
        )
        if path and is_sheet(path.name) and output_format is None and extension not in supported_formats:
            raise UsageError(f"a spreadsheet is written as .xlsx or .csv, not as .{extension}")
        if self.output_format == "xlsx" and path is None:
            raise UsageError("--format xlsx needs -o FILE")
        export_format: ExportFormat = "sheet" if self.is_sheet else "jsonl"
        self._file = (
            OutputFile(path, config, export_format=export_format if is_export else None) if path else None
        )
        # The file whose content this output replaces. A stream has none.
        self.replaced_path = self._file.path if self._file and not self._file.is_stream else None

    @property
    def is_sheet(self) -> bool:
        return self.output_format in ("csv", "xlsx")

    def write_text(self, chunks: Iterable[str]) -> None:
        """Write `chunks`, whose control characters must be escaped already."""
        if self._file:
            with self._file.open_binary() as file:
                if self.output_format == "csv":
                    file.write("\ufeff".encode())  # Excel needs the BOM to detect UTF-8
                file.writelines(chunk.encode() for chunk in chunks)
        elif self._stream is not None:
            for batch in batched(chunks, 100, strict=False):
                self._stream.write("".join(batch))
                if self._stream.closed:
                    break

    def write_json_lines(self, rows: Iterable[Any]) -> None:
        """Write `rows` as ASCII JSON, so that no value is read as a terminal control or a line break."""
        self.write_text(json.dumps(row) + "\n" for row in rows)

    def write_sheet(
        self,
        title: str,
        columns: Sequence[Column],
        rows: Iterable[SheetRow],
        *,
        definitions: Sequence[Sequence[str]] = (),
    ) -> None:
        """Write `rows`. A workbook has a second worksheet for the rows of `definitions`."""
        if self._file and self.output_format == "xlsx":
            with self._file.open_binary() as file:
                write_xlsx(file, title, columns, rows, definitions=definitions)
        else:
            self.write_text(stream_csv_lines([column.heading for column in columns], rows))
