"""A checkout does not overwrite an applied state that is absent from its history and journal."""

import os
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from reconciler.workspace.history import commits
from tests.helpers.apply_helpers import apply_and_get_outcomes, create_applied_entries, get_comments
from tests.helpers.cli_runner import Project


@pytest.fixture
def entries(fbr, service):
    """Return three entries that are applied and committed."""
    entries = create_applied_entries(fbr, service, 3)
    fbr.commit_changes()
    return entries


@pytest.fixture
def large_trees(monkeypatch):
    """Search the history as if the target had thousands of files and no recent commits."""
    monkeypatch.setattr(commits, "_MIN_LARGE_TREE_SIZE", 0)
    monkeypatch.setattr(commits, "_RECENT_COMMIT_COUNT", 0)


def replace_comments(entries, text):
    return [entry | {"comment": text} for entry in entries]


@pytest.mark.parametrize("newer", [{"comment": "newer"}, {"agent_version": "2"}, {"key": "newer"}], ids=str)
def test_an_older_clone_does_not_revert_a_newer_one(fbr, service, entries, newer):
    entries = [entry | {"agent_version": "1.2.0"} for entry in entries]
    fbr.write_entries(*entries)
    fbr.commit_changes()
    older = fbr.clone_repository("older")
    fbr.write_entries(*(entry | newer for entry in entries))
    fbr.commit_changes()
    fbr.apply_and_verify("--yes")
    before = service.get_records()
    held_count = 6 if "key" in newer else 3  # the old keys are not created again either
    assert f"{held_count} changes need --force" in older("apply", "--yes", exit_code=3).stdout
    assert before.items() <= service.get_records().items()
    destructive = [change for change in older.get_plan()["changes"] if change["id"]]
    assert [(change["needs_force"], "never seen" in change["held"]) for change in destructive] == [
        (True, True)
    ] * 3
    older.apply_and_verify("--force")
    assert (get_comments(service), len(older.list_backups())) == (["c0", "c1", "c2"], 1)


def test_an_equal_entry_at_another_address_does_not_make_a_state_known(fbr, service):
    fbr.write_entries(service.make_address(1))
    fbr.commit_changes()
    older = fbr.clone_repository("older")
    fbr.write_entries(service.make_address(1), service.make_address(2))
    fbr.apply_and_verify()
    assert apply_and_get_outcomes(older, "--yes", exit_code=3) == ["held"]


def test_editing_and_applying_again_without_a_commit_needs_no_flag(fbr, service, entries):
    for text in ("one", "two", "three"):
        fbr.write_entries(*replace_comments(entries, text))
        fbr.apply_and_verify()
    fbr.delete_journal()
    fbr.write_entries(*replace_comments(entries, "four"))
    assert apply_and_get_outcomes(fbr, exit_code=3) == ["held"] * 3


def test_a_corrupt_journal_is_recreated(fbr, service, entries):
    fbr.write_file(".fbr/journal.db", "not a database " * 100)
    for text in ("one", "two"):
        fbr.write_entries(*replace_comments(entries, text))
        fbr.apply_and_verify()
    assert get_comments(service) == ["two"] * 3


def test_an_external_edit_needs_yes_but_not_force(fbr, service, entries):
    service.edit_comment(next(iter(service.get_records())), "portal")
    assert apply_and_get_outcomes(fbr.clone_repository("other"), "--yes", exit_code=0) == ["done"]


@pytest.mark.parametrize(
    "scenario",
    ["uncommitted", "committed", "long ago", "moved", "path moved", "utf-16", "defaults", "side branch"],
)
def test_every_state_in_the_git_history_is_known(fbr, service, entries, scenario):
    if scenario == "utf-16":
        fbr.write_file("feedback/a.yaml", fbr.read_file().encode("utf-16"))
        fbr.run_git("commit", "-qa", "--amend", "-m", "Saved on Windows")
    elif scenario == "defaults":
        original_yaml = fbr.read_file()
        for category in ("Output", "Agent Error"):
            fbr.write_file("feedback/a.yaml", f"defaults: {{categories: {category}}}\n{original_yaml}")
            fbr.commit_changes()
            if category == "Output":
                fbr.apply_and_verify()
    elif scenario == "side branch":
        fbr.run_git("checkout", "-q", "-b", "side")
        for text in ("applied", "later"):
            fbr.write_entries(*replace_comments(entries, text))
            fbr.commit_changes()
            if text == "applied":
                fbr.apply_and_verify()
        fbr.run_git("checkout", "-q", "main")
        fbr.run_git("merge", "-q", "-s", "ours", "-m", "Merge", "side")
    elif scenario == "long ago":
        for number in range(5):
            fbr.write_entries(*replace_comments(entries, f"version {number}"))
            fbr.commit_changes()
    name = {"moved": "feedback/b.yml", "path moved": "reviews/a.yaml"}.get(scenario, "feedback/a.yaml")
    shutil.rmtree(fbr.root / "feedback")
    fbr.update_target(path=name.partition("/")[0])
    fbr.write_entries(*replace_comments(entries[:2], "new"), name=name)
    if scenario != "uncommitted":
        fbr.commit_changes()
    fbr.delete_journal()
    fbr.apply_and_verify("--yes")
    assert get_comments(service) == ["new", "new"]


