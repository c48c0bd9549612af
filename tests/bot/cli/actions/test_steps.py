"""Both actions, from their own files, on a project with real compilers."""

import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.bot.cli.actions.runner import Runner
from tests.helpers import ROOT, Project, corpus_test, doc_block, git
from tests.stand_in import GitHub
from tests.support.submodules import BUILD, add_llvm, llvm_history, use_lfs

ODD_NAME = "tests/a,b%0A.mlir"


def open_pull(project, number, release=None, files=None):
    """Returns the merge ref, as GitHub makes it, and the head."""
    project.git("checkout", "--detach", "main")
    head = project.commit(release, files)
    project.git("checkout", "--detach", "main")
    project.git("merge", "--no-ff", "--no-edit", head)
    project.git("update-ref", f"refs/pull/{number}/merge", "HEAD")
    return f"refs/pull/{number}/merge", head


def ended(job, sha):
    run = {"id": job.id, "event": "pull_request", "head_sha": sha, "head_branch": "fix"}
    run["conclusion"] = "failure" if job.status else "success"
    return {"workflow_run": run | {"head_repository": {"id": 2, "full_name": "guest/toy"}}}


@pytest.mark.parametrize("in_container", [False, True])
def test_from_a_push_to_a_comment_on_a_forks_pull_request(project, tmp_path, api, in_container):
    files = {ODD_NAME: corpus_test("dedupe-function-constant")}
    files["compiler/__init__.py"] = "raise SystemExit('the project was imported')"
    files["build.sh"] = Project.BUILD + 'echo "$CMAKE_CXX_COMPILER_LAUNCHER" > "$CCACHE_DIR/used"'
    base = project.commit(22, files)
    runner = Runner(tmp_path, project.folder, api.url, in_container=in_container)

    pushed = runner.run(".", "push")
    assert (pushed.status, pushed.commands, pushed.artifacts) == (0, [], {})
    assert pushed.summary.startswith(f"The build of `{base[:10]}` is ready")
    assert [file.read_text() for file in tmp_path.glob("cache-1/ccache/*/used")] == ["ccache\n"]

    ref, head = open_pull(project, 7, 19)
    worse = runner.run(".", "pull_request", ref)
    assert worse.status == 1
    assert set(re.findall(r"Building (\w+)", worse.log)) == {project.git("rev-parse", ref)[:10]}
    assert worse.summary.startswith("**Regressed:**")
    [(level, where, message)] = worse.commands
    assert (level, where) == ("error", {"title": "passblame", "file": ODD_NAME, "line": "1"})
    assert message.startswith("Regressed:") and " duplicate-function-elimination " in message
    assert set(worse.artifacts["passblame"]) == {"report.md", "report.html", "report.json"}
    assert [each[0] for each in runner.caches] == [ref, "refs/heads/main"]

    api.add_pull(7, "guest:fix", head, repository=2)
    assert runner.run("comment", "workflow_run", payload=ended(worse, head)).status == 0
    [comment] = api.comments
    link = "https://github.invalid/acme/toy/actions/runs/2"
    assert comment["on"] == 7
    assert f"({link}) on `{head[:10]}` failed.\n\n**Regressed:**" in comment["body"]
    assert "\n<details><summary>Evidence for" in comment["body"]

    # The next push does not build, and its compiler prints workflow commands.
    noise = "echo '::error::forged'; echo 'x ##[warning]forged'; exit 1"
    ref, head = open_pull(project, 7, files={"build.sh": noise})
    broken = runner.run(".", "pull_request", ref)
    assert broken.status == 2
    assert "::error::forged" in broken.log and "##[warning]forged" in broken.log
    message = "Inconclusive: the head does not build, so nothing is blamed."
    assert broken.commands == [("error", {"title": "passblame"}, message)]
    assert len(list(runner.caches[0][2].glob("builds/*"))) == 1  # the old head's is dropped

    api.pulls[0]["head"]["sha"] = head
    runner.run("comment", "workflow_run", payload=ended(broken, head))
    assert api.comments == [comment]
    assert f"`{head[:10]}` failed.\n\n**Inconclusive:**" in comment["body"]


def test_a_merge_group_is_compared_with_its_base_however_many_commits_it_has(project, tmp_path):
    base = project.commit(22, {"tests/dedupe.mlir": corpus_test("dedupe-function-constant")})
    project.git("checkout", "-b", queue := "gh-readonly-queue/main/pr-7-0")
    project.commit(19), project.commit(), project.commit()
    payload = {"merge_group": {"base_sha": base}}
    job = Runner(tmp_path, project.folder).run(".", "merge_group", f"refs/heads/{queue}", payload)

    assert (job.status, job.summary[:14]) == (1, "**Regressed:**")
    assert "report.html" in job.artifacts["passblame"]


