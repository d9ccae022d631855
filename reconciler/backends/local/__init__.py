"""The embedded store: one SQLite file, with no account and no server."""

from reconciler.backends.spec import BackendSpec, Setting
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.agents import AGENT_FIELDS

SPEC = BackendSpec(
    title="the local store",
    implementation=f"{__name__}.backend:LocalBackend",
    settings=(
        Setting(name="database", metavar="FILE", help="the SQLite file"),
        Setting(name="traces", metavar="PATH", help="traces as OTLP JSON or JSON Lines"),
    ),
    traces_setting="traces",
    scope_noun="database",
    fields=frozenset((*ADDRESS_FIELDS, *AGENT_FIELDS)),
    traces_have_sessions=True,
    has_session_verdicts=True,
    lists_may_lag=False,
    allows_any_trace_id=True,
)
