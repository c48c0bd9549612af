"""Histories, builds and compilers that invite the blame of the wrong commit."""

from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest

from bot.report.render import render
from bot.report.styles import Markdown
from compiler.build.revision import Build
from compiler.commands.options import TraceOptions
from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from tests.compiler.regressions.test_verdict import run
from tests.helpers import corpus_case, passblame, script
from tests.support.histories import CONFIG, REPRODUCER, State, builds, make_history
from workers.flows.bisect import flow
from workers.flows.bisect.model import BisectSpec, Tools
from workers.inline import drive
from workers.steps import BuildStep, Traced

GOOD, BAD = State(), State(zero_dim=True)


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def bisect(repo, old, *flags):
    return passblame("bisect", "model.mlir", "--repo", repo, "--old", old, "--jobs", 1, *flags)


def compare(repo, base, head):
    sides = ["--base", base, "--head", head, "--jobs", 1]
    return passblame("compare", "--repo", repo, *sides, "--json").json


def sweep(repo, commit, *flags):
    return passblame("sweep", "--repo", repo, "--rev", commit, "--jobs", 1, "--json", *flags).json


def test_a_file_of_a_later_commit_does_not_move_the_blame(repo):
    # The old end differs in two files, so the first probe is built in a copy of the new end's tree.
    commits = make_history(repo, [State(duplicates=2)] + [GOOD] * 7 + [BAD] * 4)
    found = bisect(repo, commits[0], "--json").json

    assert (found["culprit"], found["had_stale_builds"]) == (commits[8], True)
    # The first commit to be probed was built beside the new end's files. That build is gone.
    assert compare(repo, commits[1], builds(repo)[2])["results"][0]["verdict"] == "clean"


def test_a_fix_that_deletes_a_file_is_not_taken_for_no_change(repo):
    commits = make_history(repo, [BAD] * 2 + [GOOD] * 2)
    found = bisect(repo, commits[0], "--json").json
    assert (found["direction"], found["culprit"]) == ("fix", commits[2])


def test_a_new_bug_whose_file_stays_in_the_old_end_is_followed_before_a_fixed_one(repo):
    # The old end is built in a copy of the new end's tree, and so seems to have both bugs.
    crashing = State(crash="late")
    states = [State(duplicates=1, zero_dim=True)] * 2 + [GOOD] * 2 + [crashing] * 2
    commits = make_history(repo, states)
    found = bisect(repo, commits[0], "--json").json
    assert (found["direction"], found["culprit"]) == ("cause", commits[4])


def test_a_stale_old_end_does_not_end_the_search_for_one(repo):
    commits = make_history(repo, [GOOD] * 5 + [BAD] * 3)
    found = passblame("bisect", "model.mlir", "--repo", repo, "--new", "main", "--json").json
    assert found["culprit"] == commits[5]


def test_a_warm_build_that_fails_is_tried_from_empty(repo):
    commits = make_history(repo, [GOOD, State(is_broken=True), GOOD])
    assert compare(repo, commits[0], commits[1])["head"]["build"]["error"]
    assert compare(repo, commits[0], commits[2])["results"][0]["verdict"] == "clean"


def test_confirming_costs_two_builds_once_even_if_no_two_builds_are_alike(repo):
    commits = make_history(repo, [GOOD] * 5 + [State(duplicates=1)] * 4)
    config = Path("stamped.toml")
    stamp = "echo '#' $(wc -l < {folder}/builds) >> out/opt && ! grep"
    config.write_text(CONFIG.replace("! grep", stamp).format(folder=repo))
    found = bisect(repo, commits[0], "--config", config, "--json").json

    assert (found["culprit"], found["had_stale_builds"]) == (commits[5], False)
    assert len(builds(repo)) == found["probes"] + 2
    assert bisect(repo, commits[0], "--config", config, "--json").json["culprit"] == commits[5]
    assert len(builds(repo)) == found["probes"] + 2


@pytest.mark.parametrize(
    ("bug", "name"),
    [({"zero_dim": True}, "canonicalize"), ({"crash": "late"}, "remove-dead-values")],
)
def test_a_later_rename_of_the_pass_is_not_blamed(repo, bug, name):
    commits = make_history(repo, [GOOD, State(**bug), State(**bug, is_renamed=True)])
    found = bisect(repo, commits[0], "--json").json

    assert (found["culprit"], found["change"]["verdict"]) == (commits[1], "regressed")
    assert found["pass"]["name"] == name
    assert bisect(repo, commits[1], "--json").json["status"] == "both"


