"""A repository is known by its id, whatever it is called and whoever owns it."""

from functools import partial

import pytest
import requests
from msgspec.structs import replace

from bot.github.api import GitHub
from bot.settings import Settings
from bot.store.records import Records
from bot.store.requests import Repo
from tests.bot.service import old_state
from tests.bot.service.conversation import BUG, Gate, ask, open_fix, pasted, report_for, text_of
from tests.bot.service.old_state import NAME
from tests.helpers import wait_until


def api(fleet):
    env = fleet.github.environment()
    key, app = env["PASSBLAME_APP_KEY_FILE"], env["PASSBLAME_APP_ID"]
    return GitHub(Settings(github_url=fleet.github.url, app_id=app, app_key_file=key))


def test_a_write_to_a_former_name_arrives(new_fleet, project):
    fleet = new_fleet()
    pull = open_fix(fleet, project)
    by_name = Repo(name=pull.repository.full_name, clone_url="", default_branch="", private=True)
    pull.repository.rename(f"{by_name.name}-renamed")

    comment = api(fleet).repository(by_name).get_issue(pull.number).create_comment("Hello")

    assert [(reply.id, reply.body) for reply in pull.replies] == [(comment.id, "Hello")]


def test_tokens_are_renewed_on_time_and_when_github_refuses_them(new_fleet, project, monkeypatch):
    fleet = new_fleet()
    pull, github, credentials = open_fix(fleet, project), api(fleet), fleet.github.credentials
    repo = github.describe(pull.repository.full_name)

    def title():
        return github.repository(repo).get_issue(pull.number).title

    credentials.expire_tokens()
    with pytest.raises(Exception, match="401"):
        title()
    monkeypatch.setattr(credentials, "lifetime", 10)  # PyGithub renews 20 s before the end
    assert title() == pull.title
    credentials.expire_tokens()
    assert title() == pull.title


def test_a_transfer_in_mid_job_loses_nothing_to_the_names_next_holder(fleet, project):
    gate = Gate(fleet, "transfer")
    pull = open_fix(fleet, project, gate.config, gate.build)
    repository, old_name = pull.repository, pull.repository.full_name
    assert ask(pull, pasted("/passblame watch", BUG)).startswith("Watching 1")
    command = pull.say("/passblame compare")
    reply = pull.wait_for("/passblame compare", after=command)
    gate.wait_for_build()

    repository.rename("new-owner/transferred")
    newcomer = fleet.github.create_repository(project.folder, "fix~", old_name).open_pull("fix")
    gate.open()

    assert report_for(command).startswith("**Fixed:**")
    assert pull.replies[1:] == [reply] and newcomer.replies == []
    wait_until(lambda: pull.check_runs[-1]["conclusion"] == "success")
    assert ask(newcomer, "/passblame unwatch").startswith("No longer watching 0")
    assert ask(pull, "/passblame unwatch").startswith("No longer watching 1")
    page = requests.get(f"{fleet.url}/repos/new-owner/transferred").text
    assert "<h1>new-owner/transferred</h1>" in page

    # The builds are still its own, and its own branch is not taken for a fork.
    builds = fleet.metrics()['steps_total{queue="build"}']
    assert ask(pull, "/passblame trace").startswith("**")
    assert fleet.metrics()['steps_total{queue="build"}'] == builds


def test_a_transfer_just_after_a_command_does_not_make_its_author_a_stranger(fleet, project):
    pull = open_fix(fleet, project)
    transfer = partial(pull.repository.rename, "new-owner/just-transferred")
    fleet.github.before("repos/get-collaborator-permission-level", transfer)

    assert ask(pull, "/passblame unwatch").startswith("No longer watching 0")


def test_a_fork_that_takes_the_former_name_is_still_a_fork(fleet, project):
    project.commit(19, {"tests/bug.mlir": BUG})
    repository = fleet.github.create_repository(project.folder, name="contributor/given-away")
    project.commit(22)
    pull = repository.open_pull(by="contributor", fork=True)
    ask(pull, "/passblame help")
    repository.rename("example/given-away")

    assert "comes from a fork" in ask(pull, "/passblame compare")


@pytest.mark.parametrize("is_webhook_first", [False, True])
def test_old_records_follow_a_rename_from_before_the_upgrade(new_fleet, tmp_path, is_webhook_first):
    commits = old_state.make_history(tmp_path / "project")
    fleet = new_fleet(program=old_state.program())
    fleet.start_redis()
    repository = old_state.restore_service(fleet, tmp_path / "project")
    issue, fix, *_ = repository.issues.values()
    records = Records(fleet.jobs())
    assert records.repo(NAME).id is None
    repository.rename("new-owner/renamed")

    fleet.start_web()
    if is_webhook_first:
        fix.say("This makes the bot meet the new name.")
    fleet.start_worker()
    wait_until(lambda: records.repo(NAME).id == repository.id)
    wait_until(lambda: text_of(fix.replies[-1]).startswith(f"**Gone:** `{commits['fix'][:10]}`"))

    assert ask(issue, "/passblame known").startswith("Marked as known")
    assert ask(fix, "/passblame unwatch").startswith("No longer watching 1")
    assert records.scheduled_repos() == [NAME]
    assert f"{repository.full_name}/issues/1" in requests.get(f"{fleet.url}/repos/{NAME}").text


def test_of_old_records_under_two_names_those_with_sweeps_count(new_fleet):
    fleet = new_fleet()
    fleet.start_redis()
    client, repos = fleet.redis_client(), Records(fleet.jobs()).identities
    stored = old_state.read("redis.json")
    for key in (f"pb:repo:{NAME}", f"pb:sweep:{NAME}"):
        client.set(key, old_state.as_text(stored[key]["string"]))
    renamed = replace(repos.get(NAME), name="example/renamed", id=7)

    assert repos.meet(renamed).name == "example/renamed"
    repos.identify(NAME, renamed)

    assert repos.meet(renamed).name == NAME
    assert repos.meet(replace(renamed, name=NAME, id=8)).name == f"{NAME}~8"
