"""Bring a problem's GitHub issue up to date. Every step can be repeated without posting twice."""

from github import GithubException
from github.Issue import Issue
from github.Repository import Repository

from bot.github.api import may_pass
from bot.github.context import Context
from bot.github.events.comments import MARKER
from bot.github.replies.comment import find_comment
from bot.github.replies.links import link_to
from bot.github.sweeps.posting import open_once, post, unless_locked
from bot.report.render import render
from bot.report.styles import Markdown
from bot.report.truncate import truncate
from bot.store.requests import Repo
from bot.store.sweeps import ProblemRecord, Update
from workers.fleet.ledger import Item


def update_issue(context: Context, item: Item) -> None:
    name, _, problem = item.subject.rpartition(":")
    repo = context.records.repo(name)
    if repo is not None:
        writer = _Writer(context, repo, context.records.sweeps(name).problem(problem))
        post(context, repo, item, writer.catch_up)


class _Writer:
    def __init__(self, context: Context, repo: Repo, record: ProblemRecord) -> None:
        self._context, self._repo, self._record = context, repo, record

    @property
    def _repository(self) -> Repository:
        return self._context.github.repository(self._repo)

    def catch_up(self) -> None:
        for name, update in self._record.updates().items():
            with unless_locked():
                self._tell(update)
            self._record.remove_update(name)
        for blame in self._record.blames_to_withdraw():
            with unless_locked():
                self._withdraw(blame)
            self._record.set_withdrawn(blame.job)

    def _tell(self, update: Update) -> None:
        record, kind = self._record, update.event.kind
        is_raising, number = update.event.is_raising, record.issue()
        if (record.is_known() and kind != "gone") or (number is None and not is_raising):
            return
        if is_raising:
            record.save_blame(update)
        if number is None:
            record.set_opened_by(update.job)
            record.set_issue(number := self._open(update))
        if is_raising:
            record.link(number, update.job)
        issue = self._repository.get_issue(number)
        if record.opened_by() != update.job:
            self._comment(issue, update, "issue")
            if kind in ("new", "returned", "gone"):
                issue.edit(state="open" if is_raising else "closed")
        if is_raising and (pull := self._pull_at_fault(update)):
            record.set_blamed_pull(update.job, pull)
            self._comment(self._repository.get_issue(pull), update, "blame")

    def _open(self, update: Update) -> int:
        marker, body = self._marker(update, is_body=True), self._text(update, "issue", is_body=True)
        title = render("issue_title", Markdown(), event=update.event).strip()[:250]
        return open_once(self._context, self._repo, marker, title, body)

    def _comment(self, issue: Issue, update: Update, template: str) -> None:
        if find_comment(self._context, issue, self._marker(update)) is None:
            with unless_locked():  # a locked issue can still be closed
                issue.create_comment(self._text(update, template))

    def _withdraw(self, update: Update) -> None:
        """Edit the issue and the comments that blamed a commit, so that they no longer name it."""
        issue = self._repository.get_issue(self._record.issue() or 0)
        places = [(issue, "issue")]
        if pull := self._record.blamed_pull(update.job):
            places.append((self._repository.get_issue(pull), "blame"))
        if self._record.opened_by() == update.job:
            issue.edit(body=self._text(update, "issue", is_body=True))
        for place, template in places:
            if comment := find_comment(self._context, place, self._marker(update)):
                place.get_comment(comment).edit(self._text(update, template))

    def _pull_at_fault(self, update: Update) -> int | None:
        culprit = update.event.bisect.culprit if update.event.bisect else None
        try:
            pulls = list(self._repository.get_commit(culprit).get_pulls()) if culprit else []
        except GithubException as error:
            if may_pass(error):
                raise
            return None
        # Any later pull request that is still open holds the commit too.
        return next((pull.number for pull in pulls if pull.merged_at), None)

    def _marker(self, update: Update, is_body: bool = False) -> str:
        return f"{MARKER}{self._record.id}{'' if is_body else f':{update.job}'} -->"

    def _text(self, update: Update, template: str, is_body: bool = False) -> str:
        text = render(
            template,
            Markdown(),
            event=update.event,
            sha=update.sha,
            is_body=is_body,
            is_wrong=self._record.is_wrong(update.job),
            issue=self._record.issue(),
            link=link_to(self._context, self._repo, update.job),
            remote=True,
        )
        return f"{self._marker(update, is_body)}\n{truncate(text)}"
