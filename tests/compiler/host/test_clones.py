"""Repositories as people have them: with Git LFS, partial, or shallow."""

import shutil

import pytest

from compiler.host.git import Repository, mirror_with
from compiler.support.errors import PassblameError
from tests.helpers import git, passblame
from tests.support.submodules import BAD, BUG, GOOD, use_lfs


@pytest.fixture
def clone(project, tmp_path, monkeypatch):
    def make(*flags):
        project.git("config", "uploadpack.allowFilter", "true")
        monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
        git(tmp_path, "clone", "--quiet", *flags, project.folder.as_uri(), "clone")
        monkeypatch.delenv("GIT_LFS_SKIP_SMUDGE")
        return tmp_path / "clone"

    return make


def compare(folder, base, *more):
    return passblame("compare", "--repo", folder, "--base", base, "--head", "HEAD", *more)


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
def test_a_partial_clone_with_reproducers_and_sources_in_lfs(project, clone, left_out):
    use_lfs(project, "*.mlir", "release")
    base = project.commit(GOOD, {"tests/a, [b].mlir": BUG})
    project.commit(BAD)
    folder = clone(f"--filter={left_out}", "--no-checkout")

    [result] = compare(folder, base, "--json").json["results"]
    assert (result["reproducer"], result["verdict"]) == ("tests/a, [b].mlir", "regressed")
    assert result["head"]["outcome"]["pass"]["name"] == "duplicate-function-elimination"


def test_a_kept_checkout_follows_the_files_in_lfs(project):
    use_lfs(project, "release")
    commits = [project.commit(each, {"tests/bug.mlir": BUG}) for each in [GOOD] * 3 + [BAD] * 4]
    flags = ["--repo", project.folder, "--old", commits[0], "--json"]
    found = passblame("bisect", "tests/bug.mlir", *flags).json
    assert (found["culprit"], found["had_stale_builds"]) == (commits[3], False)


def test_a_file_that_lfs_has_lost_is_named_unless_it_is_excluded(project, clone):
    use_lfs(project, "*.bin")
    lost = project.commit(GOOD, {"models/big.bin": "weights"})
    excluded = project.commit(files={".lfsconfig": "[lfs]\nfetchexclude = docs, models/"})
    shutil.rmtree(project.folder / ".git/lfs")
    (project.folder / "models/big.bin").unlink()
    repository = Repository(clone())

    with pytest.raises(PassblameError, match=f"cannot get 'models/big.bin' of {lost[:10]} from"):
        repository.trees(lost, None)
    assert repository.trees(excluded, None)[0].large_files == ()
    assert [entry.size for entry in repository.entries(lost, "models")] == [len("weights")]


def test_a_pointer_on_disk_is_not_taken_for_the_reproducer(project, clone):
    use_lfs(project, "*.mlir")
    base = project.commit(GOOD, {"tests/bug.mlir": BUG})
    assert "Clean: " in compare(clone(), base, "clone/tests/bug.mlir").first_line
    run = passblame("trace", "clone/tests/bug.mlir", "--tool", "mlir-opt-22")
    assert (run.status, "Run `git lfs pull`" in run.err) == (2, True)


def test_a_shallow_clone_gets_the_command_that_deepens_it(project, clone):
    commits = [project.commit(each, {"tests/bug.mlir": BUG}) for each in (GOOD, BAD, BAD)]
    folder = clone("--depth=2")

    def bisect(*flags):
        return passblame("bisect", "tests/bug.mlir", "--repo", folder, "--markdown", *flags)

    assert "`git fetch --unshallow` gets the older commits" in bisect().out
    unknown = bisect("--old", commits[0])
    git(folder, "fetch", "--quiet", "--depth=1", "origin", commits[0])
    for run in (unknown, bisect("--old", commits[0])):
        assert (run.status, f"git -C {folder} fetch --unshallow" in run.err) == (2, True)
    git(folder, "fetch", "--quiet", "--unshallow")
    assert commits[1][:10] in bisect("--old", commits[0]).first_line


def test_a_mirror_forgets_deleted_branches(project):
    url = project.folder.as_uri()
    first = project.commit(GOOD)
    for name in ("gone", "release"):
        project.git("branch", name)
    mirror = mirror_with(url, first)
    project.git("branch", "--delete", "gone", "release")
    project.git("branch", "release/1")

    mirror.fetch(url, "+refs/heads/release/1:refs/heads/release/1")
    mirror_with(url, project.commit(BAD))
    assert mirror.text("branch", "--format=%(refname:short)").split() == ["main", "release/1"]
