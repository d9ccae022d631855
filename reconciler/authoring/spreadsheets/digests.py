"""The spreadsheet column that records which entry content a row was generated from.

A cell has one digest for each entry that its row shows, separated by spaces.
"""

from typing import NamedTuple

from reconciler.model.addresses import Address, Identity
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry
from reconciler.query.sync_status import ListedRecord
from reconciler.workspace.spreadsheets.cell_digests import get_digest_words
from reconciler.workspace.spreadsheets.rows import Row

_HASH_LENGTH = 12


class SheetDigest(NamedTuple):
    """Three hashes. The addresses differ where a service resolves `span: agent`, a root span or a job."""

    entry_address: str
    row_address: str
    content: str

    def __str__(self) -> str:
        return "-".join(self)


def compute_sheet_digest(entry: Entry, row_address: Address) -> SheetDigest:
    """Return the digest for a row that shows all the content of `entry` at `row_address`."""
    return SheetDigest(hash_address(entry.address), hash_address(row_address), _hash_content(entry))


def compute_record_digest(record: ListedRecord) -> SheetDigest:
    """Return the digest for a row that shows `record`, whose content may differ from its entry's."""
    entry = record.entry
    key = record.marker.identity.key if record.marker else None
    row_identity = Identity(record.address, key=key, name=record.name, reviewer=record.reviewer)
    shown_entry = Entry(
        identity=entry.identity if entry else row_identity,
        content=record.content,
        agent=entry.agent if entry and record.agent.matches_fields(entry.agent) else record.agent,
    )
    return compute_sheet_digest(shown_entry, record.address)


def parse_sheet_digests(row: Row) -> list[SheetDigest]:
    """Return the digests of `row`. A malformed one is ignored, and so authorizes no change."""
    hash_lists = (word.split("-") for word in get_digest_words(row))
    return [SheetDigest(*hashes) for hashes in hash_lists if len(hashes) == len(SheetDigest._fields)]


def is_generated_from(row: Row, entry: Entry) -> bool:
    """Return True if `row` was generated from the current content of `entry`."""
    digests = parse_sheet_digests(row)
    return bool(digests) and _hash_content(entry) in (digest.content for digest in digests)


def hash_address(address: Address) -> str:
    return compute_digest([address.parent_id, address.child_id])[:_HASH_LENGTH]


def _hash_content(entry: Entry) -> str:
    """Hash the content with the identity, so that a digest copied to another row authorizes nothing."""
    digest = compute_digest([entry.identity.sort_key, entry.content.digest, entry.agent.to_json()])
    return digest[:_HASH_LENGTH]
