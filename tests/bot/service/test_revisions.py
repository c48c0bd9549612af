"""Which commits are compared, and how they get to the workers."""

from tests.bot.service.conversation import (
    BUG,
    BUGGY,
    FIXED,
    Gate,
    ask,
    config,
    open_fix,
    report_for,
    text_of,
)
from tests.helpers import Project, wait_until

ON_PUSH = "[bot]\ncompare-on-push = true"


def advance_main(project, repository, release=None):
    project.git("checkout", "--quiet", "main")
    sha = repository.push(project.commit(release, {"NEWS": "Something else"}))
    project.git("checkout", "--quiet", "fix")
    return sha


def test_the_base_is_the_merge_base(fleet, project):
    pull = open_fix(fleet, project)
    merge_base = pull.repository.branches["main"]
    tip = advance_main(project, pull.repository, FIXED)

    report = ask(pull, "/passblame compare")

    assert report.startswith("**Fixed:**")
    assert merge_base[:10] in report and tip[:10] not in report


def test_a_second_push_runs_only_the_head(fleet, project):
    def runs_for(pull):
        before = fleet.metrics().get('steps_total{queue="run"}', 0)
        assert ask(pull, "/passblame compare").startswith("**Fixed:**")
        return fleet.metrics()['steps_total{queue="run"}'] - before

    pull = open_fix(fleet, project)
    runs_for(pull)
    pull.push(project.commit(files={"NEWS": "Something else"}))

    second_push, repeat = runs_for(pull), runs_for(pull)

    assert repeat - second_push >= 3  # a trace, and two reruns


def test_when_the_base_moves_the_report_says_which_verdicts_changed(fleet, project):
    pull = open_fix(fleet, project)
    assert "has moved" not in ask(pull, "/passblame compare")

    advance_main(project, pull.repository, FIXED)
    project.git("merge", "--quiet", "--no-edit", "main")
    pull.push()
    report = ask(pull, "/passblame compare")

    assert "`tests/bug.mlir` was fixed, and is now clean" in report
    assert "no longer reproduces on the base" in report


def test_a_pull_request_cannot_change_the_configuration(fleet, project):
    own = '[build]\ncommand = "exit 1"\ntool = "none"\n'
    pull = open_fix(fleet, project, head={".passblame.toml": own + ON_PUSH})
    fleet.settle()
    assert pull.replies == []

    assert ask(pull, "/passblame compare").startswith("**Fixed:**")


def test_compare_on_push_keeps_one_comment_and_cancels_the_old_job(fleet, project):
    gate = Gate(fleet, "push")
    pull = open_fix(fleet, project, config(ON_PUSH, mounts=[gate.folder]))
    reply = pull.wait_for("**Fixed:**")

    overtaken = pull.push(project.commit(files=gate.build))
    gate.wait_for_build()
    pull.push(project.commit(BUGGY, {"build.sh": Project.BUILD}))
    wait_until(lambda: not gate.holders(), 10)
    fleet.settle()

    assert pull.replies == [reply]
    assert text_of(reply).startswith("**Identical binaries:**") and pull.head[:10] in reply.body
    conclusions = {run["head_sha"]: run["conclusion"] for run in pull.repository.check_runs}
    assert (conclusions[overtaken], conclusions[pull.head]) == ("cancelled", "success")


def test_a_push_to_a_fork_only_gets_the_command_to_paste(fleet, project):
    pull = open_fix(fleet, project, config(ON_PUSH), fork=True)
    pull.wait_for(f"/passblame compare {pull.head}")

    pull.push(project.commit(BUGGY))
    fleet.settle()

    [reply] = pull.replies
    assert f"/passblame compare {pull.head}" in reply.body


def test_two_jobs_share_a_build_and_a_build_holds_up_no_short_job(fleet, project):
    fleet.settle()
    gate = Gate(fleet, "shared")
    pull = open_fix(fleet, project, gate.config)
    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    slow = [pull.repository.open_pull(project.commit(files=gate.build)) for _ in range(2)]
    builds = fleet.metrics()['steps_total{queue="build"}']

    commands = [each.say("/passblame compare") for each in (slow[0], *slow)]
    wait_until(lambda: len(gate.holders()) == 2)
    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    gate.open()

    assert all(report_for(each).startswith("**Fixed:**") for each in commands)
    assert fleet.metrics()['steps_total{queue="build"}'] - builds == 2


def add_submodule(fleet, project, folder, name):
    inner = Project(folder)
    inner.commit(BUGGY)
    fleet.github.create_repository(inner.folder, name=f"example/{name}", private=True)
    modules = f'[submodule "llvm"]\npath = llvm\nurl = ../{name}.git\n'
    project.git("clone", "--quiet", inner.folder, "llvm")
    build = Project.BUILD.replace("cat release", "cat llvm/release")
    return {".gitmodules": modules, "build.sh": build, "tests/bug.mlir": BUG}


def test_a_private_repository_with_a_private_submodule(fleet, project, tmp_path):
    project.commit(files=add_submodule(fleet, project, tmp_path / "inner", "llvm"))
    repository = fleet.github.create_repository(project.folder, private=True)
    inner = fleet.github.repositories["example/llvm"]
    (inner.source / "release").write_text(str(FIXED))
    project.git("-C", inner.source, "commit", "--quiet", "--all", "--message", "Fix")
    inner.push()
    project.git("-C", "llvm", "pull", "--quiet")
    pull = repository.open_pull(project.commit(message="Update the submodule"))

    assert ask(pull, "/passblame compare").startswith("**Fixed:**")


def test_a_pull_request_cannot_use_the_bots_access_to_another_repository(fleet, project, tmp_path):
    pull = open_fix(fleet, project)
    pull.push(project.commit(files=add_submodule(fleet, project, tmp_path / "inner", "secret")))

    assert "a URL that the default branch does not have" in ask(pull, "/passblame compare")


def test_a_token_on_github_enterprise_with_one_worker(new_fleet, project):
    fleet = new_fleet(as_app=False, prefix="/api/v3", PASSBLAME_CATCH_UP_SECONDS=1).start("")
    pull = open_fix(fleet, project, fork=True, private=True)
    # The bot's own account may write, and its answer holds a command.
    pull.repository.roles["passblame-account"] = "write"

    assert pull.head in ask(pull, "/passblame compare")
    assert ask(pull, f"/passblame compare {pull.head}").startswith("**Fixed:**")

    # A token cannot list deliveries, so a missed comment is found by reading.
    fleet.github.webhooks.url = None
    assert "| Command |" in ask(pull, "/passblame help")
    looks = len(fleet.github.times_of("issues/list-comments-for-repo"))
    wait_until(lambda: len(fleet.github.times_of("issues/list-comments-for-repo")) > looks)
    fleet.settle()
    assert len(pull.replies) == 3 and pull.check_runs == []
    api_calls = [request for request in fleet.github.requests if request.operation != "git"]
    assert {request.headers["X-GitHub-Api-Version"] for request in api_calls} == {"2022-11-28"}


def test_a_push_is_compared_although_the_api_lags_behind_its_webhook(fleet, project):
    pull = open_fix(fleet, project, config(ON_PUSH))
    pull.wait_for("**Fixed:**")
    pull.stale_head = pull.head
    pushed = pull.push(project.commit(BUGGY))
    pull.wait_for(pushed[:10])
