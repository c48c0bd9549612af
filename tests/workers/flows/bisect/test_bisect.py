"""`passblame bisect`, on the example compiler, on Debian's releases and on small histories."""

import json
import signal
from pathlib import Path

import pytest

from tests.helpers import (
    CORPUS,
    Project,
    corpus_case,
    corpus_test,
    git,
    passblame,
    script,
    start_passblame,
    wait_until,
)

GOOD, BAD, REJECTS = 22, 19, 15  # releases, for a crash that only 19 has
CRASH = {"crash.mlir": corpus_test("dead-values-external-call")}
RELEASES = ["mlir-opt-16", "mlir-opt-19", "mlir-opt-22"]


def test_it_finds_the_commit_that_introduced_the_zero_dim(quantc):
    args = ["bisect", "test/regressions/language_model.mlir", "--repo", quantc]
    args += ["--old", "v0.1", "--new", "pr-base", "--verify-revert"]
    found = passblame(*args, "--json").json

    assert (found["direction"], found["culprit"]) == (
        "cause",
        git(quantc, "rev-parse", "zero-dim-introduced"),
    )
    assert found["pass"] == {"name": "split-groups", "position": 7}
    assert found["commit"]["relevant_files"][0] == "lib/SplitGroups.cpp"
    assert (found["confidence"] >= 0.99, found["revert"]) == (True, "undoes")
    assert passblame(*args).first_line == (
        f"Cause: {found['culprit'][:10]} (#5) introduces the zero-sized dimension from "
        "split-groups (pass 7)."
    )


def test_it_finds_the_commit_that_hid_the_duplicates(quantc):
    file = "test/regressions/shared_scale.mlir"
    run = passblame("bisect", file, "--repo", quantc, "--old", "pr-base", "--new", "main")

    sha = git(quantc, "rev-parse", "duplicates-hidden")
    assert run.first_line.startswith(f"Gone: {sha[:10]} (#14) removes the duplicate locations")
    assert "leave the bug in it" in run.out


def test_it_says_when_the_problem_only_changed_form(quantc):
    ends = ["--old", "pr-base", "--new", "pr/guard-zero-dim"]
    run = passblame("bisect", "test/regressions/language_model.mlir", "--repo", quantc, *ends)
    assert run.first_line.startswith("Changed form:")
    assert "still creates tensor<0x1024xf32>" in run.out


def release_cases():
    """Each corpus failure whose outcome changes once over Debian's releases."""
    for folder in sorted((CORPUS / "failures").iterdir()):
        runs = json.loads((folder / "case.json").read_text())["runs"]
        runs = [run for run in runs if run["tool"] in RELEASES]
        stories = [
            (run["outcome"], run["pass"], run["outcome"] == "rejected" and run["message"])
            for run in runs
        ]
        changes = [index for index in range(1, len(runs)) if stories[index] != stories[index - 1]]
        if len(changes) == 1 and folder.name != "reconcile-cast-cycle":  # one slow hang is enough
            tools = [run["tool"] for run in runs]
            direction = "cause" if stories[0][0] == "ok" else "fix"
            yield pytest.param(folder.name, tools, tools[changes[0]], direction, id=folder.name)


def over_releases(name, tools, *flags):
    file, pipeline = corpus_case(name)
    flags = [*flags, *(word for tool in tools for word in ("--tool", tool))]
    timeout = "0.7" if "hang" in name else "60"
    return passblame("bisect", file, *flags, "--timeout", timeout, "--", pipeline)


@pytest.mark.parametrize(("name", "tools", "culprit", "direction"), list(release_cases()))
def test_it_names_the_release(name, tools, culprit, direction):
    found = over_releases(name, tools, "--json").json
    assert (found["culprit"], found["direction"]) == (culprit, direction)


def test_a_release_that_rejects_the_input_says_nothing():
    run = over_releases("vector-to-scf-tensor-not-loaded", RELEASES, "--json")
    assert (run.status, run.json["culprit"], run.json["candidates"]) == (0, None, RELEASES[1:])


@pytest.mark.parametrize(
    ("name", "answer"),
    [("unroll-zero-step", "Fails on both"), ("dead-values-error-exit-zero", "Fails on neither")],
)
def test_it_does_not_search_between_equal_ends(name, answer):
    run = over_releases(name, RELEASES[1:])
    assert (run.status, run.first_line.startswith(answer)) == (1, True)


def test_a_release_without_the_pass_is_no_end():
    assert (
        over_releases("dedupe-function-constant", RELEASES, "--json").json["culprit"] == RELEASES[2]
    )


def history(project, releases, distinct=True):
    """One commit for each release. Unless `distinct`, equal releases give equal binaries."""
    stamp = '\necho "# $PASSBLAME_SHA" >> build/opt' if distinct else ""
    log = f"echo $PASSBLAME_SHA >> {project.folder.parent}/builds\n"
    project.write({"build.sh": log + Project.BUILD + stamp} | CRASH)
    return [project.commit(release) for release in releases]


def builds():
    return Path("builds").read_text().split() if Path("builds").exists() else []


def bisect(project, *flags):
    return passblame("bisect", "crash.mlir", "--repo", project.folder, *flags)


@pytest.mark.parametrize(("old", "new", "direction"), [(GOOD, BAD, "cause"), (BAD, GOOD, "fix")])
def test_it_builds_what_git_bisect_does_and_two_later_commits(project, old, new, direction):
    commits = history(project, [old] * 11 + [new] * 6)
    found = bisect(project, "--old", commits[0], "--json").json

    assert (found["direction"], found["culprit"]) == (direction, commits[11])
    assert found["probes"] == len(set(builds())) == 2 + 4 + 2
    assert set(builds()[6:8]) < set(commits[12:])
    assert sorted(builds()[8:]) == sorted(commits[10:12])  # again, from empty folders