def test_the_base_gets_one_commit_of_a_private_submodule_and_no_build_sees_the_token(
    project, tmp_path
):
    llvm, commits = llvm_history(tmp_path / "llvm", [(19, 1), *[(22, 1)] * 4, (19, 1)])
    with GitHub(tmp_path / "github") as github:
        url = github.create_repository(llvm.folder, private=True).clone_url
        add_llvm(project, llvm, commits[1], url)
        project.commit(files={"build.sh": f"grep -as ghp_ /proc/$PPID/environ && exit 1\n{BUILD}"})
        git(project.folder / "llvm", "checkout", "--quiet", commits[-1])
        runner = Runner(tmp_path, project.folder)
        runner.variables["GITHUB_SERVER_URL"] = github.origin
        ref = open_pull(project, 7)[0]
        job = runner.run(".", "pull_request", ref, token=github.credentials.token)

    assert (job.status, job.summary[:14]) == (1, "**Regressed:**")
    fetched = git(runner.workspace / "llvm", "rev-list", "--all").split()
    assert (commits[1] in fetched, commits[0] in fetched, commits[2] in fetched) == (
        True,
        False,
        False,
    )
    assert list(runner.temp.glob("passblame/cache/mirrors/*")) == []


def test_the_bases_files_in_lfs_are_fetched_while_there_is_a_token(project, tmp_path, monkeypatch):
    use_lfs(project, "release")
    project.commit(22, {"tests/dedupe.mlir": corpus_test("dedupe-function-constant")})
    runner, ref = Runner(tmp_path, project.folder), open_pull(project, 7, 19)[0]
    restore = runner._cache_restore

    def lose_access(given):
        shutil.rmtree(project.folder / ".git/lfs")
        restore(given)

    monkeypatch.setattr(runner, "_cache_restore", lose_access)
    assert runner.run(".", "pull_request", ref).summary.startswith("**Regressed:**")


def test_the_pinned_actions_run_on_node_24():
    oldest = {"checkout": 5, "cache/restore": 5, "cache/save": 5}
    oldest |= {"upload-artifact": 6, "download-artifact": 7}
    text = (ROOT / "action.yml").read_text() + (ROOT / "comment/action.yml").read_text()
    pinned = dict(re.findall(r"uses: actions/(\S+)@v(\d+)", text))
    assert [name for name, version in oldest.items() if int(pinned.pop(name)) < version] == []
    assert pinned == {}


def test_a_project_that_is_not_set_up_is_told_so(project, tmp_path):
    (project.folder / ".passblame.toml").unlink()
    project.commit(22)
    job = Runner(tmp_path, project.folder).run(".", "pull_request", open_pull(project, 1)[0])

    [(level, _, message)] = job.commands
    assert (job.status, level) == (2, "error")
    assert message.startswith("there is no .passblame.toml") and message in job.summary
    assert job.artifacts == {"passblame": {"report.md": job.summary.encode()}}


def test_a_python_that_will_not_do_is_named(tmp_path):
    job = Runner(tmp_path, installs=True).run(".", "pull_request", checkout="false", python="false")
    [(_, _, message)] = job.commands
    assert job.status == 2 and "needs Linux and Python 3.11" in message


def test_the_actions_install_their_own_copy(project, tmp_path, api):
    project.commit(19, {"tests/dedupe.mlir": corpus_test("dedupe-function-constant")})
    ref, head = open_pull(project, 7, 22)
    api.add_pull(7, "guest:fix", head, repository=2)
    runner = Runner(tmp_path, project.folder, api.url, installs=True)

    job = runner.run(".", "pull_request", ref)
    assert (job.status, [command[0] for command in job.commands]) == (0, ["notice"])
    runner.run("comment", "workflow_run", payload=ended(job, head))
    assert "passed.\n\n**Fixed:**" in api.comments[0]["body"]


@pytest.mark.parametrize(("action", "words"), [(".", "compare:"), ("comment", "workflow_run:")])
def test_actionlint_accepts_the_documented_workflow_and_its_action(action, words):
    subprocess.run(["git", "init", "--quiet"], check=True)
    Path(".github/workflows").mkdir(parents=True)
    Path("ours").mkdir()
    text = Path(shutil.copy(ROOT / action / "action.yml", "ours")).read_text()
    documented = doc_block("github-actions.md", words)
    local = re.sub(r"OWNER/\S+", "./ours", documented)
    # actionlint reads an action's steps only as those of a workflow.
    inputs = re.findall(r"(?m)^  ([\w-]+):\n    description", text)
    steps = "on:\n  workflow_call:\n    inputs:\n"
    steps += "".join(f"      {name}: {{type: string}}\n" for name in inputs)
    steps += "jobs:\n  job:\n    runs-on: ubuntu-24.04\n    steps:\n"
    steps += textwrap.indent(text.partition("  steps:\n")[2], "  ")
    for name, workflow in {"documented": documented, "local": local, "steps": steps}.items():
        Path(f".github/workflows/{name}.yml").write_text(workflow)

    done = subprocess.run([ROOT / ".tools/bin/actionlint"], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert "vars." not in text + documented
