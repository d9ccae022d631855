"""The parsed contents of fbr.yaml."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reconciler.model.entries import SourceLocation
from reconciler.model.renames import Renames
from reconciler.model.rubric import Rubric

PROJECT_FILE = "fbr.yaml"


@dataclass(frozen=True, kw_only=True)
class Target:
    """A scope of one service, with the path of the files that describe its feedback."""

    name: str
    backend: str
    path: str
    url: str | None
    missing_traces: str | None  # None selects the backend's default
    settings: Mapping[str, str]  # backend-specific; they identify the scope
    configured_archive: str | None
    source: SourceLocation

    @property
    def archive_directory(self) -> str:
        """Return the directory of archived entries, which plans exclude."""
        return self.configured_archive or f"archive/{self.name}"

    def __str__(self) -> str:
        return f"{self.name} ({' '.join([self.backend, *self.settings.values()])})"

    def __repr__(self) -> str:
        return f"<Target {self}>"


@dataclass(frozen=True, kw_only=True)
class Config:
    """A project's directory, owner, targets and rubric."""

    root: Path
    owner: str
    previous_owners: frozenset[str]
    targets: tuple[Target, ...]
    rubric: Rubric
    renames: Renames
    keep_tags: tuple[str, ...]  # the keys of the trace tags that entries store

    def select_kept_tags(self, tags: Mapping[str, str]) -> dict[str, str]:
        """Return the `trace_tags` for an entry on a trace that has `tags`."""
        return {key: tags[key] for key in self.keep_tags if key in tags}
