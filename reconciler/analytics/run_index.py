"""The time, tags, agent version and categories of each run: from entries first, and else from the service."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from itertools import chain

from reconciler.model.addresses import Address
from reconciler.model.entries import Entry
from reconciler.model.outcomes import ItemOutcome
from reconciler.model.reviews import RunKey, SharedCategories, get_run_key
from reconciler.model.runs import Run
from reconciler.model.times import parse_time

type _Field = tuple[str, str]  # a field of a run, with the key if it is a tag
_TIME, _VERSION = ("time", ""), ("version", "")


class RunIndex:
    """Looks up the run of an item. A getter returns None if neither an entry nor the service has the field.

    `entries` should be unfiltered, because one entry of a run can state a field for all of its items.
    `runs` has the service's run at each entry address for which one was fetched. `context_entries` are
    those of another source: they state a run's time, tags and version, but their categories do not apply.
    """

    def __init__(
        self,
        entries: Iterable[Entry],
        runs: Mapping[Address, Run] = frozendict(),
        *,
        context_entries: Iterable[Entry] = (),
    ) -> None:
        self._entries = list(entries)
        self._context_entries = list(context_entries)
        self._stated_values: dict[_Field, dict[RunKey, str]] = {}
        self.runs = dict(runs)

    def get_time(self, outcome: ItemOutcome) -> datetime | None:
        run = self.runs.get(outcome.item.address)
        return parse_time(self._get_stated_value(outcome, _TIME)) or (run.time if run else None)

    def get_tag(self, outcome: ItemOutcome, key: str) -> str | None:
        run = self.runs.get(outcome.item.address)
        return self._get_stated_value(outcome, ("tag", key)) or (run.tags.get(key) if run else None)

    def get_version(self, outcome: ItemOutcome) -> str | None:
        run = self.runs.get(outcome.item.address)
        return self._get_stated_value(outcome, _VERSION) or (run.agent_version if run else None)

    def get_categories(self, outcome: ItemOutcome) -> list[str]:
        """Return the categories of the deciding entries, with those that their reviews share."""
        return sorted({*self._shared_categories.get_categories(entry) for entry in outcome.deciding_entries})

    @cached_property
    def _shared_categories(self) -> SharedCategories:
        return SharedCategories(self._entries)

    def _get_stated_value(self, outcome: ItemOutcome, field: _Field) -> str | None:
        """Return `field` of the deciding entries of `outcome`, its other entries, or any on its run."""
        for entry in chain(outcome.deciding_entries, outcome.entries):
            if value := _read_field(entry, field):
                return value
        if field not in self._stated_values:
            self._stated_values[field] = {
                get_run_key(entry.address): value
                for entry in reversed([*self._entries, *self._context_entries])
                if (value := _read_field(entry, field))
            }
        return self._stated_values[field].get(get_run_key(outcome.item.address))


def _read_field(entry: Entry, field: _Field) -> str | None:
    if field == _TIME:
        return entry.trace_time
    return entry.agent_version if field == _VERSION else entry.trace_tags.get(field[1])
