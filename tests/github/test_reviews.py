"""The destructive changes that a merged pull request approves."""

import json

import pytest

from tests.fakes.github import BOT_LOGIN
from tests.fakes.server import FakeResponse
from tests.helpers.apply_helpers import get_comments, store_entries
from tests.helpers.service_drivers import make_trace_id

pytestmark = pytest.mark.slow


def test_by_default_nothing_is_destroyed(repo, service, entries):
    pull = repo.open_planned_pull(*entries[1:])
    assert repo.run_main_job(repo.merge_pull(pull), exit_code=3).outputs["held"] == "1"
    assert "`confirm` is `never`" in repo.get_comments(pull)[0]
    repo.run_main_job(confirm="always")
    assert get_comments(service) == ["c1", "c2"]


def test_an_edit_between_review_and_merge_is_held_and_then_applied_by_digest(repo, service, entries):
    pull = repo.open_planned_pull(entries[2])
    (id,) = (id for id, record in service.get_records().items() if record.address_index == 0)
    service.edit_comment(id, "edited after the review")
    repo.run_main_job(repo.merge_pull(pull), confirm="reviewed", exit_code=3)
    assert get_comments(service) == ["c2", "edited after the review"]
    assert f"held: delete trace {make_trace_id(0)}" in repo.get_comments(pull)[0]

    full_plan_job = repo.run_main_job(event="workflow_dispatch", command="plan")
    assert "edited after the review" in full_plan_job.summary
    assert full_plan_job.outputs["digest"] in full_plan_job.summary
    repo.run_main_job(event="workflow_dispatch", digest="0" * 32, exit_code=1)
    assert len(service.get_records()) == 2
    repo.run_main_job(event="workflow_dispatch", digest=full_plan_job.outputs["digest"])
    assert get_comments(service) == ["c2"]


def test_earlier_merged_pull_requests_count_and_unmerged_ones_do_not(repo, github, service, entries):
    first = repo.open_planned_pull(*entries[1:])
    repo.merge_pull(first)  # GitHub drops its run
    github.close_pull(repo.open_planned_pull(entries[2]))
    repo.fbr.run_git("checkout", "-q", "main")
    repo.fbr.write_entries(entries[2])
    repo.push_main()
    second = repo.open_planned_pull(entries[2], service.make_address(7))
    repo.run_main_job(repo.merge_pull(second), confirm="reviewed", exit_code=3)
    assert get_comments(service) == ["", "c1", "c2"]
    assert "1 deleted; 1 held" in repo.get_comments(first)[0]


@pytest.mark.parametrize("comment", ["true", "false"])
def test_a_review_allows_a_change_only_once(repo, service, entries, comment):
    (id,) = (id for id, record in service.get_records().items() if record.address_index == 0)
    service.edit_comment(id, "portal")
    merged = repo.merge_pull(repo.open_planned_pull(entries[0] | {"comment": "git"}, *entries[1:]))
    repo.run_main_job(merged, confirm="reviewed", comment=comment)
    service.edit_comment(id, "portal")
    repo.run_main_job(confirm="reviewed", exit_code=3)
    assert "portal" in get_comments(service)


def test_a_comment_by_another_author_is_not_a_review(repo, github, service, entries):
    repo.fbr.write_entries(*entries[1:])
    pull = repo.open_pull()
    for number in range(120):
        github.add_comment(pull["number"], "someone" if number % 2 else BOT_LOGIN, "Looks fine")
    repo.run_pull_job(pull)
    plan_comment = github.comments[pull["number"]][-1]
    forged = plan_comment["body"]
    plan_comment["user"] = {"login": "someone"}
    github.add_comment(pull["number"], BOT_LOGIN, f"Someone wrote:\n{forged}")
    repo.fbr.write_entries(*entries)
    repo.push_pull_branch(pull)
    repo.run_pull_job(pull), repo.run_pull_job(pull)
    assert (plan_comment["body"], len(repo.get_comments(pull))) == (forged, 123)

    repo.fbr.write_entries(*entries[1:])
    repo.push_pull_branch(pull)  # merged before its plan ran
    repo.run_main_job(repo.merge_pull(pull), confirm="reviewed", exit_code=3)
    assert len(service.get_records()) == 3


def test_a_delete_that_did_not_fit_the_comment_was_not_reviewed(repo, service):
    entries = [service.make_address(number) for number in range(600)]
    repo.fbr.write_entries(*entries)
    store_entries(service.server, entries)
    repo.push_main()
    pull = repo.open_planned_pull()
    shown = repo.get_comments(pull)[0].count("- delete")
    job = repo.run_main_job(repo.merge_pull(pull), confirm="reviewed", max_deletes="600", exit_code=3)
    assert 250 < shown == int(job.outputs["done"]) == 600 - len(service.get_records()) < 600


