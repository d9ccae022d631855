"""Creates a project, its workflows and its editor schemas."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reconciler.backends.spec import DEFAULT_BACKEND, get_backend_specs, get_traces_path
from reconciler.model.config import PROJECT_FILE, Config
from reconciler.model.errors import UsageError
from reconciler.workspace.atomic_write import replace_file, replace_if_unmodified
from reconciler.workspace.config import scaffold
from reconciler.workspace.config.editor_schemas import build_editor_schemas
from reconciler.workspace.config.loader import find_config, find_root
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.paths import is_inside_project
from reconciler.workspace.state.directory import resolve_configured_path


@dataclass
class InitResult:
    """The result of `init_project`. `files` maps each path to True if it was written, or False if kept."""

    files: dict[str, bool] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        files = [{"path": path, "written": is_written} for path, is_written in self.files.items()]
        return {"files": files, "notices": self.notices}


def init_project(
    directory: str | os.PathLike[str] = ".",
    *,
    backend: str = DEFAULT_BACKEND,
    owner: str | None = None,
    url: str | None = None,
    settings: Mapping[str, str] | None = None,
    workflows: bool = False,
    schemas: bool = False,
    action: str | None = None,
    enterprise_server: bool = False,
    env: Mapping[str, str] | None = None,
) -> InitResult:
    """Create a project in `directory`, or add `workflows` or `schemas` to an existing one, offline."""
    specs = get_backend_specs()
    if backend not in specs:
        raise UsageError(f"`backend` must be one of {', '.join(specs)}, not `{backend}`")
    if enterprise_server and not workflows:
        raise UsageError("--enterprise-server requires --workflows")
    root = Path(directory).resolve()
    target_settings = {name: value for name, value in {**(settings or {}), "url": url}.items() if value}
    result = InitResult()
    if schemas:
        root = find_root(root)
    if not os.path.lexists(root / PROJECT_FILE):
        files = scaffold.generate_project_files(
            root,
            owner=owner,
            target={"backend": backend, **target_settings},
            example=specs[backend].example_entry,
        )
        result.files |= _write_missing_files(root, files)
    elif target_settings or owner or not (workflows or schemas):
        raise UsageError(f"{root / PROJECT_FILE} exists already; nothing was changed")
    elif schemas:
        result.files |= _write_editor_schemas(find_config(root))
        if not workflows:
            return result
    if workflows:
        files = scaffold.generate_workflow_files(
            find_config(root), action, os.environ if env is None else env, enterprise_server=enterprise_server
        )
        result.files |= _write_missing_files(root, files)
        if not action:
            result.notices.append(
                f"In the workflows, replace {scaffold.ACTION_PLACEHOLDER} with your copy of the Action."
            )
    result.notices += _iterate_setup_notices(find_config(root), os.environ if env is None else env)
    return result


def _iterate_setup_notices(config: Config, env: Mapping[str, str]) -> Iterator[str]:
    working_copy = WorkingCopy(config, env)
    for path in filter(None, map(get_traces_path, config.targets)):
        if is_inside_project(config.root, config.root / path) and not working_copy.is_ignored(path):
            yield f"Traces contain users' text. To keep them out of git, add `{path}` to .gitignore."
    yield "Next: `fbr review`, `fbr add` or `fbr import`, then `fbr plan`."


def _write_editor_schemas(config: Config) -> dict[str, bool]:
    written_by_name = {}
    for path, data in build_editor_schemas(config.root, config.rubric).items():
        name = path.relative_to(config.root).as_posix()
        replace_file(resolve_configured_path(config.root, name, make_directory=True), data)
        written_by_name[name] = True
    return written_by_name


def _write_missing_files(root: Path, files: Mapping[Path, bytes]) -> dict[str, bool]:
    written_by_name = {}
    for path, data in files.items():
        is_missing = not os.path.lexists(path)
        if is_missing:
            replace_if_unmodified(path, data, expected_content=None)
        written_by_name[Path(os.path.relpath(path, root)).as_posix()] = is_missing
    return written_by_name
