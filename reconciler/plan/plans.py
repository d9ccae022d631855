"""Plan data types: the planner's only interface to the renderers and the engine."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from reconciler.model.addresses import Address
from reconciler.model.config import Config
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry
from reconciler.model.errors import ExitCode
from reconciler.model.ownership import Ownership
from reconciler.model.records import DesiredRecord, Record
from reconciler.model.traces import PromptResponse
from reconciler.plan.changes import Action, Change

PLAN_FORMAT_VERSION = 1
UNVERIFIED_EXPIRY_MESSAGE = (
    "expired, or its id is mistyped: this checkout has no evidence that the trace existed"
)


class NoticeKind(StrEnum):
    """The type of a notice."""

    ERROR = "error"  # a target has no plan
    BLOCKED = "blocked"  # an entry cannot be applied
    CATEGORY = "category"  # a category will be created
    NOTICE = "notice"


@dataclass(frozen=True, kw_only=True)
class Notice:
    """A diagnostic message of a plan."""

    kind: NoticeKind = NoticeKind.NOTICE
    target: str
    message: str
    entry: Entry | None = None

    def to_json(self) -> dict[str, Any]:
        entry = self.entry
        return {
            "kind": self.kind,
            "target": self.target,
            "message": self.message,
            "address": entry.address.to_json() if entry else None,
            "key": (entry.identity.key or "") if entry else None,
            "name": entry.identity.name if entry else None,
            "reviewer": entry.identity.reviewer if entry else None,
            "source": entry.source.to_json() if entry else None,
        }

    def __repr__(self) -> str:
        location = f" at {self.entry.source}" if self.entry else ""
        return f"<Notice {self.kind}{location}: {self.message}>"


@dataclass(frozen=True, kw_only=True)
class Destination:
    """The scope and owner that a target plan was created for. It cannot be applied to any other."""

    scope_key: str
    ownership: Ownership


@dataclass(frozen=True, kw_only=True)
class TargetPlan:
    """The part of a plan that belongs to one target."""

    name: str
    title: str
    destination: Destination | None = None  # none if the target has no plan
    changes: Sequence[Change] = ()
    notices: Sequence[Notice] = ()
    unchanged_count: int = 0
    draft_count: int = 0
    entries: Sequence[Entry] = ()  # all but the drafts, changed or not
    owned_count: int = 0
    # Previously applied entries with no record: those whose trace has expired, and the others.
    expired_entries: Sequence[Entry] = ()
    recordless_entries: Sequence[Entry] = ()
    unverified_entries: Sequence[Entry] = ()  # expired, with no evidence that the trace ever existed
    suspected_typos: Sequence[Entry] = ()  # blocked because the trace is not found
    files_digest: str = ""  # of the feedback files that the plan was made from
    new_categories: Sequence[str] = ()
    trace_urls: Mapping[Address, str] = field(default_factory=dict)  # to the traces of the changes
    prompt_responses: Mapping[Address, PromptResponse] = field(default_factory=dict)

    @property
    def failure(self) -> str | None:
        """Return the error message if planning this target failed."""
        return next((notice.message for notice in self.notices if notice.kind is NoticeKind.ERROR), None)

    def __repr__(self) -> str:
        return f"<TargetPlan {self.title}: {self.failure or f'changes={len(self.changes)}'}>"


@dataclass(frozen=True)
class Plan:
    """The changes that an apply would make to each selected target."""

    targets: Sequence[TargetPlan]
    config: Config  # that the plan was made from

    @cached_property
    def changes(self) -> list[Change]:
        return [change for target in self.targets for change in target.changes]

    @cached_property
    def notices(self) -> list[Notice]:
        return [notice for target in self.targets for notice in target.notices]

    @cached_property
    def problems(self) -> list[Notice]:
        """Return the notices of failed targets and blocked entries."""
        return [notice for notice in self.notices if notice.kind in (NoticeKind.ERROR, NoticeKind.BLOCKED)]

    @cached_property
    def summary(self) -> dict[str, int]:
        """Return the change count for each action, and the counts of the entries that have no change."""
        actions = Counter(change.action for change in self.changes)
        return {action.value: actions[action] for action in Action} | {
            "unchanged": sum(target.unchanged_count for target in self.targets),
            "blocked": sum(notice.kind is NoticeKind.BLOCKED for notice in self.notices),
            "expired": sum(len(target.expired_entries) for target in self.targets),
            "drafts": sum(target.draft_count for target in self.targets),
        }

    @cached_property
    def digest(self) -> str:
        """Return a hash that is equal for two plans with the same writes."""
        writes = [
            [
                target.name,
                target.failure is not None,
                target.new_categories,
                sorted(change.fingerprint for change in target.changes),
            ]
            for target in self.targets
        ]
        return compute_digest(writes)

    @property
    def failures(self) -> list[str]:
        """Return an error message for each target that has no plan."""
        return [f"target `{target.name}`: {target.failure}" for target in self.targets if target.failure]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": PLAN_FORMAT_VERSION,
            "digest": self.digest,
            "summary": self.summary,
            "changes": [
                _serialize_change(change, target) for target in self.targets for change in target.changes
            ],
            "notices": [notice.to_json() for notice in self.notices],
        }

    def exit_code(self, *, expect_no_changes: bool) -> ExitCode:
        if self.problems:
            return ExitCode.FAILED
        return ExitCode.CHANGES_REMAIN if expect_no_changes and self.changes else ExitCode.DONE

    def __repr__(self) -> str:
        fields = [f"{name}={count}" for name, count in self.summary.items()]
        fields += [f"(target {target.name} failed)" for target in self.targets if target.failure]
        return f"<Plan {' '.join(fields)}>"


def _serialize_change(change: Change, target: TargetPlan) -> dict[str, Any]:
    exchange = target.prompt_responses.get(change.address)
    data = {
        "action": change.action,
        "target": change.target,
        "address": change.identity.address.to_json(),
        "key": change.identity.key or "",
        "name": change.identity.name,
        "reviewer": change.identity.reviewer,
        "final": change.identity.final,
        "url": target.trace_urls.get(change.address),
        "id": change.record.id if change.record else None,
        "source": change.source.to_json() if change.source else None,
        "before": _serialize_record_state(change.record),
        "after": _serialize_record_state(change.desired),
        "needs_yes": change.needs_yes,
        "reason": change.reason or "",
        "held": change.held or change.force_reason or "",
        "needs_force": change.needs_force,
    }
    return data | {"context": exchange.to_json()} if exchange else data


def _serialize_record_state(record: Record | DesiredRecord | None) -> dict[str, Any] | None:
    if record is None:
        return None
    fields = record.content.to_json() | record.agent.to_json()
    labels = record if isinstance(record, Record) else record.marker.identity
    optional_fields = {
        "name": labels.name,
        "reviewer": labels.reviewer,
        "thumb": record.marker and record.marker.binary_sentiment,
    }
    fields |= {name: text for name, text in optional_fields.items() if text}
    for name in ("metadata", "expected"):  # a service's key order may vary between responses
        if fields.get(name):
            fields[name] = json.loads(json.dumps(fields[name], sort_keys=True))
    return fields
