"""MLflow: feedback and the expectations on the traces of one experiment."""

from reconciler.backends.spec import BackendSpec, Setting

SPEC = BackendSpec(
    title="MLflow",
    implementation=f"{__name__}.backend:MLflowBackend",
    settings=(Setting(name="experiment", metavar="NAME", help="the experiment's name or id"),),
    scope_noun="experiment",
    fields=frozenset(("trace", "span", "session")),
    url_patterns=(
        r"[?&]selected(?:Evaluation|Trace)Id=([^&#]+)",
        r"/traces/(tr-\w+)",
        r"/chat-sessions/([^/?#]+)",
    ),
    runs_include_records=True,
    traces_have_sessions=True,
    has_session_verdicts=True,
    session_metadata_key="mlflow.trace.session",
)
