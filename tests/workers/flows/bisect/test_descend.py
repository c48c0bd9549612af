"""`bisect --descend`: through the commits of a submodule that the culprit moved."""

import shutil

import pytest

from tests.helpers import Project, passblame
from tests.support.submodules import BAD, BUILD, GOOD, add_llvm, bump, llvm_history, use_lfs


def bisect(project, old, *flags):
    return passblame("bisect", "tests/bug.mlir", "--repo", project.folder, "--old", old, *flags)


def bumped(project, tmp_path, states, files=None):
    llvm, commits = llvm_history(tmp_path / "llvm", states)
    return commits, add_llvm(project, llvm, commits[0]), bump(project, commits[-1], files)


def test_a_bump_of_fifty_commits_is_traced_to_the_inner_one(project, tmp_path):
    use_lfs(project, "*.mlir")
    commits, old, new = bumped(project, tmp_path, [(GOOD, 1)] * 31 + [(BAD, 1)] * 20)
    project.commit()
    assert project.git("show", "HEAD:tests/bug.mlir").startswith("version https://git-lfs")

    run = bisect(project, old, "--descend", "--json")
    inside = run.json["inside"]
    assert (run.status, run.json["culprit"], inside["path"]) == (0, new, "llvm")
    assert (inside["culprit"], inside["candidates"]) == (commits[31], [commits[31]])
    assert (inside["commit"]["subject"], inside["held_at"]) == ("Change 31 (#931)", [new, new])
    assert inside["commit"]["pull_request"] is None
    assert inside["probes"] <= 2 + 6 + 2
    assert project.git("status", "--porcelain") == ""


def test_it_is_offered_and_a_setting_makes_it_automatic(project, tmp_path):
    commits, old, new = bumped(project, tmp_path, [(GOOD, 1), (BAD, 1), (BAD, 1)])
    assert "It moves llvm. --descend goes on" in " ".join(bisect(project, old).out.split())

    project.commit(files={".passblame.toml": f"{Project.CONFIG}\n[bisect]\ndescend = true"})
    shutil.rmtree(project.folder / "llvm")  # so its commits must be fetched
    said = bisect(project, old, "--markdown").out
    assert f"Inside `llvm`, it is `{commits[1][:10]}`, `Change 1 (#901)`." in said
    assert f"with the project held at `{new[:10]}`" in said


@pytest.mark.parametrize(("first_bad", "side"), [(2, 0), (5, 1)])
def test_the_project_is_held_at_the_side_that_builds(project, tmp_path, first_bad, side):
    states = [(BAD if n >= first_bad else GOOD, 1 if n < 4 else 2) for n in range(7)]
    commits, *ends = bumped(project, tmp_path, states, {"takes": "2\n"})

    inside = bisect(project, ends[0], "--descend", "--json").json["inside"]
    assert (inside["culprit"], inside["held_at"]) == (commits[first_bad], [ends[side]] * 2)


def test_commits_that_neither_side_builds_leave_a_range(project, tmp_path):
    states = [(GOOD, 1), (GOOD, 1), (GOOD, 2), (BAD, 2), (BAD, 3), (BAD, 3)]
    commits, old, _ = bumped(project, tmp_path, states, {"takes": "3\n"})

    inside = bisect(project, old, "--descend", "--json").json["inside"]
    assert (inside["culprit"], inside["candidates"]) == (None, commits[2:5])
    said = bisect(project, old, "--descend", "--markdown").out
    assert f"within 3 commits, from `{commits[2][:10]}` to `{commits[4][:10]}`." in said


def test_the_projects_own_bug_is_not_laid_on_a_change_of_api(project, tmp_path):
    states = [(GOOD, 1), (GOOD, 2), (GOOD, 2)]
    commits, old, new = bumped(project, tmp_path, states, {"takes": "2\n", "release": str(BAD)})

    said = bisect(project, old, "--descend", "--markdown").out
    assert f"Inside `llvm`, the change comes at `{commits[1][:10]}`." in said
    assert f"the other changes of `{new[:10]}` may be what did it" in said


def test_a_bug_that_came_beside_the_bump_blames_no_inner_commit(project, tmp_path):
    _, old, new = bumped(project, tmp_path, [(GOOD, 1)] * 3, {"release": str(BAD)})

    found = bisect(project, old, "--descend", "--json").json
    assert (found["culprit"], found["inside"]["status"]) == (new, "outside")
    assert (found["inside"]["culprit"], found["inside"]["candidates"]) == (None, [])
    assert "no commit is blamed" in bisect(project, old, "--descend", "--markdown").out


def test_neither_ci_binaries_nor_the_builds_own_update_undo_the_search(project, tmp_path):
    llvm, commits = llvm_history(tmp_path / "llvm", [(GOOD, 1)] * 2 + [(BAD, 1)] * 2)
    add_llvm(project, llvm, commits[0])
    fetch = 'fetch = "git checkout -q $PASSBLAME_SHA && sh build.sh"\n[reproducers]'
    old = project.commit(
        files={
            "build.sh": f"git submodule update --init --force || exit\n{BUILD}",
            ".passblame.toml": Project.CONFIG.replace("[reproducers]", fetch),
        }
    )
    bump(project, commits[-1])
    assert bisect(project, old, "--descend", "--json").json["inside"]["culprit"] == commits[2]


def test_a_shallow_submodule_gets_the_command_that_deepens_it(project, tmp_path):
    commits, old, _ = bumped(project, tmp_path, [(GOOD, 1), (GOOD, 1), (BAD, 1)])
    (project.folder / "llvm/.git/shallow").write_text(f"{commits[-1]}\n")

    run = bisect(project, old, "--descend", "--markdown")
    assert run.status == 0
    assert f"git -C {project.folder}/llvm fetch --unshallow" in run.out


def test_prebuilt_compilers_have_no_submodules(tmp_path):
    (tmp_path / "a.mlir").write_text("module {}")
    tools = ["--tool", "mlir-opt-19", "--tool", "mlir-opt-22"]
    run = passblame("bisect", "a.mlir", *tools, "--descend", "--", "--cse")
    assert (run.status, "--descend needs commits" in run.err) == (2, True)


def test_a_sweep_descends_too(project, tmp_path):
    llvm, commits = llvm_history(tmp_path / "llvm", [(GOOD, 1), (BAD, 1), (BAD, 1)])
    project.write({".passblame.toml": f"{Project.CONFIG}\n[bisect]\ndescend = true"})
    add_llvm(project, llvm, commits[0])
    passblame("sweep", "--repo", project.folder)
    bump(project, commits[-1])
    said = passblame("sweep", "--repo", project.folder, "--markdown").out
    assert f"through `{commits[1][:10]}` in `llvm`" in said
