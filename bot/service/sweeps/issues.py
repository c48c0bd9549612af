"""Bring a problem's GitHub issue up to date. Every step can be repeated without posting twice."""

import msgspec
from github import GithubException
from github.Issue import Issue
from github.Repository import Repository

from bot.report.render import render
from bot.report.styles import Markdown
from bot.report.truncate import truncate
from bot.service.comments import MARKER
from bot.service.context import Context
from bot.service.github import rate_limit_wait
from bot.service.links import Links
from bot.service.sweeps.records import News, ProblemRecord
from bot.service.threads import find_comment
from bot.service.tickets import Repo, load
from workers.fleet.ledger import Item


def update_issue(context: Context, item: Item) -> None:
    name, _, problem = item.subject.rpartition(":")
    repo = load(context.redis, f"repo:{name}", Repo)
    if repo is not None:
        writer = _Writer(context, repo, ProblemRecord(context.redis, name, problem))
        context.within_rate_limit(repo.installation, writer.catch_up)


class _Writer:
    def __init__(self, context: Context, repo: Repo, record: ProblemRecord) -> None:
        self._context, self._repo, self._record = context, repo, record

    @property
    def _repository(self) -> Repository:
        return self._context.github.repository(self._repo)

    def catch_up(self) -> None:
        for name, news in self._record.news():
            self._tell(news)
            self._record.unset(name)
        for job in self._record.marked_wrong():
            if not self._record.get(f"withdrawn:{job}"):
                self._withdraw(
                    msgspec.json.decode(self._record.get(f"blame:{job}") or "", type=News)
                )
                self._record.set(f"withdrawn:{job}", 1)

    def _tell(self, news: News) -> None:
        record, kind = self._record, news.event.kind
        is_raising, number = kind in ("new", "returned", "spread"), record.get("issue")
        if (record.get("known") and kind != "gone") or (number is None and not is_raising):
            return
        if is_raising:
            record.set(f"blame:{news.job}", msgspec.json.encode(news))
        if number is None:
            record.set("opened-by", news.job)
            record.set("issue", number := str(self._open(news)))
        if is_raising:
            record.link(int(number), news.job)
        issue = self._repository.get_issue(int(number))
        if record.get("opened-by") != news.job:
            self._comment(issue, news, "issue")
            if kind in ("new", "returned", "gone"):
                issue.edit(state="open" if is_raising else "closed")
        if is_raising and (pull := self._pull_at_fault(news)):
            record.set(f"blamed:{news.job}", pull)
            record.link(pull, news.job)
            self._comment(self._repository.get_issue(pull), news, "blame")

    def _open(self, news: News) -> int:
        marker, login = self._marker(news, is_body=True), self._context.github.login
        for issue in self._repository.get_issues(state="all", creator=login):
            if (issue.body or "").startswith(marker):
                return issue.number
        title = render("issue_title", Markdown(), event=news.event).strip()[:250]
        return self._repository.create_issue(title, self._text(news, "issue", is_body=True)).number

    def _comment(self, issue: Issue, news: News, template: str) -> None:
        if find_comment(self._context, issue, self._marker(news)) is None:
            issue.create_comment(self._text(news, template))

    def _withdraw(self, news: News) -> None:
        """Write again, without the blame, whatever named the commit."""
        issue = self._repository.get_issue(int(self._record.get("issue") or 0))
        places = [(issue, "issue")]
        if pull := self._record.get(f"blamed:{news.job}"):
            places.append((self._repository.get_issue(int(pull)), "blame"))
        if self._record.get("opened-by") == news.job:
            issue.edit(body=self._text(news, "issue", is_body=True))
        for place, template in places:
            if comment := find_comment(self._context, place, self._marker(news)):
                place.get_comment(comment).edit(self._text(news, template))

    def _pull_at_fault(self, news: News) -> int | None:
        culprit = news.event.bisect.culprit if news.event.bisect else None
        try:
            pulls = list(self._repository.get_commit(culprit).get_pulls()) if culprit else []
        except GithubException as error:
            if error.status >= 500 or rate_limit_wait(error) is not None:
                raise
            return None
        # Any later pull request that is still open holds the commit too.
        return next((pull.number for pull in pulls if pull.merged_at), None)

    def _marker(self, news: News, is_body: bool = False) -> str:
        return f"{MARKER}{self._record.id}{'' if is_body else f':{news.job}'} -->"

    def _text(self, news: News, template: str, is_body: bool = False) -> str:
        links = Links(self._context.settings, self._context.redis)
        text = render(
            template,
            Markdown(),
            news=news,
            is_body=is_body,
            is_wrong=bool(self._record.get(f"wrong:{news.job}")),
            issue=self._record.get("issue"),
            link=links.absolute(self._repo, links.job_path(news.job)),
            remote=True,
        )
        return f"{self._marker(news, is_body)}\n{truncate(text)}"
