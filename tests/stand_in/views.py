"""The fields of GitHub's objects that matter. `spec.complete` adds the others."""

import zlib


def account(github, login, kind="User"):
    return {
        "login": login,
        "id": zlib.crc32(login.encode()),
        "type": "Bot" if login.endswith("[bot]") else kind,
        "url": f"{github.url}/users/{login}",
    }


def user(repo, login):
    return account(repo.github, login)


def app(github):
    return {
        "id": github.APP_ID,
        "slug": "passblame",
        "name": "passblame",
        "owner": account(github, "operator"),
        "html_url": f"{github.origin}/apps/passblame",
        "permissions": github.app_permissions,
        "events": github.app_events,
    }


def installation(github, owner):
    number = github.installations[owner]
    return {
        "id": number,
        "app_id": github.APP_ID,
        "app_slug": "passblame",
        "account": account(github, owner, "Organization"),
        "target_type": "Organization",
        "access_tokens_url": f"{github.url}/app/installations/{number}/access_tokens",
        "repositories_url": f"{github.url}/installation/repositories",
        "html_url": f"{github.origin}/organizations/{owner}/settings/installations/{number}",
        "permissions": {
            name: level
            for name, level in github.app_permissions.items()
            if name not in github.unaccepted_permissions
        },
        "events": github.app_events,
    }


def api_url(repo):
    return f"{repo.github.url}/repos/{repo.full_name}"


def repository(repo):
    return {
        "id": repo.id,
        "name": repo.name,
        "full_name": repo.full_name,
        "owner": account(repo.github, repo.owner, "Organization"),
        "private": repo.private,
        "url": api_url(repo),
        "html_url": f"{repo.github.origin}/{repo.full_name}",
        "clone_url": repo.clone_url,
        "default_branch": "main",
        "archived": repo.archived,
        "has_issues": repo.has_issues,
    }


def fork(repo, owner):
    name = f"{owner}/{repo.name}"
    return repository(repo) | {
        "id": repo.id + 10**9,
        "full_name": name,
        "owner": user(repo, owner),
        "fork": True,
        "url": f"{repo.github.url}/repos/{name}",
        "html_url": f"{repo.github.origin}/{name}",
        "clone_url": f"{repo.github.origin}/{name}.git",
    }


def page_url(item):
    kind = "pull" if item.is_pull else "issues"
    return f"{item.github.origin}/{item.repository.full_name}/{kind}/{item.number}"


def label(name):
    return {"id": zlib.crc32(name.encode()), "name": name}


def issue(item):
    url = f"{api_url(item.repository)}/issues/{item.number}"
    pull_link = {"url": f"{api_url(item.repository)}/pulls/{item.number}"}
    return {
        "id": item.id,
        "number": item.number,
        "title": item.title,
        "body": item.body or None,
        "state": item.state,
        "labels": [label(name) for name in item.labels],
        "user": user(item.repository, item.author),
        "url": url,
        "comments_url": f"{url}/comments",
        "repository_url": api_url(item.repository),
        "html_url": page_url(item),
    } | ({"pull_request": pull_link} if item.is_pull else {})


def pull(item):
    repo = item.repository
    head = fork(repo, item.author) if item.fork else repository(repo)
    base = {"ref": item.base, "sha": repo.branches[item.base], "repo": repository(repo)}
    return {
        "id": item.id,
        "number": item.number,
        "title": item.title,
        "state": item.state,
        "merged_at": item.merged_at,
        "user": user(repo, item.author),
        "url": f"{api_url(repo)}/pulls/{item.number}",
        "issue_url": f"{api_url(repo)}/issues/{item.number}",
        "html_url": page_url(item),
        "head": {"ref": item.branch, "sha": item.stale_head or item.head, "repo": head},
        "base": base,
    }


def comment(item):
    repo = item.issue.repository
    return {
        "id": item.id,
        "body": item.body,
        "user": user(repo, item.author),
        # A relationship, not a right: a member may have no write access.
        "author_association": "MEMBER",
        "created_at": item.created_at,
        "updated_at": item.updated_at,
        "url": f"{api_url(repo)}/issues/comments/{item.id}",
        "issue_url": f"{api_url(repo)}/issues/{item.issue.number}",
        "html_url": f"{page_url(item.issue)}#issuecomment-{item.id}",
    }


def check_run(repo, run):
    url = f"{api_url(repo)}/check-runs/{run['id']}"
    return run | {"url": url, "app": app(repo.github), "check_suite": {"id": repo.id}}


def pulls_at(repo, sha):
    """GitHub lists no pull request that comes from a fork."""
    return [
        {"id": item.id, "number": item.number, "head": {"ref": item.branch, "sha": item.head}}
        for item in repo.issues.values()
        if item.is_pull and not item.fork and item.head == sha
    ]


def check_run_event(repo, run):
    return check_run(repo, run) | {"pull_requests": pulls_at(repo, run["head_sha"])}


def review(item):
    author = user(item.issue.repository, item.author)
    return {
        "id": item.id,
        "user": author,
        "body": item.body or None,
        "submitted_at": item.created_at,
    }


def review_comment(item):
    repo = item.issue.repository
    own = {name: comment(item)[name] for name in ("id", "body", "user", "created_at", "updated_at")}
    return own | {"url": f"{api_url(repo)}/pulls/comments/{item.id}", "path": "release"}