@pytest.mark.parametrize("bug", [{"zero_dim": True}, {"crash": "late"}])
def test_a_sweep_keeps_a_bug_open_over_a_rename(repo, bug):
    states = [State(**bug), State(**bug, is_renamed=True), State(is_renamed=True)]
    commits = make_history(repo, [GOOD, *states, states[1]])
    _, [new], renamed, [gone], [back] = (sweep(repo, commit)["events"] for commit in commits)

    assert renamed == []
    assert [(each["kind"], each["id"], each["bisect"]["culprit"]) for each in (gone, back)] == [
        ("gone", new["id"], commits[3]),
        ("returned", new["id"], commits[4]),
    ]


def test_a_fix_is_not_blamed_for_what_it_uncovers_in_a_pass_renamed_since(repo):
    crashing, renamed = State(zero_dim=True, crash="early"), State(zero_dim=True, is_renamed=True)
    commits = make_history(repo, [crashing, BAD, renamed])
    found = bisect(repo, commits[0], "--json").json
    assert (found["direction"], found["problem"]["kind"]) == ("fix", "crash")


def test_launchers_with_the_same_bytes_can_be_different_compilers():
    tools = []
    for number, release in enumerate([22, 22, 19, 19]):
        Path(f"venv{number}").mkdir()
        Path(f"venv{number}/release").write_text(str(release))
        tools += [
            "--tool",
            script(f"venv{number}/opt", 'exec mlir-opt-$(cat ${0%/*}/release) "$@"'),
        ]
    file, pipeline = corpus_case("dead-values-external-call")
    found = passblame("bisect", file, *tools, "--json", "--", pipeline).json

    assert found["culprit"] == str(tools[5])
    assert not any(probe["same_binary_as"] for probe in found["history"])


def test_nothing_is_blamed_across_which_the_comparison_sees_no_change():
    """The search sees only the new tool crash. In the closing comparison, both do."""
    [reproducer] = parse_reproducers("a.mlir", REPRODUCER.encode(), None, Config())
    spec = BisectSpec(line=Tools(["old", "new"]), reproducers=[reproducer], options=TraceOptions())

    def perform(step, _):
        if isinstance(step, BuildStep):
            return Build(digest=step.source.command)
        is_closing = step.attempt and step.options.evidence
        return Traced(run("c") if step.source.command == "new" or is_closing else run())

    report = drive(partial(flow.bisect, spec), 1, Mock(), machine=Mock(perform=perform))
    assert (report.exit_status, report.culprit, report.candidates) == (2, None, [])
    assert render("bisect", Markdown(), report=report).startswith("**Inconclusive:** the search")


@pytest.mark.parametrize(
    ("old", "new", "direction", "words"),
    [(1, 5, "cause", "Cause: {} raises"), (5, 1, "fix", "Gone: {} lowers")],
)
def test_a_count_is_bisected(repo, old, new, direction, words):
    commits = make_history(repo, [State(duplicates=old)] * 2 + [State(duplicates=new)] * 2)
    found = bisect(repo, commits[0], "--json").json

    assert (found["direction"], found["culprit"]) == (direction, commits[2])
    assert bisect(repo, commits[0]).first_line == (
        f"{words.format(commits[2][:10])} the count of duplicate-location from {old} to {new} "
        "after affine-loop-unroll (pass 2)."
    )


def test_a_sweep_raises_a_count_that_rose_until_it_is_back(repo):
    commits = make_history(repo, [State(duplicates=count) for count in (1, 1, 5, 5, 3, 1)])
    sweeps = (sweep(repo, commits[at], "--check=duplicate-location") for at in (0, 2, 3, 4, 5))
    _, [new], kept, lower, [gone] = (each["events"] for each in sweeps)

    assert (new["kind"], new["problem"]["is_rise"]) == ("new", True)
    assert (new["bisect"]["culprit"], kept, lower) == (commits[2], [], [])
    assert (gone["kind"], gone["id"], gone["bisect"]["culprit"]) == ("gone", new["id"], commits[5])
