"""Opens the back ends of a project's targets, and validates their URLs and scopes."""

from collections.abc import Iterable, Sequence
from pkgutil import resolve_name

from reconciler.backends.spec import get_backend_specs
from reconciler.model.addresses import find_hex_trace_id_error
from reconciler.model.config import Config, Target
from reconciler.model.errors import FbrError, InvalidFiles, Problem, ScopeNotFoundError, UsageError
from reconciler.runtime.context import Runtime
from reconciler.runtime.threads import map_concurrently
lazy from reconciler.backends.base import Backend, BackendContext, FileResolver
lazy from reconciler.model.ownership import Ownership

MAX_CONCURRENT_TARGETS = 8


class Connections:
    """The back ends of a project. `targets` are the selected targets."""

    def __init__(
        self, config: Config, targets: Sequence[Target], runtime: Runtime, resolve_file: FileResolver
    ) -> None:
        self.config = config
        self.targets = targets
        self.runtime = runtime
        self._resolve_file = resolve_file
        self._backends: dict[str, Backend] = {}
        self._failures: dict[str, FbrError] = {}
        self._closed_backend_notices: list[str] = []
        _check_unique_scopes(
            (target, repr((target.backend, target.url, sorted(target.settings.items()))))
            for target in config.targets
        )

    @property
    def is_open(self) -> bool:
        return bool(self._backends)

    def connect_targets(self) -> None:
        """Validate every URL before any request, and every scope before any listing.

        Unselected targets are validated too: one that shared a scope would lose its records. Targets that
        failed in an earlier call are retried.
        """
        self._close_backends(self._failures)
        self._failures.clear()
        self._closed_backend_notices = []
        for backend in self._backends.values():
            backend.invalidate_caches()
        selected_backends = {target.backend for target in self.targets}
        for target in self.config.targets:
            if target.backend in selected_backends and target.name not in self._backends:
                self._open_backend(target)
        open_targets = [target for target in self.config.targets if target.name in self._backends]
        scope_keys = map_concurrently(self._resolve_scope_key, open_targets, MAX_CONCURRENT_TARGETS)
        _check_unique_scopes(
            (target, scope_key)
            for target, scope_key in zip(open_targets, scope_keys, strict=True)
            if scope_key
        )

    def close(self) -> None:
        self._closed_backend_notices = self.list_notices()
        self._close_backends(self._backends)

    def get_backend(self, target: Target) -> Backend:
        """Return the back end of `target`, or raise the error that prevented it from connecting."""
        if target.name in self._failures:
            raise self._failures[target.name]
        return self._backends[target.name]

    def list_notices(self) -> list[str]:
        """Return what the back ends skipped in the last operation, even if they are closed."""
        return self._closed_backend_notices + [
            f"target `{name}`: {notice}"
            for name, backend in self._backends.items()
            for notice in backend.notices
        ]

    def check_trace_id(self, trace_id: str | None) -> None:
        """Raise UsageError if no selected target can have a trace with `trace_id`."""
        is_allowed = any(get_backend_specs()[target.backend].allows_any_trace_id for target in self.targets)
        if not is_allowed and (message := find_hex_trace_id_error(trace_id)):
            raise UsageError(message)

    def get_ownership(self, target: Target) -> Ownership:
        return Ownership(
            owner=self.config.owner,
            scope=self.get_backend(target).scope,
            previous_owners=self.config.previous_owners,
            renames=self.config.renames,
            assigns_root_span=get_backend_specs()[target.backend].assigns_root_span,
            requires_sentiment=get_backend_specs()[target.backend].requires_sentiment,
        )

    def find_unresolved_target(self, target: Target) -> str | None:
        """Return the name of a target with the same URL as `target` whose scope lookup failed, or None."""
        url = self.get_backend(target).url
        for other in self.config.targets:
            failure, backend = self._failures.get(other.name), self._backends.get(other.name)
            if failure and not isinstance(failure, ScopeNotFoundError) and backend and backend.url == url:
                return other.name
        return None

    def _open_backend(self, target: Target) -> None:
        spec = get_backend_specs()[target.backend]
        context = BackendContext(
            spec=spec, settings=target.settings, runtime=self.runtime, resolve_file=self._resolve_file
        )
        try:
            backend: Backend = resolve_name(spec.implementation)(context)
        except FbrError as error:
            self._failures[target.name] = error
            return
        if target.url is None or _has_url_prefix(backend.url, target.url):
            self._backends[target.name] = backend
        elif target in self.targets:
            raise FbrError(
                f"target `{target.name}` expects {target.url}, but the credentials are for {backend.url}; "
                "no request was sent"
            )

    def _resolve_scope_key(self, target: Target) -> str | None:
        try:
            return self._backends[target.name].scope_key
        except FbrError as error:
            self._failures[target.name] = error
            return None

    def _close_backends(self, names: Iterable[str]) -> None:
        for name in self._backends.keys() & names:
            self._backends.pop(name).close()


def _has_url_prefix(url: str | None, prefix: str) -> bool:
    return f"{url}/".lower().startswith(f"{prefix.rstrip('/')}/".lower())


def _check_unique_scopes(scope_keys: Iterable[tuple[Target, str]]) -> None:
    targets_by_key: dict[str, Target] = {}
    problems = []
    for target, scope_key in scope_keys:
        first = targets_by_key.setdefault(scope_key, target)
        if first is not target:
            message = (
                f"the targets `{first.name}` and `{target.name}` have the same scope, and would delete "
                "each other's records: remove one"
            )
            problems.append(Problem(target.source, message))
    if problems:
        raise InvalidFiles(problems)
