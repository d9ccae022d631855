"""The objects that the API's operations share for one version of fbr.yaml."""

from collections.abc import Sequence
from functools import cached_property, partial

from reconciler.backends.connections import Connections
from reconciler.backends.spec import get_backend_specs
from reconciler.model.config import Config
from reconciler.model.errors import InvalidFiles
from reconciler.runtime.context import Runtime
from reconciler.workspace.config.loader import select_targets
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.state.directory import resolve_configured_path
lazy from reconciler.query.data_source import AnalyticsDataSource
lazy from reconciler.query.records import RecordQueryService
lazy from reconciler.workspace.index.entries import EntryIndex

_INVALID_FILES_NOTICE = "The files are invalid, so records are not compared with them: run `fbr validate`."


class ProjectContext:
    """A project's configuration, selected targets, files and connections. Creating it sends no request."""

    def __init__(self, config: Config, target_names: Sequence[str], runtime: Runtime) -> None:
        self.config = config
        self.runtime = runtime
        self.targets = select_targets(config, target_names)
        self.connections = Connections(
            config, self.targets, runtime, partial(resolve_configured_path, config.root)
        )
        self.working_copy = WorkingCopy(config, runtime.env)
        self.files = FeedbackFiles(self.working_copy, _build_rules_by_backend(config))

    @cached_property
    def entry_index(self) -> EntryIndex:
        return EntryIndex(self.files)

    @property
    def default_reviewer(self) -> str | None:
        """Return git's `user.name`, or the name that `fbr rename reviewer` has replaced it with."""
        name = self.working_copy.user_name
        return name and self.config.renames.current_reviewers.get(name, name)

    def create_data_source(self) -> AnalyticsDataSource:
        return AnalyticsDataSource(self.files, self.connections)

    def create_record_service(
        self, *, may_be_empty: bool = True, may_be_invalid: bool = False
    ) -> RecordQueryService:
        """Read the entries and connect. With `may_be_invalid`, invalid files only add a notice."""
        try:
            files = self.files.read_targets(self.targets, may_be_empty=may_be_empty)
        except InvalidFiles:
            if not may_be_invalid:
                raise
            return RecordQueryService(self.connections, {}, notices=[_INVALID_FILES_NOTICE])
        entries = {name: target_files.entries for name, target_files in files.items()}
        return RecordQueryService(self.connections, entries)


def _build_rules_by_backend(config: Config) -> dict[str, EntryRules]:
    return {
        name: EntryRules(
            rubric=config.rubric,
            renamed_criteria=config.renames.current_criteria,
            unsupported_fields=spec.unsupported_fields,
            requires_hex_trace_id=not spec.allows_any_trace_id,
            sentiment_only_service=spec.title if spec.requires_sentiment else None,
            service_without_session_verdicts=None if spec.has_session_verdicts else spec.title,
        )
        for name, spec in get_backend_specs().items()
    }
