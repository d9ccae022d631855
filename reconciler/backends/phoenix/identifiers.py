"""The identifiers of an owner's annotations. They are a stored format: never change it.

Phoenix stores one annotation for each name, target and identifier, and lists a project's annotations only by
exact identifiers. Each owner therefore has a fixed set, and each review with the same name and target uses a
different one. The marker, not the identifier, determines which entry a record belongs to.
"""

import re
from functools import cache

from reconciler.model.content import compute_digest
from reconciler.model.markers import Marker

MAX_REVIEWS = 200  # for each owner, name, and span, trace or session

_SHORT_NAME_PATTERN = re.compile(r"[A-Za-z0-9_.-]{1,24}")


@cache
def get_owner_identifiers(owner: str) -> tuple[str, ...]:
    """Return all identifiers of `owner`. A long name is hashed, because a listing's URL includes them all."""
    name = owner if _SHORT_NAME_PATTERN.fullmatch(owner) else compute_digest(owner)[:12]
    return tuple(f"fbr:{name}:{number}" for number in range(1, MAX_REVIEWS + 1))


def get_candidate_identifiers(marker: Marker) -> tuple[str, ...]:
    """Return the owner's identifiers, rotated by a hash of the entry's identity.

    Concurrent processes then choose the same identifier for the same entry, and rarely for different entries.
    """
    identifiers = get_owner_identifiers(marker.owner)
    start_index = int(compute_digest(marker.identity.sort_key), 16) % len(identifiers)
    return identifiers[start_index:] + identifiers[:start_index]
