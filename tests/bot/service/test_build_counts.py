"""A build from an empty folder takes an hour, so each job's number of them is fixed."""

import time
from functools import partial

import pytest

from tests.bot.service.conversation import ask, report_for
from tests.helpers import wait_until
from tests.support import build_counts
from tests.support.build_counts import WANTED, Bot, BuildCounter, CommandLine


@pytest.fixture(params=["command-line", "bot"])
def log_and_user(request, tmp_path):
    if request.param == "command-line":
        return BuildCounter(tmp_path / "log"), CommandLine
    fleet = request.getfixturevalue("fleet")
    return BuildCounter(fleet.mounts / tmp_path.name), partial(Bot, fleet)


def test_comparisons(log_and_user, tmp_path):
    counts = list(build_counts.comparisons(tmp_path / "project", *log_and_user))
    assert counts == [(name, WANTED[name]) for name, _ in counts]
    assert dict(counts) == WANTED


@pytest.mark.parametrize("has_old_end", [True, False])
def test_a_bisection(log_and_user, tmp_path, has_old_end):
    count = build_counts.bisection(tmp_path / "project", *log_and_user, has_old_end)
    assert (count.clean, count.clean_in_turn) == (3, 2)


@pytest.mark.parametrize(("sandbox", "on_new_worker"), [("on", "1i"), ("off", "1C + 1i")])
def test_a_new_worker_gets_the_bases_tree_or_builds_one(new_fleet, project, sandbox, on_new_worker):
    fleet = new_fleet(PASSBLAME_SANDBOX=sandbox).start("publish", "build run")
    log = BuildCounter(fleet.mounts / "log")
    project.commit(files=log.files())
    bot, counts = Bot(fleet, project), []
    for number in range(3):
        if number == 1:
            fleet.workers[1].kill()
            fleet.start_worker("build run")
        project.git("switch", "--create", f"pr{number}", "main")
        project.commit(files={"pass.c": f"int edit{number};\n"})
        assert bot.compare(f"pr{number}").startswith("Clean")
        counts.append(str(log.take()))
    assert counts == ["1C + 1i", on_new_worker, "1i"]


def test_builds_that_cannot_share_a_tree_run_side_by_side(log_and_user, project):
    log, user_of = log_and_user
    files = log.files()
    base = project.commit(files=files)
    user = user_of(project)
    project.git("switch", "--create", "rules")
    log.pair(base, project.commit(files={"CMakeLists.txt": files["CMakeLists.txt"] + "# new\n"}))

    assert "Clean:" in user.compare("rules")
    assert str(log.take()) == "2C, 1 of the C in turn"


def test_the_base_goes_on_building_when_its_job_is_replaced(fleet, project, tmp_path):
    log = BuildCounter(fleet.mounts / tmp_path.name)
    hold = log.folder / f"{project.commit(files=log.files())}.held"
    hold.touch()
    repository = fleet.github.create_repository(project.folder)
    project.git("switch", "--create", "topic")
    project.commit(files={"pass.c": "int edit;\n"})
    pull = repository.open_pull()
    pull.say("/passblame compare")
    wait_until(lambda: any(worker.runs(str(log.folder)) for worker in fleet.workers))
    ask(pull, "/passblame cancel")
    time.sleep(2.5)  # a worker asks every second whether its work is still wanted
    command = pull.say("/passblame compare")
    hold.unlink()

    assert report_for(command).startswith("**Clean:**")
    assert str(log.take()) == "1C + 1i"
