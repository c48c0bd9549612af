"""A page says what GitHub was told, and shows the evidence of the commit that it is about."""

import html
import re

from tests.bot.service.conversation import (
    BUG,
    BUGGY,
    FIXED,
    Gate,
    ask,
    config,
    open_fix,
    report_for,
)
from tests.bot.service.test_pages import get, links_in
from tests.bot.service.test_revisions import advance_main
from tests.bot.service.test_sweeping import EVERY_TWO_SECONDS, issues, repository_page, swept
from tests.helpers import wait_until
from tests.workers.flows.test_sweep import crashing_earlier

INVALID, CRASH = "duplicate-function-elimination", "affine-loop-unroll"


def page_of(fleet, markdown):
    [(_, url)] = links_in(fleet, markdown)
    return get(url)


def test_a_finished_jobs_page_has_the_warnings_of_its_comment(sweeping, project):
    gate = Gate(sweeping, "moved")
    pull = open_fix(sweeping, project, gate.config, gate.build)
    command = pull.say("/passblame compare\n\nSee https://example.invalid/input.mlir")
    gate.wait_for_build()
    new = pull.push(project.commit())
    gate.open()

    page = page_of(sweeping, report_for(command))
    assert "<title>The head has moved" in page and new[:10] in page
    assert "links and attachments are not opened" in page

    advance_main(project, pull.repository, FIXED)
    project.git("merge", "--quiet", "--no-edit", "main")
    pull.push()
    report = ask(pull, "/passblame compare")
    page = page_of(sweeping, report)
    assert "The base has moved" in page and "The head has moved" not in page

    later = pull.push(project.commit())
    wait_until(lambda: f"says nothing about <code>{later[:10]}" in page_of(sweeping, report))


def test_a_withdrawn_blame_is_on_no_page(sweeping, project):
    project.commit(FIXED, {"tests/bug.mlir": BUG} | config(EVERY_TWO_SECONDS))
    repository = sweeping.github.create_repository(project.folder)
    swept(sweeping, repository)
    culprit = project.commit(BUGGY)
    swept(sweeping, repository, project.commit())
    [issue] = issues(repository)
    assert culprit[:10] in page_of(sweeping, issue.body)

    ask(issue, "/passblame wrong")

    page = page_of(sweeping, issue.body)
    assert culprit[:10] not in page + repository_page(sweeping, repository)
    assert INVALID in page and "marked the blame as wrong" in page


def test_an_edited_reproducers_crash_is_not_shown_for_what_came_before(sweeping, project):
    project.commit(FIXED, {"tests/bug.mlir": BUG} | config(EVERY_TWO_SECONDS))
    repository = sweeping.github.create_repository(project.folder)
    commits = [swept(sweeping, repository), swept(sweeping, repository, project.commit(BUGGY))]
    [issue] = issues(repository)
    ask(issue, "/passblame wrong")  # so that the problem's page shows a trace
    commits.append(swept(sweeping, repository, project.commit()))
    edit = project.commit(files={"tests/bug.mlir": crashing_earlier(BUG)})
    commits += [swept(sweeping, repository, edit), swept(sweeping, repository, project.commit())]

    def failing_passes(url):
        answer = get(url).partition('class="answer"')[2].partition("</p>")[0]
        return [name for name in (INVALID, CRASH) if name in answer]

    home = f"{sweeping.url}/repos/{repository.full_name}"
    urls = [f"{home}/reproducer?name=tests/bug.mlir&at={sha}" for sha in commits]
    expected = [[], [INVALID], [INVALID], [CRASH], [CRASH]]
    assert list(map(failing_passes, urls)) == expected
    problems = set(re.findall(r'href="([^"]+/problems/\w+)"', get(home)))
    assert sorted(failing_passes(html.unescape(url)) for url in problems) == [[CRASH], [INVALID]]
    assert "No longer tested" in issue.replies[-1].body

    client = sweeping.redis_client()
    for job in client.hvals(f"pb:swept-by:{repository.full_name}"):
        client.delete(b"pb:job:" + job)  # as its retention ends
    assert list(map(failing_passes, urls)) == expected