def test_several_workers_probe_at_once(project):
    commits = history(project, [GOOD] * 9 + [BAD] * 8)
    found = bisect(project, "--old", commits[0], "--parallel", "3", "--json").json
    assert found["culprit"] == commits[9]
    assert set(builds()[2:5]) == {commits[4], commits[8], commits[12]}


@pytest.mark.parametrize(("old", "new"), [(GOOD, BAD), (BAD, GOOD)])
def test_it_steps_back_to_find_an_old_end(project, old, new):
    commits = history(project, [old] * 6 + [new] * 2)
    assert bisect(project, "--json").json["culprit"] == commits[6]
    assert commits[0] not in builds()


def test_commits_that_say_nothing_leave_a_range(project):
    commits = history(project, [GOOD, GOOD, "broken", REJECTS, BAD, BAD])
    found = bisect(project, "--old", commits[0], "--json").json

    assert (found["culprit"], found["candidates"]) == (None, commits[2:5])
    report = bisect(project, "--old", commits[0]).out
    assert "does not build" in report and "cannot run it" in report


def test_an_end_that_does_not_build_is_no_answer(project):
    run = bisect(project, "--old", history(project, ["broken", BAD])[0])
    assert (run.status, "this does not compile" in run.out) == (2, True)


def test_swapped_ends_are_named(project):
    old, new = history(project, [GOOD, BAD])
    run = bisect(project, "--old", new, "--new", old)
    assert (run.status, "swapped" in run.err) == (2, True)


def test_equal_binaries_that_behave_alike_are_named(project):
    commits = history(project, [GOOD] * 5 + [BAD] * 4, distinct=False)
    found = bisect(project, "--old", commits[0], "--json").json

    assert found["culprit"] == commits[5]
    assert all(probe["same_binary_as"] for probe in found["history"][2:])


def test_it_goes_into_a_merged_branch(project):
    [start] = history(project, [GOOD])
    project.git("switch", "--create", "side")
    side = [project.commit(release) for release in (GOOD, BAD, BAD)]
    project.git("switch", "main")
    project.commit(files={"other": "work"})
    project.git("merge", "side", "--message", "Merge pull request #12 from side")
    merge = project.git("rev-parse", "HEAD")
    project.commit()
    found = bisect(project, "--old", start, "--json").json

    assert found["culprit"] == side[1]
    assert (found["commit"]["merged_by"], found["commit"]["pull_request"]) == (merge, 12)


def test_a_merge_that_is_itself_at_fault_is_blamed(project):
    [start] = history(project, [GOOD])
    project.git("switch", "--create", "side")
    project.commit(files={"side": "work"})
    project.git("switch", "main")
    project.commit()
    project.git("merge", "--no-commit", "side")
    merge = project.commit(BAD)
    assert bisect(project, "--old", start, "--json").json["culprit"] == merge


def test_a_flaky_crash_is_followed(tmp_path):
    def tool(number, is_bad):
        # Crashes on every third run that it makes.
        third = f"echo >> {tmp_path}/{number}; [ $(($(wc -l < {tmp_path}/{number}) % 3)) = 0 ]"
        return script(
            f"opt{number}",
            f'{third} && {str(is_bad).lower()} && exec mlir-opt-19 "$@"\nexec mlir-opt-22 "$@"',
        )

    tools = [str(tool(number, number >= 2)) for number in range(6)]
    found = over_releases("dead-values-external-call", tools, "--json").json

    assert (found["culprit"], found["confidence"] >= 0.99) == (tools[2], True)
    assert 0.15 < found["rate"] < 0.6


def test_fetched_binaries_need_no_build_and_only_the_new_ends_script_runs(project, tmp_path):
    config = Project.CONFIG.replace("[reproducers]", 'fetch = "sh fetch.sh"\n[reproducers]')
    project.write({".passblame.toml": config, "fetch.sh": f"touch {tmp_path}/old-script-ran"})
    commits = history(project, [GOOD] * 3 + [BAD] * 3)
    fetch = f"mkdir build && cp {tmp_path}/ci-$PASSBLAME_SHA build/opt"
    commits.append(project.commit(files={"fetch.sh": fetch}))
    for index, sha in enumerate(commits[1:], 1):
        script(f"ci-{sha}", f'exec mlir-opt-{GOOD if index < 3 else BAD} "$@" # {sha}')

    assert bisect(project, "--old", commits[0], "--json").json["culprit"] == commits[3]
    assert builds() == [commits[0]]
    assert not Path("old-script-ran").exists()


def test_a_budget_of_builds_gives_a_range(project):
    commits = history(project, [GOOD] * 6 + [BAD] * 11)
    run = bisect(project, "--old", commits[0], "--max-builds", "2")
    assert run.first_line.startswith("No culprit: the budget of builds is spent")
    assert len(set(builds())) == 4


def test_it_goes_on_after_an_interrupt(project, tmp_path):
    commits = history(project, [GOOD] * 3 + ["broken"] + [GOOD] + [BAD] * 2)
    config = Project.CONFIG.replace("sh build.sh", f"sh build.sh && sh {tmp_path}/pause")
    commits.append(project.commit(files={".passblame.toml": config}))
    script("pause", f"cd {tmp_path}; [ -e go -o $(wc -l < builds) -lt 5 ] || sleep 600")
    command = ["bisect", "crash.mlir", "--repo", project.folder, "--old", commits[0], "--json"]
    process = start_passblame(*command)
    wait_until(lambda: len(builds()) == 5)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    Path("go").touch()

    run = passblame(*command)
    assert (run.json["culprit"], "Going on" in run.err) == (commits[5], True)
    # It was tried warm and from empty. Only the journal remembers a failed build.
    assert builds().count(commits[3]) == 2
