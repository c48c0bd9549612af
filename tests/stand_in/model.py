"""Repositories, pull requests and comments, and what people do with them."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.helpers import git, wait_until
from tests.stand_in import views


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass(eq=False)
class Comment:
    id: int
    issue: "Issue" = field(repr=False)
    author: str
    history: list[str]
    created_at: str = field(default_factory=now)
    updated_at: str = field(default_factory=now)
    reactions: list[str] = field(default_factory=list)
    delivery: object = field(default=None, repr=False)

    @property
    def body(self):
        return self.history[-1]

    def rewrite(self, body):
        self.history.append(body)
        self.updated_at = now()

    def edit(self, body, by=None):
        """Anyone with write access can edit another's comment, which keeps its author."""
        self.rewrite(body)
        self.delivery = self.announce("edited", by)

    def announce(self, action, by=None):
        repository = self.issue.repository
        payload = {"action": action, "issue": views.issue(self.issue)}
        payload["comment"] = views.comment(self)
        if action == "edited":
            payload["changes"] = {"body": {"from": self.history[-2]}}
        return repository.announce("issue_comment", payload, by or self.author)


class Review(Comment):
    """A review's summary. Like a comment on a line, it is no comment of the conversation."""

    EVENT, KEY, CREATED, view = "pull_request_review", "review", "submitted", views.review

    def announce(self, action, by=None):
        payload = {"action": self.CREATED if action == "created" else action}
        payload |= {self.KEY: self.view(), "pull_request": views.pull(self.issue)}
        if action == "edited":
            payload["changes"] = {"body": {"from": self.history[-2]}}
        return self.issue.repository.announce(self.EVENT, payload, by or self.author)


class LineComment(Review):
    EVENT, KEY, CREATED = "pull_request_review_comment", "comment", "created"
    view = views.review_comment


@dataclass
class MergeGroup:
    repository: "Repository"
    head: str
    ref: str
    base: str

    def announce(self, action):
        group = {"head_sha": self.head, "head_ref": self.ref, "base_sha": self.base}
        payload = {"action": action, "merge_group": group | {"base_ref": "refs/heads/main"}}
        return self.repository.announce("merge_group", payload, "maintainer")

    def destroy(self):
        git(self.repository.folder, "update-ref", "-d", self.ref)
        return self.announce("destroyed")

    @property
    def check_runs(self):
        return [run for run in self.repository.check_runs if run["head_sha"] == self.head]


class Issue:
    is_pull = False

    def __init__(self, repository, author, title, body=""):
        self.repository, self.github = repository, repository.github
        self.id, self.number = self.github.next_id(), len(repository.issues) + 1
        self.author, self.title, self.body, self.state = author, title, body, "open"
        self.comments, self.labels, self.locked = [], [], False
        repository.issues[self.number] = self

    def store(self, body, author):
        comment = Comment(self.github.next_id(), self, author, [body])
        self.comments.append(comment)
        return comment

    def say(self, body, by="maintainer"):
        """Writes a comment, and returns once its webhook is answered."""
        comment = self.store(body, by)
        comment.delivery = comment.announce("created")
        return comment

    def label(self, name, by="maintainer"):
        """Applies a label, and returns the delivery of its webhook."""
        self.labels.append(name)
        payload = {"action": "labeled", "issue": views.issue(self), "label": views.label(name)}
        return self.repository.announce("issues", payload, by)

    @property
    def replies(self):
        """The comments that came through the API."""
        return [comment for comment in self.comments if comment.author in self.github.BOTS]

    def wait_for(self, text, after=None, seconds=60):
        """The first reply that holds `text`, among those that follow the comment `after`."""

        def found():
            assert not self.github.violations, self.github.violations
            newer = [reply for reply in self.replies if not after or reply.id > after.id]
            return next((reply for reply in newer if text in reply.body), None)

        try:
            return wait_until(found, seconds)
        except AssertionError as error:
            error.add_note(f"Waited for {text!r} in:\n{self.transcript()}")
            raise

    def transcript(self):
        return "\n".join(f"--- {comment.author}\n{comment.body}" for comment in self.comments)


