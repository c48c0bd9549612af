"""The service's pages: every link that the bot gives leads to what it promises."""

import html
import re

import pytest
import requests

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
from tests.bot.service.test_sweeping import EVERY_TWO_SECONDS, issues, swept
from tests.helpers import Project, corpus_test, wait_until
from tests.support.browser import BROWSERS, PHONE, dead_links, launched, off_screen

# For each text of a link in the bot's comments and issues, what its page must show.
PROMISES = {
    "Follow this job": "/passblame",
    "The evidence, the pipeline and each pass's diff": 'class="diff"',
    "The sweep, with every probe and diff": 'class="probes"',
}


def get(url):
    response = requests.get(url)
    assert response.status_code == 200, url
    return response.text


def links_in(fleet, markdown):
    return re.findall(rf"\[([^\]]+)\]\(({re.escape(fleet.url)}[^)]+)\)", markdown)


def follow(fleet, markdown):
    [(text, url)] = links_in(fleet, markdown)
    page = get(url)
    assert PROMISES[text] in page
    return page


def crawl(fleet, start):
    """Every page that can be reached from one, with the links to it."""
    pages, waiting = {}, [start]
    while waiting:
        if (url := waiting.pop()) not in pages:
            pages[url] = get(url)
            found = re.findall(rf'href="({re.escape(fleet.url)}[^"]+)"', pages[url])
            waiting += map(html.unescape, found)
    return pages


def test_a_job_has_a_page_from_the_moment_that_it_is_queued(sweeping, project):
    gate = Gate(sweeping, "queued")
    pull = open_fix(sweeping, project, gate.config, gate.build, private=True)
    command = pull.say("/passblame compare")
    reply = pull.wait_for("Follow this job")
    gate.wait_for_build()

    [(_, url)] = links_in(sweeping, reply.history[0])
    assert "Building" in follow(sweeping, reply.history[0])
    [check] = wait_until(lambda: pull.check_runs)
    assert check["details_url"] == url and url in check["output"]["summary"]
    gate.open()
    assert "Fixed:" in follow(sweeping, report_for(command))
    wait_until(lambda: check["status"] == "completed")
    assert "Fixed:" in follow(sweeping, check["output"]["summary"])
    assert "// RUN:" in get(links_in(sweeping, ask(pull, "/passblame reduce"))[0][1])


def test_a_running_bisection_shows_its_probes_and_its_range(sweeping, project):
    gate = Gate(sweeping, "probing")
    project.commit(FIXED, {"tests/bug.mlir": BUG} | gate.config)
    repository = sweeping.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "topic")
    commits = [project.commit(release, gate.build) for release in (FIXED, FIXED, BUGGY, BUGGY)]
    commits.append(project.commit(files={"build.sh": Project.BUILD}))
    pull = repository.open_pull()
    command = pull.say("/passblame bisect")
    gate.wait_for_build()

    page = follow(sweeping, pull.wait_for("Follow this job").body)
    assert (
        f"one of 5 commits, from <code>{commits[0][:10]}</code> to <code>{commits[4][:10]}" in page
    )
    assert page.count("<tr") == 4 and "under way" in page
    gate.open()
    assert commits[2][:10] in follow(sweeping, report_for(command, 120))


@pytest.mark.parametrize("browser", BROWSERS)
def test_the_repositorys_page_leads_to_every_report(sweeping, project, browser):
    files = {"tests/bug.mlir": BUG, "tests/old #1 & more.mlir": corpus_test("unroll-zero-step")}
    first = project.commit(FIXED, files | config(EVERY_TWO_SECONDS))
    repository = sweeping.github.create_repository(project.folder, private=True)
    swept(sweeping, repository)
    culprit = project.commit(BUGGY, message="Merge <b>equal</b> functions")
    tip = swept(sweeping, repository, project.commit())
    [issue] = issues(repository)
    assert "Cause" not in issue.title and culprit[:10] in follow(sweeping, issue.body)

    [(_, home)] = links_in(sweeping, ask(issue, "/passblame pages"))
    pages = crawl(sweeping, home)
    with launched(browser) as new_page:
        page = new_page(**PHONE)
        for url in pages:
            page.goto(url)
            assert (url, dead_links(page), off_screen(page)) == (url, [], [])

        def click(find):
            page.goto(home)
            find().click()
            return page.inner_text("main")

        page.goto(home)
        raised = page.locator(".problems tr", has_text="duplicate-function-elimination")
        date = project.git("show", "--no-patch", "--format=%cs", culprit)
        assert f"{culprit[:10]} {date}\nMerge <b>equal</b> functions" in raised.inner_text()
        assert (
            raised.get_by_role("link", name=culprit[:10])
            .get_attribute("href")
            .endswith(f"/commit/{culprit}")
        )
        assert f"Cause: {culprit[:10]}" in click(lambda: raised.get_by_role("link").first)
        unraised = page.locator(".problems tr", has_text="affine-loop-unroll")
        assert "affine-loop-unroll (pass" in click(lambda: unraised.get_by_role("link").first)
        row = page.locator("tr:has(.history)", has_text="tests/bug.mlir")
        assert "leaves invalid IR" in click(lambda: row.get_by_role("link").first)
        assert "Clean:" in click(lambda: row.get_by_title(f"at {first[:10]}"))
        assert "leaves invalid IR" in click(lambda: row.get_by_title(f"at {tip[:10]}"))

    assert get(home.replace(repository.full_name, repository.full_name.upper())).count(
        "tests/bug.mlir"
    )
    assert {requests.get(re.sub(r"key=\w+", "key=0", url)).status_code for url in pages} == {404}
    sweeping.redis.kill()
    down = requests.get(home)
    assert (down.status_code, "<h1>Not available</h1>" in down.text) == (503, True)