def test_the_plan_of_an_earlier_push_is_not_a_review(repo, service, entries):
    pull = repo.open_planned_pull(*entries[1:])
    repo.fbr.write_entries(*entries)
    repo.push_pull_branch(pull)  # it no longer touches the project, so a `paths` filter skips the plan
    repo.merge_pull(pull)
    repo.fbr.write_entries(*entries[1:])
    repo.run_main_job(repo.push_main(), confirm="reviewed", exit_code=3)
    assert len(service.get_records()) == 3


@pytest.mark.parametrize(("key_count", "code"), [(1, 0), (300, 3)])
def test_an_overwrite_is_reviewed_only_if_every_removed_field_was_shown(
    repo, server, entries, key_count, code
):
    row = next(row for row in server.rows.values() if row["comment"] == "c0")
    added = {f"hold_{number}": "keep me" for number in range(key_count)}
    server.edit_row(row["id"], metadata=json.dumps(json.loads(row["metadata"]) | added))
    pull = repo.open_planned_pull(entries[0] | {"comment": f"{'word ' * 15}end\n" * 300}, *entries[1:])
    assert '-   metadata.hold_0: "keep me"' in repo.get_comments(pull)[0]
    repo.run_main_job(repo.merge_pull(pull), confirm="reviewed", exit_code=code)


@pytest.mark.parametrize("confirm", ["reviewed", "always"])
def test_text_that_was_applied_uncommitted_is_held_until_a_comment_shows_it(repo, service, entries, confirm):
    repo.fbr.write_entries(entries[0] | {"comment": "uncommitted"}, *entries[1:])
    repo.fbr.apply_and_verify()
    unrelated = repo.open_planned_pull(*entries, service.make_address(7))
    repo.run_main_job(repo.merge_pull(unrelated), confirm=confirm, exit_code=3)
    assert ("uncommitted" in get_comments(service), "never seen" in repo.get_comments(unrelated)[0]) == (
        True,
        True,
    )

    pull = repo.open_planned_pull(entries[0] | {"comment": "agreed"}, *entries[1:], service.make_address(7))
    assert "-   comment: uncommitted" in repo.get_comments(pull)[0].partition("Needs `--yes` or `--force`")[2]
    repo.run_main_job(repo.merge_pull(pull), confirm=confirm)
    assert "agreed" in get_comments(service)


def test_a_digest_allows_what_the_checkout_has_never_seen(repo, service, entries):
    repo.fbr.write_entries(*entries, service.make_address(7))
    repo.fbr.apply_and_verify()
    digest = repo.run_main_job(event="workflow_dispatch", command="plan").outputs["digest"]
    repo.run_main_job(event="workflow_dispatch", digest=digest)
    assert len(service.get_records()) == 3


def test_an_applied_commit_that_was_squashed_counts_as_reviewed(repo, service, entries):
    pull = repo.open_planned_pull(entries[0] | {"comment": "first"}, *entries[1:])
    repo.fbr.apply_and_verify()
    repo.fbr.write_entries(entries[0] | {"comment": "second"}, *entries[1:])
    repo.push_pull_branch(pull)
    repo.run_pull_job(pull)
    repo.run_main_job(repo.merge_pull(pull), confirm="reviewed")
    assert "second" in get_comments(service)


def test_the_action_fetches_as_much_history_as_it_needs(repo, service, entries):
    repo.fbr.write_entries(entries[0] | {"comment": "new"}, *entries[1:])
    repo.push_main()
    for _ in range(55):
        repo.fbr.run_git("commit", "-q", "--allow-empty", "-m", "Other work")
    assert repo.run_main_job(repo.push_main()).outputs["done"] == "1"


def test_a_reviewed_delete_that_was_reverted_does_not_allow_a_later_one(repo, service, entries):
    repo.merge_pull(repo.open_planned_pull(*entries[1:]))  # its workflow never runs
    repo.fbr.write_entries(*entries)
    repo.push_main()
    repo.fbr.write_entries(*entries[1:])
    repo.run_main_job(repo.push_main(), confirm="reviewed", exit_code=3)
    assert len(service.get_records()) == 3


def test_a_review_that_cannot_be_revoked_is_not_used(repo, github, service, entries):
    merged = repo.merge_pull(repo.open_planned_pull(*entries[1:]))
    github.inject_fault(FakeResponse(429, {}, {"Retry-After": "3600"}), "PATCH ", times=99)
    assert "cannot be revoked" in repo.run_main_job(merged, confirm="reviewed", exit_code=1).log
    assert len(service.get_records()) == 3
    github.faults.clear()
    repo.run_main_job(merged, confirm="reviewed")
    assert len(service.get_records()) == 2


def test_a_review_whose_change_had_no_effect_is_restored(repo, service, server, entries):
    merged = repo.merge_pull(repo.open_planned_pull(*entries[1:]))
    server.inject_fault(403, server.DELETE)
    repo.run_main_job(merged, confirm="reviewed", exit_code=1)
    repo.run_main_job(merged, confirm="reviewed")
    assert len(service.get_records()) == 2