class PullRequest(Issue):
    is_pull = True

    def __init__(self, repository, author, base, fork):
        super().__init__(repository, author, "Change the compiler")
        self.base, self.fork, self.branch, self.head = base, fork, f"topic-{self.number}", None
        self.merged_at = None
        self.stale_head = None  # what the API says while it lags behind the webhooks

    def review(self, body, by="maintainer", on_a_line=False):
        item = (LineComment if on_a_line else Review)(self.github.next_id(), self, by, [body])
        self.repository.line_comments += [item] * on_a_line
        item.delivery = item.announce("created")
        return item

    def enqueue(self, merged, behind=None):
        """Adds it to the merge queue. `merged` is the revision that GitHub would make of it."""
        base = behind.head if behind else self.repository.branches[self.base]
        ref = f"refs/heads/gh-readonly-queue/{self.base}/pr-{self.number}-{base}"
        group = MergeGroup(self.repository, self.repository.receive(merged, ref), ref, base)
        group.announce("checks_requested")
        return group

    def merge(self):
        """Fast-forwards the base branch."""
        self.merged_at = "2024-01-01T00:00:00Z"
        return self.repository.push(self.head, self.base)

    def push(self, revision="HEAD"):
        """Moves the head to a revision of the repository's source folder."""
        before = self.head
        # A fork's commits reach the repository through the pull ref alone.
        refs = [f"refs/pull/{self.number}/head", *[f"refs/heads/{self.branch}"] * (not self.fork)]
        self.head = self.repository.receive(revision, *refs)
        payload = {"action": "opened", "number": self.number, "pull_request": views.pull(self)}
        payload["pull_request"]["head"]["sha"] = self.head
        if before:
            payload |= {"action": "synchronize", "before": before, "after": self.head}
        self.delivery = self.repository.announce("pull_request", payload, self.author)
        return self.head

    @property
    def check_runs(self):
        return [run for run in self.repository.check_runs if run["head_sha"] == self.head]


class Repository:
    """Commits are made in the folder `source`, and pushed from there."""

    def __init__(self, github, full_name, source, private):
        self.github, self.source, self.private = github, source, private
        self.id, self.archived, self.has_issues = github.next_id(), False, True
        self._take_name(full_name)
        self.roles = {"maintainer": "maintain", "triager": "triage", "contributor": "read"}
        self.issues, self.check_runs, self.branches, self.line_comments = {}, [], {}, []
        self.folder = github.folder / f"{self.id}.git"
        self.folder.mkdir(parents=True)
        git(self.folder, "init", "--quiet", "--bare", "--initial-branch=main")

    def _take_name(self, full_name):
        github, self.full_name = self.github, full_name
        self.owner, self.name = full_name.split("/")
        self.installation = github.installations.setdefault(self.owner, github.next_id())
        self.clone_url = f"{github.origin}/{full_name}.git"

    def rename(self, full_name):
        """With another owner it is a transfer, to an account that has the App too."""
        github = self.github
        with github.lock:
            github.former_names[self.full_name] = github.repositories.pop(self.full_name)
            self._take_name(full_name)
            github.repositories[full_name] = self
            github.former_names.pop(full_name, None)

    def receive(self, revision, *refs):
        sha = git(self.source, "rev-parse", f"{revision}^{{commit}}")
        git(self.source, "push", "--quiet", self.folder, *(f"+{sha}:{ref}" for ref in refs))
        return sha

    def push(self, revision="HEAD", branch="main"):
        self.branches[branch] = self.receive(revision, f"refs/heads/{branch}")
        return self.branches[branch]

    def open_pull(self, revision="HEAD", by="maintainer", base="main", fork=False):
        pull = PullRequest(self, by, base, fork)
        pull.push(revision)
        return pull

    def open_issue(self, title, body="", by="maintainer"):
        issue = Issue(self, by, title, body)
        if by not in self.github.BOTS:
            payload = {"action": "opened", "issue": views.issue(issue)}
            issue.delivery = self.announce("issues", payload, by)
        return issue

    def rerun(self, run, by="maintainer"):
        """Presses Re-run on one of `check_runs`, and returns the delivery of its webhook."""
        payload = {"action": "rerequested", "check_run": views.check_run_event(self, run)}
        return self.announce("check_run", payload, by)

    def rerun_all(self, sha, by="maintainer"):
        suite = {"id": self.id, "head_sha": sha, "pull_requests": views.pulls_at(self, sha)}
        return self.announce("check_suite", {"action": "rerequested", "check_suite": suite}, by)

    def announce(self, event, payload, sender):
        assert event in self.github.app_events, "GitHub sends only the events that are asked for"
        payload = payload | {
            "repository": views.repository(self),
            "sender": views.user(self, sender),
        }
        if self.github.as_app:
            payload["installation"] = {"id": self.installation}
        return self.github.webhooks.send(event, payload)
