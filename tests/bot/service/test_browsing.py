"""A maintainer and an operator find their way through the pages, in real browsers."""

import re
import time

import pytest

from bot.store.records import Records
from tests.bot.service.conversation import BUG, BUGGY, FIXED, ask, config, open_fix
from tests.bot.service.test_sweeping import EVERY_TWO_SECONDS, issues, repository_page, swept
from tests.helpers import Project, corpus_test, wait_until
from tests.support.browser import PHONE, off_screen
from tests.support.proxy import proxy
from workers.fleet import redis_keys as keys

DATE = r"\d{4}-\d\d-\d\d \d\d:\d\d UTC"
INVALID = "duplicate-function-elimination"


@pytest.fixture
def page(new_page):
    page = new_page(**PHONE)
    yield page
    page.close()


def text_at(page, url):
    page.goto(url)
    assert off_screen(page) == []
    return page.inner_text("main")


def follow(page, link):
    return text_at(page, link.evaluate("it => it.href"))


def test_behind_a_proxy_the_front_page_leads_to_a_job_and_on_to_github(new_fleet, project, page):
    fleet = new_fleet(PASSBLAME_OPERATOR_TOKEN="operators-own")
    strips = page.context.browser.browser_type.name == "chromium"  # so both kinds are tried
    with proxy(fleet.url, "/tools/passblame", strips) as public:
        fleet.env["PASSBLAME_PUBLIC_URL"] = public
        pull = open_fix(fleet.start(""), project, private=True)
        name, site = pull.repository.full_name, f"/{pull.repository.full_name}"
        base, head = project.git("rev-parse", "HEAD~", "HEAD").split()
        ask(pull, "/passblame compare")
        ask(pull.repository.open_pull(by="contributor", fork=True), "/passblame trace")
        fleet.settle()

        for key in ("", "?key=wrong"):
            front = text_at(page, public + key)
            assert "build workers" in front and name not in page.content()
        assert "Not found" in text_at(page, f"{public}/no/such/page/")
        text_at(page, f"{public}/?key=operators-own")
        assert "operators-own" not in page.content()
        follow(page, page.get_by_role("link", name=name))
        assert page.get_by_role("link", name="On GitHub").get_attribute("href").endswith(site)
        forks, own = page.locator(".finished tr").all()
        assert "not run, because it comes from a fork" in forks.inner_text()
        assert "Fixed:" in own.inner_text() and INVALID in own.inner_text()

        follow(page, own.get_by_role("link").first)
        asked = rf"/passblame compare on #{pull.number} for {head[:10]} {DATE}"
        assert re.fullmatch(asked, page.inner_text(".asked"))
        links = page.locator("main a:not(svg a)").evaluate_all("all => all.map(it => it.href)")
        for path in (f"issues/{pull.number}", f"commit/{base}", f"commit/{head}"):
            assert any(each.endswith(f"{site}/{path}") for each in links), path


def test_with_no_worker_the_page_says_so_and_then_refreshes_itself(new_fleet, project, page):
    fleet = new_fleet().start()
    pull = open_fix(fleet, project)
    pull.say("/passblame trace")
    home = f"{fleet.url}/repos/{pull.repository.full_name}"
    wait_until(lambda: fleet.jobs().active())
    sweeps = Records(fleet.jobs()).sweeps(pull.repository.full_name)
    sweeps.set_schedule("0 * * * *")
    sweeps.set_last_slot(time.time() - 120 - 3 * 3600)

    text = text_at(page, home)
    assert "No worker is alive for build, run, publish, schedule." in text
    assert re.search(rf"3 sweeps have been missed. The first was due {DATE}", text)
    assert "waiting for a publish worker" in text
    assert "None is alive" in follow(page, page.locator(".job a").first)

    page.goto(home)
    fleet.start_worker("build run publish")
    page.locator(".finished", has_text="/passblame trace").wait_for(timeout=120_000)


def test_problems_have_their_diffs_their_dates_and_their_fixes(sweeping, project, page):
    zero = corpus_test("zero-canonicalize-divui")
    files = {"tests/bug.mlir": BUG, "tests/a.mlir": zero} | config(EVERY_TWO_SECONDS)
    first = project.commit(FIXED, files)
    repository = sweeping.github.create_repository(project.folder)
    home = f"{sweeping.url}/repos/{repository.full_name}"
    swept(sweeping, repository)
    culprit = swept(sweeping, repository, project.commit(BUGGY))

    text_at(page, home)
    new, *_, old = page.locator(".problems tr:has(td)").all()
    assert INVALID in new.inner_text()
    assert re.search(rf"first seen {DATE}, in the sweep of {first[:10]}", old.inner_text())
    follow(page, old.get_by_role("link").first)
    page.locator(".marker.origin a").first.click()
    assert "<0x" in "".join(page.locator(".diff:visible .added").all_inner_texts())
    assert page.locator(".diff:visible .removed").count()

    fix = project.commit(FIXED, message="Keep the function")
    swept(sweeping, repository, project.commit())
    for url in (f"{home}/fixed", home):
        text_at(page, url)
        row = page.locator(".fixed tr", has_text=INVALID)
        assert re.search(f"(?s){culprit[:10]}.*Fixed by.*{fix[:10]}.*Keep the", row.inner_text())
    sweeps = page.locator(".finished tr").all_inner_texts()
    assert [word in it for word, it in zip(("Gone:", "New:", "first"), sweeps, strict=True)] == [
        True
    ] * 3
    assert f"Fixed by: {fix[:10]}" in follow(page, row.get_by_role("link").first)


def test_stopped_sweeps_stay_in_view_until_one_runs(sweeping, project, page):
    project.commit(FIXED, {"tests/bug.mlir": BUG} | config(EVERY_TWO_SECONDS))
    repository = sweeping.github.create_repository(project.folder)
    home = f"{sweeping.url}/repos/{repository.full_name}"
    swept(sweeping, repository)
    broken = project.commit(files={"build.sh": "echo 'a.cpp:1:1: error: no <b>'; exit 1"})
    repository.push()
    [issue] = wait_until(lambda: issues(repository))

    text_at(page, home)
    box = page.locator(".trouble", has_text="the default branch does not build")
    assert all(it in box.inner_text() for it in (broken[:10], f"#{issue.number}", "error: no <b>"))
    assert "does not build" in follow(page, box.get_by_role("link", name="report"))

    last = swept(sweeping, repository, project.commit(files={"build.sh": Project.BUILD}))
    assert "Sweeps have stopped" not in text_at(page, home)

    # As if the service had been down for an hour, and later for longer than reports are kept.
    sweeps = Records(sweeping.jobs()).sweeps(repository.full_name)
    wait_until(
        lambda: (
            "or more missed sweeps" in repository_page(sweeping, repository)
            or sweeps.set_last_slot(time.time() - 3600)
        )
    )
    for worker in sweeping.workers:
        worker.kill()
    sweeping.redis_client().delete(keys.JOB + sweeps.latest_job())
    assert f"The latest sweep was of {last[:10]}" in text_at(page, home)
