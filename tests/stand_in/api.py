"""The REST operations. Each returns a status and a value, or raises a Refusal."""

import base64
import subprocess
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlencode

from tests.stand_in import views
from tests.stand_in.credentials import Caller, Refusal

HANDLERS = {}
COMMENT_LIMIT = 65_536
PERMISSIONS = {"maintain": "write", "triage": "read"}


@dataclass
class Call:
    github: object
    caller: Caller
    url: str
    query: dict
    parameters: dict
    body: dict
    headers: dict = field(default_factory=dict)

    @property
    def repo(self):
        name = f"{self.parameters['owner']}/{self.parameters['repo']}"
        repo = self.github.repositories.get(name)
        return found(repo if repo and self.caller.sees(repo) else None)

    @property
    def issue(self):
        issue = found(self.repo.issues.get(self.parameters["issue_number"]))
        if not issue.is_pull:
            self.need_issues()
        return issue

    def need_issues(self):
        if not self.repo.has_issues:
            raise Refusal(410, "Issues are disabled for this repo")

    @property
    def all_comments(self):
        issues = list(self.repo.issues.values())
        return sorted((c for issue in issues for c in issue.comments), key=lambda c: c.id)

    @property
    def comment(self):
        return by_id(self.all_comments, self.parameters["comment_id"])

    def page(self, items, key="page"):
        size, number = min(self.parameters.get("per_page", 30), 100), int(self.query.get(key, 1))
        if len(items) > number * size:
            following = urlencode(self.query | {key: number + 1})
            self.headers["Link"] = f'<{self.url}?{following}>; rel="next"'
        return items[(number - 1) * size : number * size]

    def comment_page(self, comments):
        since = datetime.fromisoformat(self.parameters.get("since", "2000-01-01T00:00:00Z"))
        recent = [c for c in comments if datetime.fromisoformat(c.updated_at) >= since]
        return [views.comment(comment) for comment in self.page(recent)]


def found(item):
    if item is None:
        raise Refusal(404, "Not Found")
    return item


def by_id(items, number):
    return found(next((item for item in items if item.id == number), None))


def operation(name, callers=("user", "installation"), writes=()):
    """An installation's token must have write access to one of `writes`."""

    def register(handler):
        def guarded(call):
            caller = call.caller
            if caller.kind not in callers:
                raise Refusal(401 if caller.kind == "nobody" else 403, "Resource not accessible")
            may_write = any(caller.permissions.get(scope) == "write" for scope in writes)
            if writes and caller.kind == "installation" and not may_write:
                raise Refusal(403, "Resource not accessible by integration")
            if writes:
                if call.repo.archived:
                    raise Refusal(403, "Repository was archived so is read-only.")
                call.github.count_write(caller)
            return handler(call)

        HANDLERS[name] = guarded
        return handler

    return register


def later(action, *args):
    threading.Thread(target=action, args=args, daemon=True).start()


@operation("users/get-authenticated", ["user"])
def get_user(call):
    return 200, views.account(call.github, call.caller.login) | {"user_view_type": "public"}


@operation("apps/get-authenticated", ["app"])
def get_app(call):
    return 200, views.app(call.github)


@operation("apps/list-installations", ["app"])
def list_installations(call):
    owners = call.page(list(call.github.installations))
    return 200, [views.installation(call.github, owner) for owner in owners]


@operation("apps/get-repo-installation", ["app"])
def get_installation(call):
    return 200, views.installation(call.github, call.repo.owner)


@operation("apps/list-repos-accessible-to-installation", ["installation"])
def list_repositories(call):
    seen = [repo for repo in list(call.github.repositories.values()) if call.caller.sees(repo)]
    page = [views.repository(repo) for repo in call.page(seen)]
    return 200, {"total_count": len(seen), "repositories": page}


