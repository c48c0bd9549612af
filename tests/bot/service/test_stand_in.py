"""The other tests prove little unless the stand-in is as strict as GitHub."""

import subprocess

import pytest
import requests
from github import Auth, GithubException, GithubIntegration

from tests.helpers import git
from tests.stand_in import GitHub, spec


@pytest.fixture
def github(tmp_path):
    with GitHub(tmp_path / "github", prefix="/api/v3") as github:
        yield github


def test_every_operation_answers_as_described(github, project):
    project.commit(19)
    pull = github.create_repository(project.folder, name="example/opt").open_pull(fork=True)
    pull.push(project.commit(22))
    pull.say("Hello").edit("Hello again")
    github.manifests["code"] = {}
    pauses = {"seconds_between_requests": None, "seconds_between_writes": None}
    auth = Auth.AppAuth(github.APP_ID, github.credentials.pem)
    app = GithubIntegration(auth=auth, base_url=github.url, **pauses)

    app.get_app(), list(app.get_installations())
    _, deliveries = app.requester.requestJsonAndCheck("GET", "/app/hook/deliveries")
    app.requester.requestJsonAndCheck(
        "POST", f"/app/hook/deliveries/{deliveries[0]['id']}/attempts"
    )
    installation = app.get_repo_installation("example", "opt")
    [repo] = installation.get_repos()
    repo.update()
    assert repo.get_contents(".passblame.toml").decoded_content.decode() == project.CONFIG
    assert repo.get_collaborator_permission("triager") == "read"
    comment = repo.get_pull(1).create_issue_comment("One")
    comment.edit("Two"), comment.create_reaction("eyes"), comment.update()
    assert [c.body for c in repo.get_issue(1).get_comments()] == ["Hello again", "Two"]
    on_a_line = f"{repo.url}/pulls/comments/{pull.review('Why?', on_a_line=True).id}/reactions"
    repo.requester.requestJsonAndCheck("POST", on_a_line, input={"content": "eyes"})
    repo.get_issue(1).create_comment("Three").delete()
    assert len(list(repo.get_issues_comments())) == 2
    repo.create_issue("A title").edit(state="closed")
    assert [issue.number for issue in repo.get_issues()] == [1]
    repo.create_check_run("passblame", pull.head).edit(conclusion="success")
    for listing in ("check-runs", "pulls"):
        repo.requester.requestJsonAndCheck("GET", f"{repo.url}/commits/{pull.head}/{listing}")
    requests.post(f"{github.url}/app-manifests/code/conversions").raise_for_status()
    token = {"Authorization": f"token {github.credentials.token}"}
    requests.get(f"{github.url}/user", headers=token).raise_for_status()

    assert {r.operation for r in github.requests} == {o.name for o in spec.OPERATIONS}
    with pytest.raises(GithubException, match="403"):
        repo.requester.requestJsonAndCheck("GET", "/user")


def test_a_request_outside_the_description_is_a_violation(github, project):
    project.commit(19)
    github.create_repository(project.folder, name="example/opt").open_pull()

    requests.post(f"{github.url}/repos/example/opt/issues/1/comments", json={"text": "Hello"})
    requests.get(f"{github.url}/repos/example/opt/issues/1/comments?sort=created")

    assert "has no parameter sort" in github.violations.pop()
    assert "'body' is a required property" in github.violations.pop()


def test_a_private_repository_demands_the_token(github, project, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")
    sha = project.commit(19)
    url = github.create_repository(project.folder, private=True).clone_url

    with pytest.raises(subprocess.CalledProcessError):
        git(tmp_path, "ls-remote", url)
    with_token = url.replace("//", f"//x-access-token:{github.credentials.token}@")
    assert sha in git(tmp_path, "ls-remote", with_token)


def test_labels_edits_and_reruns_say_who_did_them(github, project):
    project.commit(19)
    repo = github.create_repository(project.folder)
    issue, pull = repo.open_issue("A crash", "Its text", by="stranger"), repo.open_pull()
    comment = issue.say("Before", by="stranger")
    comment.edit("After", by="maintainer")
    run = {"id": 1, "name": "passblame", "head_sha": pull.head, "external_id": "job"}

    labeled, edited = issue.label("crash", by="triager").payload, comment.delivery.payload
    rerun = repo.rerun(run | {"status": "completed", "conclusion": "failure"}).payload

    assert (labeled["label"]["name"], labeled["sender"]["login"]) == ("crash", "triager")
    assert (labeled["issue"]["body"], labeled["issue"]["user"]["login"]) == ("Its text", "stranger")
    assert edited["changes"] == {"body": {"from": "Before"}}
    assert edited["sender"]["login"] == "maintainer"
    assert edited["comment"]["user"]["login"] == "stranger"
    assert (rerun["check_run"]["external_id"], rerun["sender"]["login"]) == ("job", "maintainer")
    assert [each["number"] for each in rerun["check_run"]["pull_requests"]] == [pull.number]
