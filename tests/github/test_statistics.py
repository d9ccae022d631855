"""Statistics in the job summary."""


def test_the_summary_contains_the_statistics_and_the_comment_does_not(repo, service):
    repo.fbr.write_entries(service.make_address(1) | {"categories": "Output"})
    pull = repo.open_pull()
    summary = repo.run_pull_job(pull, stats="category,\nagent_version").summary
    plan, statistics = summary.split("<h3>Statistics</h3>")
    assert "1 to create" in plan
    assert repo.fbr("stats", "--by", "category", "--format", "markdown").stdout in statistics
    assert "| `1.2.0` | 1 | 0 | 1 | 100.0% | 5.1% to 100.0% |" in statistics
    assert "interval" not in repo.get_comments(pull)[0]
    assert "the input `stats`" in repo.run_main_job(stats="colour", exit_code=2).log


def test_statistics_that_need_an_unreachable_service_do_not_fail_the_job(repo, service):
    repo.fbr.write_entries(service.make_address(1))
    job = repo.run_pull_job(repo.open_pull(fork=True), stats="week, name")
    assert job.commands[0].startswith("::warning::There are no statistics by week")
    assert "By criterion" in job.summary


def test_the_summary_shows_the_progress_of_queues(repo, service):
    run = f"{{trace: {service.make_address(1)['trace']}, reviewers: [qa-1, '@qa-2|']}}"
    repo.fbr.write_file("queues/week.yaml", f"queue_format: 1\ntargets: [main]\nruns: [{run}]\n")
    repo.fbr.write_entries(service.make_address(1) | {"reviewer": "qa-1"})
    pull = repo.open_pull(fork=True)
    assert "Queues" not in repo.run_pull_job(pull).summary
    job = repo.run_pull_job(pull, queues="*, other")
    assert "| `@qa-2\\|` | 1 | 0 | 1 | 0 |\n| `qa-1` | 1 | 1 | 0 | 0 |" in job.summary
    assert job.commands[0].startswith("::warning::The progress of queue other is unknown")
    repo.fbr.write_file("queues/week.yaml", "queue_format: 1\n")
    assert "`runs` is missing" in repo.run_pull_job(repo.open_pull(), exit_code=2).log
