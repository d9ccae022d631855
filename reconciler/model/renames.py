"""The earlier names of criteria and reviewers, from `renamed` in fbr.yaml."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product

from reconciler.model.addresses import Identity


@dataclass(frozen=True, kw_only=True)
class Renames:
    """The new name of each renamed criterion and reviewer, by its old name, in the order of the renames."""

    criteria: Mapping[str, str] = field(default_factory=dict)
    reviewers: Mapping[str, str] = field(default_factory=dict)

    def iterate_later_identities(self, identity: Identity) -> Iterator[Identity]:
        """Yield each identity that renames may have turned `identity` into, nearest first."""
        return _iterate_variants(
            identity,
            names=_list_later_names(identity.name, self.criteria),
            reviewers=_list_later_names(identity.reviewer, self.reviewers),
        )

    def iterate_earlier_identities(self, identity: Identity) -> Iterator[Identity]:
        """Yield each identity that renames may have turned into `identity`."""
        return _iterate_variants(
            identity,
            names=self._earlier_criteria.get(identity.name, ()),
            reviewers=self._earlier_reviewers.get(identity.reviewer, ()),
        )

    @cached_property
    def current_criteria(self) -> Mapping[str, str]:
        """Return the latest name of each renamed criterion, by its old name."""
        return _index_latest_names(self.criteria)

    @cached_property
    def current_reviewers(self) -> Mapping[str, str]:
        """Return the latest name of each renamed reviewer, by the old name."""
        return _index_latest_names(self.reviewers)

    @cached_property
    def _earlier_criteria(self) -> Mapping[str | None, Sequence[str]]:
        return _index_earlier_names(self.criteria)

    @cached_property
    def _earlier_reviewers(self) -> Mapping[str | None, Sequence[str]]:
        return _index_earlier_names(self.reviewers)


NO_RENAMES = Renames()


def _iterate_variants(
    identity: Identity, *, names: Sequence[str], reviewers: Sequence[str]
) -> Iterator[Identity]:
    """Yield `identity` with each other combination of its own or one of `names` and `reviewers`."""
    pairs = product([identity.name, *names], [identity.reviewer, *reviewers])
    return (replace(identity, name=name, reviewer=reviewer) for name, reviewer in islice(pairs, 1, None))


def _list_later_names(name: str | None, new_names: Mapping[str, str]) -> list[str]:
    """Return each name that `name` was renamed to in turn. An earlier rename of a reused name is skipped."""
    names = [name]
    for old_name, new_name in new_names.items() if name in new_names else ():
        if old_name == names[-1]:
            names.append(new_name)
    return [later_name for later_name in names[1:] if later_name]


def _index_earlier_names(new_names: Mapping[str, str]) -> Mapping[str | None, Sequence[str]]:
    earlier_names: dict[str | None, list[str]] = defaultdict(list)
    for old_name in new_names:
        for later_name in _list_later_names(old_name, new_names):
            earlier_names[later_name].append(old_name)
    return earlier_names


def _index_latest_names(new_names: Mapping[str, str]) -> dict[str, str]:
    """Follow each old name to the end of its renames. A name that a later rename reuses is omitted."""
    latest_names: dict[str, str] = {}
    for old_name, new_name in new_names.items():
        latest_names[old_name] = _list_later_names(old_name, new_names)[-1]
        latest_names.pop(new_name, None)
    return latest_names
