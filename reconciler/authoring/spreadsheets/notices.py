"""The notices of an import, each of which names the first row that it applies to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from reconciler.model.addresses import Identity
from reconciler.model.agents import AGENT_FIELDS
from reconciler.model.entries import Entry
from reconciler.workspace.spreadsheets.rows import Row


class RowNotices:
    """Collects the rows of each message."""

    def __init__(self) -> None:
        self._rows_by_message: dict[str, list[Row]] = defaultdict(list)

    def add_notice(self, message: str, row: Row) -> None:
        self._rows_by_message[message].append(row)

    def __iter__(self) -> Iterator[str]:
        for message, rows in self._rows_by_message.items():
            yield f"{message}: {rows[0]}{_format_remainder(len(rows))}"


def describe_archived_rows(
    rows: Sequence[tuple[Entry, Row]], archived: Mapping[Identity, Entry]
) -> Iterator[str]:
    """Yield one notice for each row that differs from its `archived` entry, and one for all the others."""
    identical_rows = []
    for entry, row in rows:
        archived_entry = archived[entry.identity]
        old_fields, new_fields = archived_entry.to_json(), entry.to_json()
        if archived_entry.comparison_key == entry.comparison_key:
            identical_rows.append(f"{row.location} is archived at {archived_entry.source}")
            continue
        names = archived_entry.content.list_differing_fields(entry.content) or [
            name for name in ("id", "draft", *AGENT_FIELDS) if old_fields.get(name) != new_fields.get(name)
        ]
        yield (
            f"not added: {row.location} differs in {', '.join(f'`{name}`' for name in names)} "
            f"from its archived entry at {archived_entry.source}, which was not modified"
        )
    if identical_rows:
        yield f"not added again: the entry of {identical_rows[0]}{_format_remainder(len(identical_rows))}"


def _format_remainder(row_count: int) -> str:
    return f", and {row_count - 1:,} more" if row_count > 1 else ""
