"""The git state of a project's files: which are ignored, and whether the preconditions of apply are met."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from reconciler.model.config import PROJECT_FILE, Config, Target
from reconciler.model.errors import Refused
from reconciler.workspace.git.client import SUBMODULE_MODE, Git, GitError
from reconciler.workspace.paths import (
    are_overlapping,
    is_feedback_file,
    is_inside_project,
    is_within,
    is_yaml,
)

# The files in .git that indicate an operation in progress.
_OPERATIONS_BY_STATE_FILE = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_MAX_NAMES = 5


class WorkingCopy:
    """A project's git working tree. Outside a repository, nothing is ignored and no precondition fails."""

    def __init__(self, config: Config, env: Mapping[str, str]) -> None:
        self.config = config
        self.git = Git(config.root, env)

    @property
    def is_repository(self) -> bool:
        return isinstance(self._git_directory, Path)

    @property
    def git_error_message(self) -> str | None:
        """Return git's error message if the project is in a repository that git cannot read."""
        return (
            str(self._git_directory).partition("\n")[0] if isinstance(self._git_directory, GitError) else None
        )

    @property
    def user_name(self) -> str | None:
        """Return git's `user.name`, or None if it is unset."""
        with suppress(GitError):
            return self.git.read_output("config", "user.name").strip() or None
        return None

    def resolve_name(self, name: str) -> str:
        """Return `name` with symbolic links resolved, which is the path that git tracks."""
        root = self.config.root
        real_path = Path(os.path.realpath(root / name))
        if real_path.drive.lower() != root.drive.lower():  # no relative path leads to another drive
            return real_path.as_posix()
        return Path(os.path.relpath(real_path, root)).as_posix()

    def resolve_names(self, names: Iterable[str]) -> dict[str, str]:
        """Return `resolve_name` of each of the file `names`. A directory is resolved once."""
        resolve_directory, root = cache(self.resolve_name), str(self.config.root)
        real_names = {}
        for name in names:
            directory, _, basename = name.rpartition("/")
            if os.path.islink(f"{root}/{name}"):
                real_names[name] = self.resolve_name(name)
            else:
                real_names[name] = f"{resolve_directory(directory)}/{basename}".removeprefix("./")
        return real_names

    def is_ignored(self, name: str) -> bool:
        """Return True if git ignores the file or directory `name`."""
        if self.is_repository:
            with suppress(GitError):  # it fails if the name is not ignored
                return bool(
                    self.git.read_output(
                        "check-ignore", "--", f"./{self.resolve_name(name)}", literal_paths=False
                    )
                )
        return False

    def list_ignored_files(self, path: str) -> set[str]:
        """Return the resolved names of ignored YAML files under `path`, unless `path` itself is ignored."""
        if not self.is_repository:
            return set()
        base_path = self.resolve_name(path)
        ignored = set(_list_ignored_yaml(self.git, base_path))
        if (self._repository_root / ".gitmodules").exists():
            for submodule in filter(self._is_checked_out, self._list_submodules([base_path])):
                submodule_git = Git(self.config.root / submodule, self.git.env)
                ignored.update(f"{submodule}/{name}" for name in _list_ignored_yaml(submodule_git, "."))
        return set() if not ignored or self.is_ignored(path) else ignored

    def list_ignore_sources(self, path: str) -> list[Path]:
        """Return the files outside `path` that decide which files git ignores in it. Some may not exist."""
        root, env = self.config.root, self.git.env
        directories = Path(os.path.realpath(root / path)).parents
        sources = [item / ".gitignore" for item in directories if item.is_relative_to(self._repository_root)]
        if self.is_repository:
            options = [*("--git-path", name) for name in ("index", "config", "info/exclude")]
            config_home = env.get("XDG_CONFIG_HOME") or f"{env.get('HOME')}/.config"
            default = f"--default={config_home}/git/ignore"
            names = self.git.read_output("rev-parse", *options).splitlines()
            names.append(self.git.read_output("config", "--type=path", default, "core.excludesFile"))
            sources += (root / name for name in names)
        return sources

    def get_precondition_errors(self, targets: Iterable[Target]) -> list[str]:
        """Return why the files of `targets` may differ from the branch's, each reason with a hint."""
        if not isinstance(self._git_directory, Path):
            return []
        return [
            *self._describe_unfinished_operation(self._git_directory),
            *self.describe_hidden_files(target.path for target in targets),
            *self._describe_upstream_changes(),
        ]

    def describe_hidden_files(self, paths: Iterable[str]) -> list[str]:
        """Return why tracked files under `paths` are absent from this checkout, each reason with a hint."""
        paths = self._filter_project_paths(paths)
        if not (paths and self.is_repository):
            return []
        return [*self._describe_sparse_checkout(paths), *self._describe_empty_submodules(paths)]

    def list_sparse_files(self, paths: Iterable[str]) -> list[str]:
        """Return the files of any type under `paths` that a sparse checkout hides."""
        paths = self._filter_project_paths(paths)
        if not (paths and self.is_repository):
            return []
        output = self.git.read_output("ls-files", "-z", "-t", "--", *map(self.resolve_name, paths))
        skipped = [rows.partition("\0")[0] for rows in f"\0{output}".split("\0S ")[1:]]
        return [name for name in skipped if not os.path.lexists(self.config.root / name)]

    def check_is_complete(self, paths: Iterable[str]) -> None:
        """Raise Refused if a sparse checkout or an empty submodule hides files under `paths`."""
        if reasons := self.describe_hidden_files(paths):
            raise Refused(f"the entries cannot all be read, because {'; and '.join(reasons)}")

    def list_changed_project_files(self, *revisions: str) -> list[str]:
        """Return the project files that `git diff` reports for `revisions`."""
        names = self.git.read_rows("diff", "--name-only", "--no-renames", "--relative", *revisions, "--")
        paths = [PROJECT_FILE, *(target.path for target in self.config.targets)]
        return self._filter_project_files(names, self._filter_project_paths(paths))

    @cached_property
    def _repository_root(self) -> Path:
        """Return the repository root, or the project root outside a repository."""
        root = self.config.root
        return next(
            (directory for directory in (root, *root.parents) if os.path.lexists(directory / ".git")), root
        )

    @cached_property
    def _git_directory(self) -> Path | GitError | None:
        if not os.path.lexists(self._repository_root / ".git"):
            return None
        try:
            return Path(self.git.read_output("rev-parse", "--absolute-git-dir"))
        except GitError as error:
            return error

    def _describe_unfinished_operation(self, git_directory: Path) -> Iterator[str]:
        for name, operation in _OPERATIONS_BY_STATE_FILE.items():
            if (git_directory / name).exists():
                hint = f"finish it with `git {operation} --continue`, or cancel it with `--abort`"
                yield f"a {operation} is unfinished: {hint}"
                return

    def _describe_sparse_checkout(self, paths: Sequence[str]) -> Iterator[str]:
        if hidden := self._filter_project_files(self.list_sparse_files(paths), paths):
            hint = "add them with `git sparse-checkout add`, or run `git sparse-checkout disable`"
            yield f"a sparse checkout hides files of the project ({format_name_list(hidden)}): {hint}"

    def _describe_empty_submodules(self, paths: Sequence[str]) -> Iterator[str]:
        if not (self._repository_root / ".gitmodules").exists():
            return
        real_paths = [self.resolve_name(path) for path in paths]
        empty = [
            submodule
            for submodule in self._list_submodules(["."])
            if not self._is_checked_out(submodule)
            and any(are_overlapping(self.config.root, submodule, path) for path in real_paths)
        ]
        if empty:
            hint = "run `git submodule update --init`"
            names = format_name_list(empty)
            yield f"a submodule that may contain feedback is not checked out ({names}): {hint}"

    def _describe_upstream_changes(self) -> Iterator[str]:
        try:
            head, upstream = self.git.read_output("rev-parse", "HEAD", "@{upstream}").split()
        except GitError:  # there is no upstream
            return
        if head == upstream:
            return
        try:
            merge_base = self.git.read_output("merge-base", head, upstream)
        except GitError:  # a shallow clone may lack the merge base
            merge_base = head
        if changed_paths := self.list_changed_project_files(merge_base, upstream):
            yield f"the branch is behind its upstream in {format_name_list(changed_paths)}: run `git pull`"

    def _list_submodules(self, paths: Iterable[str]) -> list[str]:
        rows = self.git.read_rows("ls-files", "--stage", "--", *paths)
        return [row.partition("\t")[2] for row in rows if row.startswith(SUBMODULE_MODE)]

    def _is_checked_out(self, submodule: str) -> bool:
        return (self.config.root / submodule / ".git").exists()

    def _filter_project_paths(self, paths: Iterable[str]) -> list[str]:
        """Omit each path that resolves outside the project. Reading it reports that."""
        root = self.config.root
        return [path for path in paths if is_inside_project(root, root / path)]

    def _filter_project_files(self, names: Iterable[str], paths: Sequence[str]) -> list[str]:
        if not (names := list(names)):
            return []
        links = [file.path for file in self.git.list_files("HEAD", *paths) if not file.is_regular]
        base_paths = set(paths)
        base_paths |= {self.resolve_name(name) for name in (*base_paths, *links)}

        def is_read(name: str, base_path: str) -> bool:
            may_be_link = not Path(name).suffix
            return is_within(name, base_path) and (may_be_link or is_feedback_file(name, base_path))

        return [name for name in names if any(is_read(name, base_path) for base_path in base_paths)]


def _list_ignored_yaml(git: Git, path: str) -> list[str]:
    return list(filter(is_yaml, git.read_rows("ls-files", "-oi", "--exclude-standard", "--", path)))


def format_name_list(names: Iterable[str]) -> str:
    """Join the first `_MAX_NAMES` of the sorted `names`, and append the count of the rest."""
    ordered = sorted(names)
    omitted_count = len(ordered) - _MAX_NAMES
    return ", ".join(ordered[:_MAX_NAMES]) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")
