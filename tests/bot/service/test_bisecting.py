"""Bisections on a pull request: asked for, and not."""

from tests.bot.service.conversation import BUG, BUGGY, FIXED, Gate, ask, config, report_for, text_of
from tests.helpers import Project
from tests.support.histories import PIPELINE, REPRODUCER

DISTINCT = f'{Project.BUILD}\necho "# $PASSBLAME_SHA" >> build/opt'


def open_regression(fleet, project, releases, base=None, fork=False):
    project.commit(FIXED, {"tests/bug.mlir": BUG, "build.sh": DISTINCT} | (base or {}))
    repository = fleet.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "topic")
    commits = [project.commit(release) for release in releases]
    return repository.open_pull(by="contributor" if fork else "maintainer", fork=fork), commits


def test_a_regression_of_several_commits_is_bisected_unasked(fleet, project):
    pull, commits = open_regression(fleet, project, [FIXED, FIXED, BUGGY, BUGGY])

    assert ask(pull, "/passblame compare").startswith("**Regressed:**")
    found = text_of(pull.wait_for("started by itself"))
    assert found.startswith(f"**Cause:** `{commits[2][:10]}` introduces the verifier error after")
    assert [run["conclusion"] for run in pull.check_runs] == ["failure"]


def test_the_repository_sets_the_budget(fleet, project):
    base = config("[bisect]\nautomatic-builds = 1")
    pull, _ = open_regression(fleet, project, [FIXED] * 2 + [BUGGY] * 6, base)
    pull.say("/passblame compare")
    assert "the budget of builds is spent" in pull.wait_for("started by itself").body


def test_a_forks_commits_are_bisected_only_on_request(fleet, project):
    pull, commits = open_regression(fleet, project, [FIXED, BUGGY, BUGGY], fork=True)
    ask(pull, f"/passblame compare {pull.head}")
    fleet.settle()
    assert len(pull.replies) == 1

    assert f"/passblame bisect {pull.head}" in ask(pull, "/passblame bisect")
    found = ask(pull, f"/passblame bisect {pull.head} --verify-revert")
    assert found.startswith(f"**Cause:** `{commits[1][:10]}`")
    assert "undoes the change" in found


def test_a_range_cannot_reach_another_pull_requests_code(fleet, project):
    stranger, _ = open_regression(fleet, project, [BUGGY], fork=True)
    ask(stranger, f"/passblame trace {stranger.head}")
    own = stranger.repository.open_pull("main")
    assert "is not a commit of the base branch" in ask(
        own, f"/passblame bisect main..{stranger.head}"
    )


def test_a_bisection_survives_a_killed_worker(new_fleet, project):
    fleet = new_fleet().start("publish", "build run")
    gate = Gate(fleet, "gate")
    pull, commits = open_regression(fleet, project, [FIXED], gate.config)
    held = {"build.sh": gate.build["build.sh"] + '\necho "# held" >> build/opt'}
    commits += [project.commit(BUGGY, held), project.commit(BUGGY, {"build.sh": DISTINCT})]
    pull.push()
    command = pull.say("/passblame bisect")
    gate.wait_for_build().kill()
    gate.open()
    fleet.start_worker("build run")

    assert report_for(command).startswith(f"**Cause:** `{commits[1][:10]}`")
    assert fleet.metrics()['steps_total{queue="build"}'] <= 4 + 2  # and two to confirm the blame


def test_a_count_that_rises_is_bisected_unasked(fleet, project):
    def unrolling(factor):
        passes = f"builtin.module(func.func(affine-loop-unroll{{unroll-factor={factor}}}))"
        swap = f'[ "$a" = {PIPELINE} ] && a="--pass-pipeline={passes}"'
        loop = f'for a; do shift; {swap}; set -- "$@" "$a"; done'
        return {"opt": f'#!/bin/sh\n{loop}\nexec mlir-opt-19 "$@"\n'}

    build = {"build.sh": "install -D opt build/opt", "tests/bug.mlir": REPRODUCER}
    build |= config("[checks.duplicate-location]")
    pull, _ = open_regression(fleet, project, [FIXED], build | unrolling(2))
    culprit = project.commit(files=unrolling(6))
    pull.push(project.commit())

    assert ask(pull, "/passblame compare").startswith("**Regressed:**")
    assert text_of(pull.wait_for("started by itself")).startswith(
        f"**Cause:** `{culprit[:10]}` raises the count of `duplicate-location` from 1 to 5"
    )


def test_three_dots_start_from_the_merge_base(fleet, project):
    pull, commits = open_regression(fleet, project, [FIXED, BUGGY])
    project.git("checkout", "--quiet", "main")
    pull.repository.push(project.commit(BUGGY))
    found = ask(pull, f"/passblame bisect main...{pull.branch}")
    assert found.startswith(f"**Cause:** `{commits[1][:10]}`")
    assert "`/passblame trace" in ask(pull, "/passblame compare --help")
