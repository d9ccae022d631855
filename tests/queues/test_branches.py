"""Reviewers who work on one queue in different branches."""

import csv

from tests.helpers.runs import create_local_project, expire_run
from tests.helpers.service_drivers import make_trace_id
from tests.helpers.tui_driver import run_review


def review_on_screen(fbr, reviewer):
    @run_review(fbr, "--queue", "week", reviewer=reviewer)
    async def _(tui):
        for number in (3, 2):
            await tui.wait_for_text(f"Question {number}")
            await tui.press_keys("y")


def review_in_sheet(fbr, reviewer):
    path = fbr.root.with_name("sheet.csv")
    fbr("traces", "--queue", "week", "--reviewer", reviewer, "-o", path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"sentiment": "positive"} for row in rows)
    fbr("add", "--from", path)
    path.unlink()


def review_with_add(fbr, reviewer):
    for number in (2, 3):
        fbr("add", "--trace-id", make_trace_id(number), "--positive", "--reviewer", reviewer)


def test_branches_merge_without_a_conflict_however_the_verdicts_were_written(tmp_path, local):
    fbr = create_local_project(tmp_path / "project", 3)
    reviewers = ["qa-1", "qa-2"]
    fbr("queue", "create", "week", "--assign", reviewers[0], "--assign", reviewers[1], "--overlap", 1)
    expire_run(fbr, local, 1)
    fbr.commit_changes()
    for review_queue in (review_on_screen, review_in_sheet, review_with_add):
        branches = [f"{review_queue.__name__}-{reviewer}" for reviewer in reviewers]
        for branch, reviewer in zip(branches, reviewers, strict=True):
            fbr.run_git("checkout", "-q", "-b", branch, "main")
            fbr("queue", "status", "--check")
            review_queue(fbr, reviewer)
            fbr.commit_changes()
        fbr.run_git("merge", "-q", "--no-edit", branches[0])
        assert fbr("queue", "status").stdout.startswith("Queue week: 2 of 3 runs done, 1 expired\n")