@pytest.mark.parametrize("scenario", ["complete", "partial", "shallow", "other files"])
def test_an_old_state_among_many_files_is_known(fbr, entries, large_trees, scenario):
    if scenario == "other files":
        fbr.write_file("notes.txt", "x" * 10_000)
    fbr.write_entries(*replace_comments(entries, "new"))
    fbr.commit_changes()
    fbr.run_git("config", "uploadpack.allowFilter", "true")
    options = {"partial": ["--filter=blob:none"], "shallow": ["--depth=1"]}.get(scenario, [])
    fbr.clone_repository("clone", *options).apply_and_verify()


@pytest.mark.parametrize("is_on_branch", [False, True])
def test_an_unknown_state_among_many_files_is_held(fbr, entries, large_trees, tmp_path, is_on_branch):
    fbr.run_git("checkout", "-qb", "side")
    fbr.write_entries(*replace_comments(entries, "newer"))
    fbr.apply_and_verify()
    fbr.commit_changes() if is_on_branch else fbr.run_git("restore", ".")
    fbr.run_git("checkout", "-q", "main")
    fbr.delete_journal()
    fbr.env["GIT_TRACE"] = str(tmp_path / "git.log")
    assert [change["needs_force"] for change in fbr.get_plan()["changes"]] == [True] * 3
    assert ("--full-diff HEAD" in (tmp_path / "git.log").read_text()) == is_on_branch


def test_a_project_in_a_subdirectory_finds_its_history_through_a_symbolic_link(service, tmp_path):
    repository = Project(tmp_path / "repository_root", {"unused": {}})
    fbr = Project.from_service(service, repository.root / "qa")
    fbr.write_entries(service.make_address(1), name="kept/a.yaml")
    (fbr.root / "feedback").symlink_to("kept")
    fbr.apply_and_verify()
    repository.commit_changes()
    fbr.write_entries(service.make_address(1) | {"comment": "new"}, name="kept/a.yaml")
    repository.commit_changes()
    fbr.delete_journal()
    assert [change["needs_force"] for change in fbr.get_plan()["changes"]] == [False]
    repository.run_git("checkout", "-q", "--orphan", "fresh")
    repository.commit_changes()
    assert [change["needs_force"] for change in fbr.get_plan()["changes"]] == [True]


@pytest.mark.parametrize("case", ["no repository", "shallow", "shallow and offline", "untracked"])
def test_an_older_checkout_is_held_if_git_history_is_unavailable(fbr, service, entries, case):
    fbr.commit_changes()
    other = fbr.clone_repository("other", *["--depth=1"] * case.startswith("shallow"))
    if case == "no repository":
        shutil.rmtree(other.root / ".git")
    elif case == "untracked":
        other.run_git("rm", "-rq", "--cached", "feedback")
        other.run_git("commit", "-qm", "Untrack")
    elif case == "shallow and offline":
        other.run_git("remote", "set-url", "origin", other.root / "missing")
    fbr.write_entries(*replace_comments(entries, "newer"))
    fbr.apply_and_verify()
    set_write_times(service, datetime.now(UTC) + timedelta(seconds=1))
    assert apply_and_get_outcomes(other, "--yes", exit_code=3) == ["held"] * 3
    other.apply_and_verify("--force")


def set_write_times(service, time):
    for row in service.server.rows.values():
        row["updatedAt"] = time.isoformat()


