"""Finds unmanaged records that may duplicate an entry."""

from collections import defaultdict
from collections.abc import Container, Iterator

from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry
from reconciler.model.records import Record
from reconciler.plan.address_resolution import ResolvedLocation
from reconciler.plan.matching import get_creation_sort_key
from reconciler.plan.remote_state import RemoteState

_ANY_SPAN = "*"
_WHOLE_SESSION = "/"  # never a span or event ID
_ANY_NAME = ""

_ANY_CONTENT = ()

_ContentKey = tuple[str | None, ...]  # a name, with a comment and value fields, or with a digest


class DuplicateIndex:
    """An index of unmanaged records. Those in `adopted_ids` are excluded from results."""

    def __init__(self, remote_state: RemoteState, adopted_ids: Container[str]) -> None:
        self._adopted_ids = adopted_ids
        self._unmarked = _RecordIndex()
        self._marked = _RecordIndex()
        for record in sorted(remote_state.unmanaged_records, key=get_creation_sort_key, reverse=True):
            if record.marker:
                self._marked.add_record(record, (record.identity.name, record.content.digest))
            elif not (record.feature or record.overridden):
                self._index_unmarked(record)

    def find_erased_marker_record(self, entry: Entry, location: ResolvedLocation) -> Record | None:
        """Return a record that may be that of `entry` with its marker erased. A create would duplicate it."""
        # A name stored in the marker was erased with it. An entry without a name matches any name.
        names = [entry.identity.name, None] if entry.identity.name else [_ANY_NAME]
        comment = entry.content.comment
        ranked_keys: list[_ContentKey] = [
            (name, comment, compute_digest(entry.content.value_fields)) for name in names
        ]
        ranked_keys += [(name, comment) for name in names]
        matches = (self._find_oldest(self._unmarked, location, content_key) for content_key in ranked_keys)
        return next(filter(None, matches), None)

    def has_unmarked_record(self, location: ResolvedLocation) -> bool:
        return self._find_oldest(self._unmarked, location, _ANY_CONTENT) is not None

    def _index_unmarked(self, record: Record) -> None:
        self._unmarked.add_record(record, _ANY_CONTENT)
        content = record.content
        was_managed = record.name is None and bool(content.value_fields)  # only fbr omits the name
        if content.comment or was_managed:  # a sentiment-only record may be any end user's
            for name in (record.name, _ANY_NAME):
                self._unmarked.add_record(
                    record, (name, content.comment, compute_digest(content.value_fields))
                )
                if content.comment:
                    self._unmarked.add_record(record, (name, content.comment))

    def get_warnings(self, entry: Entry, location: ResolvedLocation) -> Iterator[str]:
        """Yield at most one warning that another owner has the same review at `location`."""
        record = self._find_oldest(self._marked, location, (entry.identity.name, entry.content.digest))
        if record and record.marker:
            yield f"the owner `{record.marker.owner}` has the same review here ({record.id})"

    def _find_oldest(
        self, index: _RecordIndex, location: ResolvedLocation, content_key: _ContentKey
    ) -> Record | None:
        for records in index.get_record_lists(location, content_key):
            while records and records[-1].id in self._adopted_ids:
                records.pop()
            if records:
                return records[-1]
        return None


class _RecordIndex:
    """Records by parent ID, child ID and content key."""

    def __init__(self) -> None:
        self._records: dict[tuple[str, str | None, _ContentKey], list[Record]] = defaultdict(list)

    def add_record(self, record: Record, content_key: _ContentKey) -> None:
        address = record.address
        for child_id in [_WHOLE_SESSION] if address.is_whole_session else [address.child_id, _ANY_SPAN]:
            self._records[address.parent_id, child_id, content_key].append(record)

    def get_record_lists(self, location: ResolvedLocation, content_key: _ContentKey) -> list[list[Record]]:
        """Return the lists of records with `content_key` that are, or may be, at `location`."""
        is_known = location.address.literal_child_id or location.root
        wildcard = _WHOLE_SESSION if location.address.is_whole_session else _ANY_SPAN
        child_ids = [address.child_id for address in location.addresses] if is_known else [wildcard]
        return [
            self._records.get((location.address.parent_id, child_id, content_key), [])
            for child_id in child_ids
        ]
