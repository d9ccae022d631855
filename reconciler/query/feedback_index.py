"""Finds the entries or records of a run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Protocol, cast

from reconciler.model.addresses import Address
from reconciler.model.runs import Run
from reconciler.query.indexed_entries import IndexedEntries


class Addressed(Protocol):
    @property
    def address(self) -> Address: ...


class FeedbackIndex[T: Addressed]:
    """An index of entries or records by run."""

    def __init__(self, feedback: Iterable[T]) -> None:
        self._by_parent_id: dict[str, list[T]] = defaultdict(list)
        self._indexed_entries = feedback if isinstance(feedback, IndexedEntries) else None
        for item in feedback if self._indexed_entries is None else ():
            self._by_parent_id[item.address.parent_id].append(item)

    def list_addresses(self) -> list[Address]:
        return [item.address for items in self._by_parent_id.values() for item in items]

    def replace_for_run(self, run: Run, feedback: Sequence[T]) -> None:
        for parent_id in run.parent_ids:
            others = [item for item in self._list_items(parent_id) if not run.has_address(item.address)]
            replacements = [item for item in feedback if item.address.parent_id == parent_id]
            self._by_parent_id[parent_id] = others + replacements

    def get_for_run(self, run: Run) -> list[T]:
        candidates = chain.from_iterable(map(self._list_items, dict.fromkeys(run.parent_ids)))
        return [item for item in candidates if run.has_address(item.address)]

    def _list_items(self, parent_id: str) -> list[T]:
        if parent_id in self._by_parent_id or self._indexed_entries is None:
            return self._by_parent_id.get(parent_id, [])
        return cast("list[T]", self._indexed_entries.list_by_parent(parent_id))
