"""What a link to a private repository's pages opens, and for how long."""

import hashlib
import hmac

import requests

from tests.bot.service.conversation import ask, open_fix
from tests.bot.service.test_pages import crawl, get, links_in
from tests.bot.service.test_sweeping import OPERATOR
from workers.fleet import redis_keys as keys


def link_from(fleet, pull, command):
    [(_, url)] = links_in(fleet, ask(pull, command))
    return url


def test_a_jobs_link_opens_that_job_alone_and_then_expires(sweeping, project):
    pull = open_fix(sweeping, project, private=True)
    first, second = (link_from(sweeping, pull, "/passblame trace") for _ in range(2))
    home = f"{sweeping.url}/repos/{pull.repository.full_name}"
    key = first.partition("?key=")[2]

    assert list(crawl(sweeping, first)) == [first]
    for other in (second.partition("?")[0], home):
        assert requests.get(other, {"key": key}).status_code == 404

    sweeping.settle()
    client = sweeping.redis_client()
    stored = client.keys(keys.LINK + "*")
    assert len(stored) == 2 and all(0 < client.ttl(each) <= 30 * 86400 for each in stored)
    assert not any(key.encode() in each + client.get(each) for each in stored)
    for each in stored:
        client.expire(each, 0)
    expired = requests.get(first)
    assert expired.status_code == 404 and "This link has expired" in expired.text
    assert requests.get(f"{sweeping.url}/jobs/none", {"key": key}).text == expired.text


def test_a_link_of_an_earlier_release_says_how_to_get_a_new_one(sweeping, project):
    pull = open_fix(sweeping, project, private=True)
    ask(pull, "/passblame help")
    sweeping.redis_client().set("pb:page-secret", "the-secret")
    path = f"/repos/{pull.repository.full_name}"
    key = hmac.new(b"the-secret", path.encode(), hashlib.sha256).hexdigest()[:32]

    old = requests.get(sweeping.url + path, {"key": key})

    assert old.status_code == 404 and "/passblame pages" in old.text


def test_a_maintainer_can_ask_for_the_repositorys_page(sweeping, project):
    pull = open_fix(sweeping, project, private=True)
    other = sweeping.github.create_repository(project.folder, private=True)
    ask(other.open_pull(), "/passblame help")
    assert links_in(sweeping, ask(pull, "/passblame pages", by="contributor")) == []

    home = link_from(sweeping, pull, "/passblame pages")

    assert "Open problems" in get(home)
    assert requests.get(home.replace(pull.repository.full_name, other.full_name)).status_code == 404
    assert link_from(sweeping, pull, "/passblame pages") != home
    job = link_from(sweeping, pull, "/passblame trace").partition("?")[0]
    for url in (f"{job}?key=operators-own", job):
        page = requests.get(url, headers=OPERATOR).text
        assert "/repos/" in page and "operators-own" not in page
