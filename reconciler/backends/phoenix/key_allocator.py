"""Allocates an annotation's name and identifier, so that a write overwrites no other annotation."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from reconciler.backends.batch_backend import RecordWrite
from reconciler.backends.phoenix import keys
from reconciler.backends.phoenix.annotations import Annotation, AnnotationTarget, TargetLevel
from reconciler.backends.phoenix.identifiers import (
    MAX_REVIEWS,
    get_candidate_identifiers,
    get_owner_identifiers,
)
from reconciler.backends.phoenix.listing import RecordLister
from reconciler.backends.verdicts import get_desired_name
from reconciler.model.addresses import Identity
from reconciler.model.errors import ServiceError
from reconciler.model.records import Record


class AnnotationKey(NamedTuple):
    """The unique key of an annotation. A create overwrites any annotation that has the same key."""

    target: AnnotationTarget
    name: str
    identifier: str


class KeyAllocator:
    """Allocates unused keys. A key reserved for one entry is never allocated to another, in any batch."""

    def __init__(self, lister: RecordLister) -> None:
        self._lister = lister
        self._reservations: dict[AnnotationKey, Identity] = {}
        self._lock = threading.Lock()

    def allocate_keys(self, writes: Sequence[RecordWrite]) -> list[AnnotationKey]:
        """Return a key for each of `writes`, based on the annotations that currently exist."""
        writes_needing_key = [write for write in writes if get_reusable_key(write) is None]
        existing_records = self._lister.list_by_addresses(
            write.desired.address for write in writes_needing_key
        )
        records_by_key = {get_annotation_key(record): record for record in existing_records}
        with self._lock:
            return [get_reusable_key(write) or self._reserve_key(write, records_by_key) for write in writes]

    def _reserve_key(self, write: RecordWrite, records_by_key: dict[AnnotationKey, Record]) -> AnnotationKey:
        desired = write.desired
        target = AnnotationTarget.from_address(desired.address)
        name, identity = _get_desired_name(write), desired.marker.identity
        identifiers = get_candidate_identifiers(desired.marker)
        if (
            target.level is TargetLevel.SESSION
            and write.record
            and write.record.native.identifier in identifiers
        ):
            identifiers = (
                write.record.native.identifier,
                *identifiers,
            )  # only then can it be renamed in place
        for identifier in identifiers:
            key = AnnotationKey(target, name, identifier)
            is_free = key not in records_by_key or _is_duplicate_create(write, records_by_key[key])
            if is_free and self._reservations.setdefault(key, identity) == identity:
                return key
        raise ServiceError(
            f"its {target.level} has {MAX_REVIEWS} reviews named `{name}` by this owner, which is the limit"
        )


def get_annotation_key(record: Record) -> AnnotationKey:
    annotation: Annotation = record.native
    return AnnotationKey(annotation.target, annotation.name, annotation.identifier)


def get_reusable_key(write: RecordWrite) -> AnnotationKey | None:
    """Return the record's current key if its name is unchanged and its identifier belongs to the owner."""
    if write.record is None:
        return None
    key = get_annotation_key(write.record)
    has_owner_identifier = key.identifier in get_owner_identifiers(write.desired.marker.owner)
    return key if has_owner_identifier and key.name == _get_desired_name(write) else None


def _get_desired_name(write: RecordWrite) -> str:
    return get_desired_name(write.record, write.desired, default=keys.DEFAULT_NAME)


def _is_duplicate_create(write: RecordWrite, existing_record: Record) -> bool:
    """Return True if another process or an earlier attempt has just created the record of `write`."""
    desired = write.desired
    return (
        (write.record is None or desired.address.is_whole_session)  # an update can move a session's record
        and existing_record.marker == desired.marker
        and existing_record.has_content(desired.content)
    )
