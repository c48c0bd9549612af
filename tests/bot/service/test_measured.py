"""Changed output, wrong results and slow compiles, through comments and sweeps."""

import re

import pytest

from tests.bot.service.conversation import BUG, BUGGY, ask
from tests.bot.service.test_sweeping import EVERY_TWO_SECONDS, issues, repository_page, swept
from tests.helpers import Project, wait_until
from tests.support.compilers import (
    HOISTS,
    OTHER_OUTPUT,
    PIPELINE,
    QUICK,
    RIGHT,
    RUN,
    SLOW,
    WRONG,
    loop_of_inserts,
    with_pipeline,
)
from tests.support.suites import FOLDS, STOPS_FOLDING, VERIFIES, compiler

KINDS = {
    "result": (
        HOISTS,
        RIGHT,
        WRONG,
        "",
        "the wrong result after `affine-loop-invariant-code-motion`",
    ),
    "output": (HOISTS, RIGHT, OTHER_OUTPUT, "same", "the change of output from `lower-affine`"),
    "time": (loop_of_inserts(200), QUICK, SLOW, "time", "the slowdown from `affine-loop-unroll`"),
}


def start(fleet, project, kind, settings=""):
    source, good, *_ = KINDS[kind]
    runner = 'run = "tools/run.sh"' if kind == "result" else ""
    files = {
        "tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{source}",
        "tools/run.sh": RUN.read_text(),
    }
    files[".passblame.toml"] = f"{Project.CONFIG}\n{runner}\n{settings}"
    project.commit(files=files | with_pipeline(good))
    return fleet.github.create_repository(project.folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_comment_names_the_pass_and_a_bisection_the_commit(fleet, project, kind):
    _, good, bad, word, problem = KINDS[kind]
    repository = start(fleet, project, kind)
    project.git("checkout", "--quiet", "-b", "topic")
    commits = [project.commit(files=with_pipeline(each)) for each in (good, bad)]
    pull = repository.open_pull()

    headline = ask(pull, f"/passblame compare {word}").partition("\n")[0]
    assert headline.startswith("**Regressed:**") and f"`{problem.split('`')[1]}`" in headline
    pull.wait_for(f"**Cause:** `{commits[1][:10]}` introduces {problem}", seconds=180)


def test_a_comment_names_the_pass_of_a_red_test_and_a_bisection_the_commit(fleet, project):
    project.commit(files=compiler() | {"tests/a.mlir": FOLDS, "tests/b.mlir": VERIFIES})
    repository = fleet.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "topic")
    project.commit(files={"README": "text"})
    culprit = project.commit(files=compiler(STOPS_FOLDING))
    pull = repository.open_pull()

    report = ask(pull, "/passblame compare")
    assert report.startswith("**Regressed:** `tests/a.mlir` is red") and "b.mlir" not in report
    pull.wait_for(f"**Cause:** `{culprit[:10]}` introduces the red test from `cse`", seconds=180)


def test_a_title_that_says_nfc_expects_the_same_output(fleet, project):
    repository = start(fleet, project, "output")
    pull = repository.open_pull(project.commit(files=with_pipeline(OTHER_OUTPUT)))
    assert "but the output changes from `lower-affine`" in ask(pull, "/passblame compare")
    pull.title = "[NFC] Tidy the pipeline"
    assert "and was to stay the same" in ask(pull, "/passblame compare")
    assert "change of output" in ask(pull, "/passblame bisect output")


@pytest.mark.parametrize("kind", KINDS)
def test_a_sweep_opens_an_issue_and_closes_it(sweeping, project, kind):
    _, good, bad, word, problem = KINDS[kind]
    settings = EVERY_TWO_SECONDS + "expect-same = true" * (word == "same")
    repository = start(sweeping, project, kind, settings)
    swept(sweeping, repository)
    culprit = project.commit(files=with_pipeline(bad))
    swept(sweeping, repository, project.commit())

    [issue] = issues(repository)
    assert problem in issue.body and f"since `{culprit[:10]}`" in issue.body
    assert "<polyline" in repository_page(sweeping, repository)
    swept(sweeping, repository, project.commit(files=with_pipeline(good)))
    assert (issues(repository), issue.state) == ([issue], "closed")


def test_failures_and_changed_outputs_share_the_cap_on_new_issues(sweeping, project):
    def with_compiler(passes, release):
        files = with_pipeline(passes)
        choice = f'case "$*" in *duplicate-func*) exec mlir-opt-{release} "$@";; esac\nfor arg;'
        return files | {"opt.sh": files["opt.sh"].replace("for arg;", choice)}

    settings = f"{EVERY_TWO_SECONDS}expect-same = true\nmax-new-issues = 1"
    repository = start(sweeping, project, "output", settings)
    swept(sweeping, repository, project.commit(files={"tests/bug.mlir": BUG}))
    swept(sweeping, repository, project.commit(files=with_compiler(OTHER_OUTPUT, BUGGY)))

    wait_until(lambda: len(issues(repository)) == 2)
    assert len({re.search(r"/jobs/\w+", each.body).group() for each in issues(repository)}) == 2
