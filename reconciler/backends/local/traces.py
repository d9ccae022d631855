"""The traces of a local target: an index of byte ranges, from which payloads are read on demand."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from reconciler.backends.base import FileResolver
from reconciler.backends.local import otlp, rows
from reconciler.backends.local.json_cursor import StaleRangeError
from reconciler.backends.local.trace_files import TraceFile, index_file, list_trace_files
from reconciler.model.addresses import Address
from reconciler.model.errors import ServiceError
from reconciler.model.records import Record
from reconciler.model.runs import Run
from reconciler.model.traces import Trace

_MAX_READ_ATTEMPTS = 2


class _Index:
    """The spans and rows in `files`. The last duplicate wins, and a trace's spans win over its row."""

    def __init__(self, files: Sequence[TraceFile]) -> None:
        self.files = files
        self.notices: list[str] = []
        self.spans: dict[str, dict[str, otlp.IndexedSpan]] = defaultdict(dict)
        self.rows: dict[str, dict[Address, rows.IndexedRow]] = defaultdict(dict)
        for file in files:
            for item in index_file(file, self.notices):
                if isinstance(item, otlp.IndexedSpan):
                    self.spans[item.trace_id][item.id] = item
                else:
                    self.rows[item.run.address.parent_id][item.run.address] = item
        self.records: dict[str, list[Record]] = defaultdict(list)  # a whole session's are in a trace's row
        for row in self.list_rows(None):
            for record in row.records:
                self.records[record.address.parent_id].append(record)
        self.trace_ids_by_job = {
            job: row.run.address.parent_id for row in self.list_rows(None) for job in row.run.jobs
        }

    @cached_property
    def runs_by_session(self) -> dict[str | None, list[Run]]:
        runs_by_session = defaultdict(list)
        for run in self.list_runs():
            runs_by_session[run.session].append(run)
        return dict(runs_by_session)

    def list_runs(self) -> list[Run]:
        parent_ids = dict.fromkeys([*self.rows, *sorted(self.spans)])
        return [run for parent_id in parent_ids for run in self.get_runs(parent_id)]

    def list_rows(self, parent_id: str | None) -> list[rows.IndexedRow]:
        """Return the rows of `parent_id`, or all rows if it is None."""
        groups = [self.rows.get(parent_id, {})] if parent_id else self.rows.values()
        return [row for rows_by_address in groups for row in rows_by_address.values()]

    def get_runs(self, parent_id: str) -> list[Run]:
        if parent_id in self.spans:
            return [otlp.build_run(self.spans[parent_id])]
        return [row.run for row in self.list_rows(parent_id)]

    def read_trace(self, parent_id: str, *, include_payloads: bool) -> Trace:
        if parent_id in self.spans:
            return otlp.read_trace(self.spans[parent_id], include_payloads=include_payloads)
        if parent_id in self.rows:
            return rows.read_trace(self.list_rows(parent_id))
        return Trace()


class TraceStore:
    """The runs in the file or directory `name`, which another process may be appending to or rotating."""

    def __init__(self, name: str, resolve_file: FileResolver) -> None:
        self._name = name
        self._resolve_file = resolve_file
        self._lock = threading.Lock()
        self._index = _Index([])
        self._error_message: str | None = None
        self._is_current = False
        self._omission_notice: str | None = None

    @property
    def notices(self) -> Sequence[str]:
        return [*self._index.notices, *filter(None, [self._omission_notice])]

    def invalidate_index(self) -> None:
        """Make the next read check the files for changes."""
        self._is_current = False
        self._omission_notice = None

    def list_runs(self) -> list[Run]:
        return self._load_index().list_runs()

    def get_session_runs(self, session_ids: Sequence[str]) -> list[Run]:
        runs_by_session = self._load_index().runs_by_session
        return [run for id in dict.fromkeys(session_ids) for run in runs_by_session.get(id, ())]

    def get_runs(self, parent_id: str) -> list[Run]:
        return self._load_index().get_runs(parent_id)

    def list_records(self, parent_id: str | None) -> list[Record]:
        """Return the copied records of `parent_id`, or all of them if it is None."""
        records = self._load_optional_index().records
        return [*records.get(parent_id, ())] if parent_id else [*chain(*records.values())]

    def get_job_trace_id(self, job_id: str) -> str | None:
        return self._load_optional_index().trace_ids_by_job.get(job_id)

    def get_trace_url(self, address: Address) -> str | None:
        rows_by_address = self._load_index().rows.get(address.parent_id, {})
        row = rows_by_address.get(address) or next(iter(rows_by_address.values()), None)
        return row.url if row else None

    def read_trace(self, parent_id: str, *, include_payloads: bool) -> Trace:
        """Read a trace. If its files were rotated or rewritten, index them again."""
        for _ in range(_MAX_READ_ATTEMPTS):
            try:
                return self._load_index().read_trace(parent_id, include_payloads=include_payloads)
            except StaleRangeError:
                self.invalidate_index()
        raise ServiceError(f"{self._name} changed while it was being read: run the command again")

    def _load_optional_index(self) -> _Index:
        """Return the index, or an empty one with a notice, so that the database works without the files."""
        try:
            return self._load_index()
        except ServiceError as error:
            self._omission_notice = f"any feedback in the traces is omitted: {error}"
            return _Index([])

    def _load_index(self) -> _Index:
        """Return the index. An error is cached too, so that invalid files are not parsed for each trace."""
        with self._lock:
            if not self._is_current:
                self._error_message = self._update_index()
                self._is_current = True
            if self._error_message:
                raise ServiceError(self._error_message)
            return self._index

    def _update_index(self) -> str | None:
        """Index the files if they have changed. Return the error message if that fails."""
        try:
            files = list_trace_files(self._name, self._resolve_file)
            if files != self._index.files:
                self._index = _Index(files)
        except OSError as error:
            return f"the traces file {self._name} cannot be read: {error.strerror}"
        except ServiceError as error:
            return str(error)
        return None
