"""Arize Phoenix: the span, trace and session annotations of one project."""

from reconciler.backends.phoenix.keys import EXTRA_SCORE
from reconciler.backends.spec import BackendSpec, Setting

SPEC = BackendSpec(
    title="Phoenix",
    implementation=f"{__name__}.backend:PhoenixBackend",
    settings=(Setting(name="project", metavar="PROJECT", help="the project's name or id"),),
    scope_noun="project",
    fields=frozenset(("trace", "span", "session")),
    url_patterns=(
        r"/(?:redirects/traces|projects/[^/?#]+/(?:spans|traces))/([0-9a-fA-F]{32})\b",
        r"/redirects/sessions/([^/?#]+)",
    ),
    traces_have_sessions=True,
    has_session_verdicts=True,
    lists_may_lag=False,
    reuses_ids=True,
    score_key=EXTRA_SCORE,
)