@pytest.mark.parametrize("can_fetch", [True, False])
@pytest.mark.parametrize("head", ["branch", "detached"])
def test_a_fresh_shallow_clone_of_the_newest_commit_needs_no_flag(fbr, service, entries, can_fetch, head):
    fbr.write_entries(*replace_comments(entries, "newer"))
    fbr.commit_changes()
    job = fbr.clone_repository("job", "--depth=1")
    if head == "detached":
        job.run_git("checkout", "-q", "--detach")
    if not can_fetch:
        job.run_git("remote", "set-url", "origin", job.root / "missing")
    # With history, it does not matter that the earlier job wrote after this commit was made.
    set_write_times(service, datetime.now(UTC) + timedelta(minutes=1 if can_fetch else -1))
    job.apply_and_verify()
    assert get_comments(service) == ["newer"] * 3


@pytest.mark.parametrize("command", ["plan", "apply"])
def test_without_git_the_journal_gains_the_entries_that_match(fbr, service, command):
    entries = create_applied_entries(fbr, service, 3)
    fbr.delete_journal()
    fbr(command)
    fbr.write_entries(*replace_comments(entries, "newer"))
    fbr.apply_and_verify()
    assert get_comments(service) == ["newer"] * 3


def test_a_plan_with_no_changes_reads_no_history(fbr, entries, tmp_path):
    log = tmp_path / "git.log"
    fbr.env["GIT_TRACE"] = os.fspath(log)
    fbr("plan", "--exit-code")
    commands = {line.partition("built-in: git ")[2].split(" ")[0] for line in log.read_text().splitlines()}
    assert commands - {""} == {"rev-parse", "ls-files"}


@pytest.mark.parametrize("change", ["marker", "exact repeat"])
def test_a_nondestructive_change_needs_no_force(fbr, service, server, entries, change):
    older = fbr.clone_repository("older")
    fbr.write_entries(entries[0] | {"comment": "newer"}, *entries[1:])
    fbr.apply_and_verify()
    (row,) = (row for row in server.rows.values() if row["comment"] == "newer")
    if change == "marker":
        service.edit_comment(row["id"], "c0")
    else:
        server.add_row(row["traceId"], row["spanId"], metadata=row["metadata"], comment="newer")
    assert apply_and_get_outcomes(older, "--yes", exit_code=None) == (
        ["done"] if change == "marker" else ["held", "done"]
    )


def test_a_held_change_suggests_an_update_or_force(fbr, entries):
    older = fbr.clone_repository("older")
    fbr.write_entries(*replace_comments(entries, "newer"))
    fbr.apply_and_verify()
    assert "update the checkout, or use --force" in older("apply", exit_code=3).stdout


def test_an_invalid_intermediate_commit_hides_no_earlier_version(fbr, service, entries):
    fbr.write_file("feedback/a.yaml", fbr.read_file() + '- trace: "unclosed\n')
    fbr.commit_changes()
    fbr.write_entries(entries[0] | {"comment": "new"}, *entries[1:])
    fbr.commit_changes()
    fbr.delete_journal()
    fbr.apply_and_verify()
    assert get_comments(service) == ["c1", "c2", "new"]


def test_the_history_is_read_through_a_filter(fbr, service, entries):
    for direction in ("clean", "smudge"):
        fbr.run_git("config", f"filter.secret.{direction}", "tr a-z n-za-m")
    fbr.write_file(".gitattributes", "feedback/** filter=secret")
    for text in ("one", "two"):
        fbr.write_entries(*replace_comments(entries, text))
        fbr.commit_changes()
        fbr.delete_journal()
        fbr.apply_and_verify()
    assert get_comments(service) == ["two"] * 3
    fbr.run_git("checkout", "-q", "HEAD~")
    fbr.delete_journal()
    assert apply_and_get_outcomes(fbr, exit_code=3) == ["held"] * 3


def test_an_unreadable_history_holds_only_the_changes_that_depend_on_it(fbr, service, entries):
    blob = fbr.run_git("rev-parse", "HEAD:feedback/a.yaml")
    fbr.write_entries(entries[0] | {"comment": "new"}, *entries[1:], service.make_address(7))
    fbr.commit_changes()
    fbr.delete_journal()
    blob_path = fbr.root / ".git/objects" / blob[:2] / blob[2:]
    blob_path.chmod(0o600)
    blob_path.unlink()
    assert "history cannot be read" in fbr("plan").stdout
    assert apply_and_get_outcomes(fbr, exit_code=3) == ["held", "done"]
    fbr.apply_and_verify("--force")