@operation("apps/create-installation-access-token", ["app"])
def create_token(call):
    owners = {number: owner for owner, number in call.github.installations.items()}
    owner = found(owners.get(call.parameters["installation_id"]))
    granted = call.github.app_permissions
    asked = call.body.get("permissions") or granted
    if any(granted.get(scope) not in (level, "write") for scope, level in asked.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    token = call.github.credentials.mint(owner, asked, call.body.get("repositories"))
    expires = call.github.credentials.callers[token].expires
    expiry = datetime.fromtimestamp(expires, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return 201, {"token": token, "expires_at": expiry, "permissions": asked}


@operation("apps/list-webhook-deliveries", ["app"])
def list_deliveries(call):
    deliveries = call.github.webhooks.deliveries[::-1]
    if wanted := call.parameters.get("status"):
        deliveries = [d for d in deliveries if (200 <= d.status < 400) == (wanted == "success")]
    return 200, [
        {
            "id": delivery.id,
            "guid": delivery.guid,
            "delivered_at": delivery.delivered_at,
            "redelivery": delivery.redelivery,
            "duration": delivery.seconds,
            "status": "OK" if 200 <= delivery.status < 300 else "Invalid HTTP Response",
            "status_code": delivery.status,
            "event": delivery.event,
            "action": delivery.payload["action"],
            "repository_id": delivery.payload["repository"]["id"],
        }
        for delivery in call.page(deliveries, "cursor")
    ]


@operation("apps/redeliver-webhook-delivery", ["app"])
def redeliver(call):
    webhooks = call.github.webhooks
    later(webhooks.redeliver, by_id(webhooks.deliveries, call.parameters["delivery_id"]))
    return 202, {}


@operation("apps/create-from-manifest", ["nobody"])
def convert_manifest(call):
    github = call.github
    found(github.manifests.pop(call.parameters["code"], None))
    secrets = {"pem": github.credentials.pem, "webhook_secret": github.webhooks.secret}
    return 201, views.app(github) | secrets


@operation("repos/get")
def get_repository(call):
    rights = {"admin": False, "push": True, "pull": True}
    return 200, views.repository(call.repo) | {"permissions": rights}


@operation("repos/get-collaborator-permission-level")
def get_permission(call):
    role = call.repo.roles.get(call.parameters["username"], "none")
    return 200, {"permission": PERMISSIONS.get(role, role), "role_name": role}


@operation("repos/get-content")
def get_content(call):
    path, ref = call.parameters["path"], call.parameters.get("ref", "main")
    command = ["git", "cat-file", "blob", f"{ref}:{path}"]
    done = subprocess.run(command, cwd=call.repo.folder, capture_output=True)
    content = base64.encodebytes(found(None if done.returncode else done.stdout)).decode()
    return 200, {"type": "file", "path": path, "encoding": "base64", "content": content}


@operation("pulls/get")
def get_pull(call):
    issue = call.repo.issues.get(call.parameters["pull_number"])
    return 200, views.pull(found(issue if issue and issue.is_pull else None))


@operation("repos/list-pull-requests-associated-with-commit")
def list_pulls_of_commit(call):
    sha = call.parameters["commit_sha"]
    pulls = [item for item in call.repo.issues.values() if item.is_pull and item.head == sha]
    return 200, [views.pull(pull) for pull in call.page(pulls)]


@operation("issues/list-comments")
def list_comments(call):
    return 200, call.comment_page(call.issue.comments)


@operation("issues/list-comments-for-repo")
def list_all_comments(call):
    comments = call.all_comments
    if call.parameters.get("sort") == "updated":
        comments.sort(key=lambda comment: comment.updated_at)
    if "sort" in call.parameters and call.parameters.get("direction") == "desc":
        comments.reverse()
    return 200, call.comment_page(comments)


def comment_text(call):
    if len(call.body["body"]) > COMMENT_LIMIT:
        raise Refusal(422, f"Body is too long (maximum is {COMMENT_LIMIT} characters)")
    return call.body["body"]


@operation("issues/create-comment", writes=["issues", "pull_requests"])
def create_comment(call):
    if call.issue.locked:
        raise Refusal(403, "Unable to create comment because issue is locked.")
    comment = call.issue.store(comment_text(call), call.caller.login)
    later(comment.announce, "created")  # A bot hears of its own comments.
    return 201, views.comment(comment)


@operation("issues/get-comment")
def get_comment(call):
    return 200, views.comment(call.comment)


@operation("issues/update-comment", writes=["issues", "pull_requests"])
def update_comment(call):
    comment = call.comment
    comment.rewrite(comment_text(call))
    later(comment.announce, "edited")
    return 200, views.comment(comment)


@operation("issues/delete-comment", writes=["issues", "pull_requests"])
def delete_comment(call):
    comment = call.comment
    comment.issue.comments.remove(comment)
    return 204, None


@operation("reactions/create-for-issue-comment", writes=["issues", "pull_requests"])
def react(call):
    return add_reaction(call.comment.reactions, call.body["content"])


@operation("reactions/create-for-pull-request-review-comment", writes=["pull_requests"])
def react_on_a_line(call):
    comment = by_id(call.repo.line_comments, call.parameters["comment_id"])
    return add_reaction(comment.reactions, call.body["content"])


def add_reaction(reactions, content):
    if content in reactions:
        return 200, {"content": content}
    reactions.append(content)
    return 201, {"content": content}


@operation("issues/list-for-repo")
def list_issues(call):
    state, creator = call.parameters.get("state", "open"), call.parameters.get("creator")
    issues = [
        issue
        for issue in reversed(call.repo.issues.values())
        if state in ("all", issue.state) and creator in (None, issue.author)
    ]
    return 200, [views.issue(issue) for issue in call.page(issues)]


@operation("issues/create", writes=["issues"])
def create_issue(call):
    call.need_issues()
    issue = call.repo.open_issue(call.body["title"], call.body.get("body", ""), call.caller.login)
    return 201, views.issue(issue)


@operation("issues/get")
def get_issue(call):
    return 200, views.issue(call.issue)


@operation("issues/update", writes=["issues"])
def update_issue(call):
    for name in call.body.keys() & {"title", "body", "state"}:
        setattr(call.issue, name, call.body[name])
    return 200, views.issue(call.issue)


def change_check_run(call, run):
    if call.body.get("status") == "completed" and "conclusion" not in call.body:
        raise Refusal(422, "A completed check run needs a conclusion")
    run |= call.body | ({"status": "completed"} if "conclusion" in call.body else {})
    return views.check_run(call.repo, run)


@operation("checks/create", ["installation"], writes=["checks"])
def create_check_run(call):
    run = {"id": call.github.next_id(), "status": "queued", "conclusion": None}
    view = change_check_run(call, run)
    call.repo.check_runs.append(run)
    return 201, view


@operation("checks/update", ["installation"], writes=["checks"])
def update_check_run(call):
    runs = {run["id"]: run for run in call.repo.check_runs}
    return 200, change_check_run(call, found(runs.get(call.parameters["check_run_id"])))


@operation("checks/list-for-ref")
def list_check_runs(call):
    name = call.parameters.get("check_name")
    runs = [
        run
        for run in call.repo.check_runs
        if run["head_sha"] == call.parameters["ref"] and name in (None, run["name"])
    ]
    if call.parameters.get("filter", "latest") == "latest":
        runs = list({run["name"]: run for run in runs}.values())
    page = [views.check_run(call.repo, run) for run in call.page(runs[::-1])]
    return 200, {"total_count": len(runs), "check_runs": page}
