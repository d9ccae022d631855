"""The static specification of each back end, and the registry of those specifications.

A back end's `__init__.py` defines its `SPEC` and imports nothing else, so that offline commands start
quickly.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from reconciler import backends
from reconciler.model.addresses import ADDRESS_FIELDS, find_hex_trace_id_error
from reconciler.model.agents import AGENT_FIELDS
from reconciler.model.config import Target

DEFAULT_BACKEND = "local"

TRACE_EXAMPLE = """\
trace: 4bf92f3577b34da6a3ce929d0e0e4736
span: agent  # or a span's id; leave it out for the root
categories: [Output]
"""


@dataclass(frozen=True, kw_only=True)
class Setting:
    """A setting of a target. `init` has a flag with the same name."""

    name: str
    metavar: str
    help: str


@dataclass(frozen=True, kw_only=True)
class ScopeFlag:
    """A flag that selects a target by a setting. In `spans`, it overrides that setting."""

    name: str
    metavar: str
    help: str
    setting: str
    parse_value: Callable[[str], str] = (
        str  # returns the setting's value, or raises ValueError with the constraint
    )


@dataclass(frozen=True, kw_only=True)
class PackageExtra:
    """An optional dependency that authentication requires, unless an environment variable is set."""

    name: str
    token_variable: str


@dataclass(frozen=True, kw_only=True)
class BackendSpec:
    """The properties of a back end that are known without connecting to it."""

    title: str
    implementation: str  # the Backend subclass, as "module:Class"
    settings: tuple[Setting, ...]
    scope_noun: str  # the service's term for a target's scope
    fields: frozenset[str]  # the address and agent fields of an entry that the service stores
    example_entry: str = TRACE_EXAMPLE  # the address and the categories of the entry that `init` shows
    traces_setting: str | None = None  # the setting that names local files of traces
    scope_flags: tuple[ScopeFlag, ...] = ()
    statuses: tuple[str, ...] = ()
    requires_sentiment: bool = False  # every record requires a sentiment
    url_patterns: tuple[str, ...] = ()  # regexes whose group 1 is the ID in a trace or session URL
    stores_version_in_spans: bool = False  # a run's agent version is only available from its spans
    traces_have_sessions: bool = False  # a listing can filter traces by session
    has_session_verdicts: bool = False  # a record can be on a whole session
    session_metadata_key: str | None = None  # makes a record on a trace a verdict on its whole session
    allows_any_trace_id: bool = False  # a trace ID can be any text, not only hex digits
    has_category_ids: bool = False
    has_trace_urls: bool = True  # the back end can return the URL of a trace
    has_versions: bool = True  # runs can have an agent version
    lists_may_lag: bool = True
    reuses_ids: bool = False  # the service may assign a deleted record's ID to a new record
    assigns_root_span: bool = False  # the service assigns a span to a record that is sent without one
    missing_traces: str = "block"
    shows_only_last: bool = False  # the console shows only the last of several records at one address
    score_key: str | None = None  # the metadata key of a score that the service stores beside a label
    runs_include_records: bool = False  # a listing of runs returns their records at no extra cost
    extra: PackageExtra | None = None

    def can_have_trace(self, trace_id: str | None) -> bool:
        return self.allows_any_trace_id or not find_hex_trace_id_error(trace_id)

    @property
    def unsupported_fields(self) -> Mapping[str, str]:
        """Return an error message for each field that the service cannot store."""
        address = "`session` and `event`" if "trace" not in self.fields else "`trace` and `span`"
        hints = dict.fromkeys(ADDRESS_FIELDS, f"address the entry by {address}")
        hints |= dict.fromkeys(AGENT_FIELDS, "put it in `metadata`")
        return {
            name: f"{self.title} has no `{name}`: {hints[name]}"
            for name in sorted(hints.keys() - self.fields)
        }


@cache
def get_backend_specs() -> Mapping[str, BackendSpec]:
    """Return the spec of every back end, keyed by package name, which is also its name in fbr.yaml."""
    names = [module.name for module in iter_modules(backends.__path__) if module.ispkg]
    return {name: import_module(f"{backends.__name__}.{name}").SPEC for name in names}


def get_traces_path(target: Target) -> str | None:
    """Return the configured path of the local files that contain the traces of `target`, if any."""
    return target.settings.get(get_backend_specs()[target.backend].traces_setting or "")


def get_known_statuses() -> list[str]:
    """Return the statuses that a record can have on any back end."""
    return list(dict.fromkeys(status for spec in get_backend_specs().values() for status in spec.statuses))
