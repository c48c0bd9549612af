"""Sweeps under a real scheduler, and the issues and pages that come of them."""

import re

import pytest
import requests

from tests.bot.service.conversation import BUG, BUGGY, FIXED, ask, config, pasted, text_of
from tests.helpers import git, wait_until

EVERY_TWO_SECONDS = '[sweep]\nschedule = "* * * * * */2"\n'
OPERATOR = {"Authorization": "Bearer operators-own"}


def repository_page(fleet, repository):
    return requests.get(f"{fleet.url}/repos/{repository.full_name}", headers=OPERATOR).text


def swept(fleet, repository, revision="HEAD"):
    """Pushes, and returns once a sweep has seen that commit and GitHub shows what it found."""
    sha = repository.push(revision)
    wait_until(lambda: f"at {sha[:10]}" in repository_page(fleet, repository), 600, pause=0.2)
    wait_until(lambda: not fleet.metrics()['queue_items{queue="publish"}'])
    return sha


def issues(repository):
    return [issue for issue in repository.issues.values() if not issue.is_pull]


@pytest.mark.long
def test_an_issue_opens_once_and_closes_on_the_fix(sweeping, quantc, tmp_path, monkeypatch):
    monkeypatch.setenv("FILTER_BRANCH_SQUELCH_WARNING", "1")
    # The example's history as it is, but for a schedule in its configuration.
    walk = tmp_path / "walk"
    git(tmp_path, "clone", "--quiet", quantc, walk)
    schedule = f"printf '%s' '{EVERY_TWO_SECONDS}' >> .passblame.toml"
    git(walk, "filter-branch", "--tag-name-filter", "cat", "--tree-filter", schedule, "main")
    culprit, fix = (git(walk, "rev-parse", f"zero-dim-{tag}") for tag in ("introduced", "fixed"))
    repository = sweeping.github.create_repository(walk, main="v0.1")

    swept(sweeping, repository, f"{culprit}~2")
    assert issues(repository) == []  # the duplicate locations were there from the start
    at_fault = repository.open_pull(culprit)
    at_fault.merged_at = "2024-01-01T00:00:00Z"
    swept(sweeping, repository, "pr-base")
    [issue] = issues(repository)
    assert issue.title == "Zero-sized dimension from `split-groups`"
    assert f"(pass 7), in 1 reproducer, since `{culprit[:10]}` (#{at_fault.number})" in issue.body
    assert "down_proj" in issue.body
    assert [f"See #{issue.number}." in reply.body for reply in at_fault.replies] == [True]

    swept(sweeping, repository, f"{fix}~2")
    assert (issues(repository), issue.state, issue.replies) == ([issue], "open", [])
    swept(sweeping, repository, "main")
    assert (issues(repository), issue.state) == ([issue], "closed")
    assert f"with `{fix[:10]}`" in issue.replies[-1].body
    assert "(#17)" not in issue.replies[-1].body.partition("\n\n")[0]  # GitHub has no such one


@pytest.mark.long
def test_a_problem_is_followed_through_marks_and_a_return(sweeping, project):
    many = {f"tests/bug-{n}.mlir": BUG.replace("@handlers", f"@h{n}") for n in range(4)}
    project.commit(FIXED, config(EVERY_TWO_SECONDS) | many)
    repository = sweeping.github.create_repository(project.folder, private=True)
    swept(sweeping, repository)
    culprit = project.commit(BUGGY)
    pull = repository.open_pull()
    pull.merge()
    swept(sweeping, repository)
    [issue] = issues(repository)
    assert f"in 4 reproducers, since `{culprit[:10]}`" in issue.body

    # The page is open to whoever has the link from GitHub, and to nobody else.
    [link] = re.findall(r"\]\((http.*?)\)", issue.body)
    assert "duplicate-function-elimination" in requests.get(link).text
    bare, key = link.split("?")
    home = f"{sweeping.url}/repos/{repository.full_name}"
    assert [requests.get(url).status_code for url in (bare, f"{link}0", home, f"{home}?{key}")] == [
        404
    ] * 4

    assert "write access" in ask(issue, "/passblame wrong", by="contributor")
    assert ask(issue, "/passblame wrong").startswith("Marked as wrong")
    wait_until(lambda: text_of(pull.replies[0]).startswith("**Withdrawn:**"))
    assert culprit[:10] not in issue.body.partition("Seen at")[0]

    builds = sweeping.metrics()['steps_total{queue="build"}']
    jobs = sweeping.metrics()['jobs_total{state="done"}']
    wait_until(lambda: sweeping.metrics()['jobs_total{state="done"}'] >= jobs + 2)
    assert sweeping.metrics()['steps_total{queue="build"}'] == builds

    states = []
    for release, mark in [(FIXED, None), (BUGGY, "known"), (FIXED, None), (BUGGY, None)]:
        project.commit(release)
        swept(sweeping, repository)
        states.append(issue.state)
        if mark:
            ask(issue, f"/passblame {mark}")
    assert (issues(repository), states) == ([issue], ["closed", "open", "closed", "closed"])


def test_a_watched_reproducers_issue_opens_once_and_closes_on_the_fix(sweeping, project):
    project.commit(FIXED, config(EVERY_TWO_SECONDS))
    repository = sweeping.github.create_repository(project.folder)
    pull = repository.open_pull(by="contributor", fork=True)

    assert ask(pull, pasted("/passblame watch", BUG)).startswith("Watching 1 reproducer")
    swept(sweeping, repository)
    assert issues(repository) == []
    culprit = project.commit(BUGGY)
    at_fault = repository.open_pull()
    at_fault.merge()
    swept(sweeping, repository)
    [issue] = issues(repository)
    assert f"`pr-{pull.number}/" in issue.body and f"since `{culprit[:10]}`" in issue.body
    assert [f"See #{issue.number}." in reply.body for reply in at_fault.replies] == [True]

    project.commit()
    swept(sweeping, repository)
    assert (issues(repository), issue.state, issue.replies) == ([issue], "open", [])
    fix = project.commit(FIXED)
    swept(sweeping, repository)
    assert (issues(repository), issue.state) == ([issue], "closed")
    assert f"with `{fix[:10]}`" in issue.replies[-1].body
    assert ask(pull, "/passblame unwatch").startswith("No longer watching 1 reproducer")


def test_with_pages_a_comment_holds_only_the_answer(sweeping, project):
    project.commit(BUGGY, {"tests/bug.mlir": BUG})
    repository = sweeping.github.create_repository(project.folder)
    project.commit(FIXED)
    report = ask(repository.open_pull(), "/passblame compare")

    assert report.startswith("**Fixed:**") and "<details>" not in report
    [link] = re.findall(r"\]\((http.*?)\)", report)
    assert "reference to undefined function" in requests.get(link).text
