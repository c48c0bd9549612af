"""A bug that came, went and came back is blamed on the arrival that the new end has it from."""

from pathlib import Path

import pytest

from compiler.host.git import Repository
from compiler.host.reverts import reverts
from tests.helpers import Project, corpus_case, corpus_test, passblame, script
from tests.support.histories import State, make_history
from tests.support.submodules import add_llvm, bump, llvm_history

GOOD, BAD = 22, 19
CRASH = "dead-values-external-call"


def history(project, releases):
    """No commit's edit undoes another's, so only probes can show that a bug went."""
    build = Project.BUILD.replace("cat release", "tail -n 1 release | cut -d ' ' -f 1")
    project.write({"build.sh": build, "crash.mlir": corpus_test(CRASH)})
    lines = [f"{release} {number}\n" for number, release in enumerate(releases)]
    return [
        project.commit("".join(lines[: at + 1]), message=f"Step {at}") for at in range(len(lines))
    ]


def bisect(project, old, *flags):
    return passblame("bisect", "crash.mlir", "--repo", project.folder, "--old", old, *flags)


@pytest.mark.parametrize(
    ("old", "new", "flags"), [(GOOD, BAD, []), (BAD, GOOD, []), (GOOD, BAD, ["--parallel", "3"])]
)
def test_the_last_change_is_blamed(project, old, new, flags):
    commits = history(project, [old] * 3 + [new] * 7 + [old] * 3 + [new] * 3)
    found = bisect(project, commits[0], "--json", *flags).json

    assert (found["status"], found["culprit"], found["rate"] > 0.9) == ("found", commits[13], True)
    assert found["undone"] == [commits[3]]
    assert [each["revision"] for each in found["history"] if each["probability"] > 0.5] == [
        commits[13]
    ]


def test_a_spent_budget_does_not_leave_the_blame_on_the_first_arrival(project):
    commits = history(project, [GOOD] * 3 + [BAD] * 7 + [GOOD] * 3 + [BAD] * 4)
    found = bisect(project, commits[0], "--max-builds", "4", "--json").json
    assert commits[13] in found["candidates"] and commits[3] not in found["candidates"]


def test_a_revert_is_tested_on_a_clean_build_however_soon_the_reland_follows(tmp_path):
    """A used checkout of this compiler keeps the file that the revert deletes."""
    states = [State(crash="late" if at not in (0, 1, 9) else None) for at in range(17)]
    commits = make_history(tmp_path / "repo", states)
    run = passblame(
        "bisect", "model.mlir", "--repo", "repo", "--old", commits[0], "--check", "none"
    )

    assert run.first_line.startswith(f"Cause: {commits[10][:10]}")
    assert f"had come before, by {commits[2][:10]}" in " ".join(run.out.split())


def test_the_commit_after_a_revert_that_does_not_build_stands_in(project):
    releases = [GOOD] + [BAD] * 3 + ["broken", GOOD] + [BAD] * 11
    commits = history(project, releases[:4])
    for at, release in enumerate(releases[4:], 4):
        message = f"Take it out\n\nThis reverts commit {commits[1]}." if at == 4 else "Go on"
        commits.append(project.commit(f"{release} {at}", message=message))
    assert bisect(project, commits[0], "--json").json["culprit"] == commits[6]


def test_reverts_are_known_by_their_words_and_by_their_edits(project):
    def commit(message, **files):
        return project.commit(files=files, message=message)

    commit("Start", code="a\nold\nz\n", stamp="0")
    culprit = commit("Fold [more] (#12)", code="a\nnew\nz\n", stamp="1")
    commit("Edit the same files", code="b\nnew\nz\n", stamp="2")
    commit('Revert "Fold [more] often" (#123)')
    commit("Test #12")
    said = [
        commit('Revert "Fold [more]" (#14)'),
        commit("Unbreak the bots\n\nReverts llvm/llvm-project#12"),
        commit(f"Back out {culprit[:8]}"),
    ]
    silent = commit("Tidy up", code="b\nold\ny\n")
    project.git("switch", "--create", "side")
    commit(f"Unbreak\n\nThis reverts commit {culprit}.", other="work")
    project.git("switch", "main")
    project.git("merge", "--no-ff", "side", "--message", "Merge side")
    merge = project.git("rev-parse", "HEAD")

    found = reverts(Repository(project.folder), [culprit], culprit, commit("End"))
    assert found == [*said, merge, silent]


def test_every_later_tool_is_tested_also_for_a_flaky_bug(tmp_path):
    def tool(number, is_bad):
        # It crashes on every second run that it makes.
        second = f"echo >> {tmp_path}/{number}; [ $(($(wc -l < {tmp_path}/{number}) % 2)) = 0 ]"
        crash = f'{second} && exec mlir-opt-{BAD} "$@"\n' * is_bad
        return str(script(f"opt{number}", f'{crash}exec mlir-opt-{GOOD} "$@"'))

    tools = [tool(number, number not in (0, 5)) for number in range(7)]
    file, pipeline = corpus_case(CRASH)
    flags = [word for each in tools for word in ("--tool", each)]
    assert passblame("bisect", file, *flags, "--json", "--", pipeline).json["culprit"] == tools[6]


def test_a_reland_inside_a_submodule_is_blamed(project, tmp_path):
    states = [(GOOD if at in (0, 1, 9) else BAD, 1) for at in range(17)]
    llvm, commits = llvm_history(tmp_path / "llvm", states)
    old = add_llvm(project, llvm, commits[0])
    bump(project, commits[-1])
    args = ["tests/bug.mlir", "--repo", project.folder, "--old", old, "--descend", "--json"]
    assert passblame("bisect", *args).json["inside"]["culprit"] == commits[10]


def test_a_culprit_inside_a_merge_has_the_documented_confidence(project):
    """Each of the two searches would stop at 99.3%, which is 98.5% together."""
    [start] = history(project, [BAD])
    project.git("switch", "--create", "side")
    fix, *_ = (project.commit(GOOD) for _ in range(3))
    project.git("switch", "main")
    project.git("merge", "--no-ff", "side", "--message", "Merge side")
    project.commit()
    project.commit()
    found = bisect(project, start, "--json").json
    assert (found["culprit"], found["confidence"] >= 0.99) == (fix, True)


def test_a_search_without_a_culprit_lists_every_candidate_and_no_confidence(project):
    commits = history(project, [GOOD] * 5 + [BAD] * 4)
    run = bisect(project, commits[0], "--max-builds", "1", "--html", "page.html")
    listed = [line for line in run.out.splitlines() if line.startswith("- ")]

    assert run.first_line.startswith("No culprit") and "Confidence" not in run.out
    assert listed[:3] == [f'- {commits[at][:10]} "Step {at}": not tested' for at in (5, 6, 7)]
    assert listed[3].startswith(f'- {commits[8][:10]} "Step 8": has it')
    assert Path("page.html").read_text().count('<tr class="culprit">') == 4
