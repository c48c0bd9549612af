"""Owners, and an owner's repositories, take turns."""

import pytest

from tests.bot.service.conversation import open_fix
from tests.helpers import Project


@pytest.fixture
def ledger(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    return fleet.jobs().ledger


def submit(ledger, repository, count, queue="build"):
    for number in range(count):
        ledger.submit(queue, "step", f"{repository} {number}", repository=repository)


def serve(ledger, count, queue="build"):
    """One slot takes so many items, and finishes each."""
    served = []
    for _ in range(count):
        item = ledger.claim(queue, 60)
        ledger.complete(item)
        served.append(item.subject)
    return served


def test_a_late_owner_is_next_however_many_repositories_the_other_has(ledger):
    for repository in ("big/a", "big/b", "big/c"):
        submit(ledger, repository, 50)
    assert serve(ledger, 1) == ["big/a 0"]
    submit(ledger, "small/a", 2)

    assert serve(ledger, 5) == ["small/a 0", "big/b 0", "small/a 1", "big/c 0", "big/a 1"]


def test_a_free_slot_goes_to_the_owner_that_has_none(ledger):
    submit(ledger, "big/a", 5)
    ledger.claim("build", 60)
    submit(ledger, "small/a", 3)

    assert serve(ledger, 4) == ["small/a 0", "small/a 1", "small/a 2", "big/a 1"]


def test_an_item_keeps_its_owner_on_another_queue_and_after_a_lapse(ledger):
    submit(ledger, "big/a", 5)
    serve(ledger, 1)
    submit(ledger, "small/a", 1, "run")
    ledger.release(ledger.claim("run", 60), 0, "build", counts=False)

    assert ledger.claim("build", lease=0).subject == "small/a 0"
    assert serve(ledger, 2) == ["big/a 1", "small/a 0"]


def test_items_of_no_repository_and_delayed_ones_hold_nothing_up(ledger):
    ledger.submit("build", "step", "later", delay=60, repository="big/a")
    submit(ledger, "big/a", 1)
    ledger.submit("build", "step", "stored by an earlier release")

    assert serve(ledger, 2) == ["big/a 0", "stored by an earlier release"]
    assert ledger.claim("build", 60) is None


def test_one_comparison_does_not_wait_for_all_of_anothers_builds(new_fleet, project, tmp_path):
    fleet = new_fleet().start("publish", "run")
    repository = open_fix(fleet, project).repository
    for _ in range(12):
        project.commit()
        repository.open_pull().say("/passblame compare")
    fleet.web.wait_until(lambda: fleet.jobs().ledger.size("build") == 13)
    other = open_fix(fleet, Project(tmp_path / "other"))
    other.say("/passblame compare")
    fleet.web.wait_until(lambda: fleet.jobs().ledger.size("build") == 15)

    served = [fleet.jobs().ledger.claim("build", 60) for _ in range(4)]
    assert sum(other.repository.full_name.encode() in it.payload for it in served) == 2
