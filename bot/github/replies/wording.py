"""A job as the text of a comment."""

import re

from bot.github.context import Context
from bot.github.replies.links import link_to, repo_path
from bot.report.render import render, render_report
from bot.report.styles import Markdown
from bot.report.truncate import LONGEST, truncate
from bot.store.requests import CommentRequest, FollowUpRequest, IssueRequest, command_of
from workers.fleet.jobs import Job
from workers.fleet.status import wait_of


def comment_body(
    context: Context, job: Job, request: IssueRequest, moved_to: str | None = None
) -> str:
    report = None if job.is_active else context.jobs.report(job.id)
    link = link_to(context, request.repo, job.id)
    ignored = render("ignored", Markdown(), ignored=request.ignored).strip()
    if report is None:
        pasteable = _with_commit(request.line, request.answer.detail) if request.answer else ""
        has_ir = isinstance(request, CommentRequest) and bool(request.blocks or request.untagged)
        if request.answer and request.answer.code == "pages":
            link = link_to(context, request.repo, job.id, repo_path(request.repo))
        status = render(
            "status",
            Markdown(),
            job=job,
            request=request,
            command=command_of(request),
            pasteable=pasteable,
            has_ir=has_ir,
            wait=wait_of(context.jobs, job),
            link=link,
            head=request.pull and request.pull.head,
        )
        return truncate(f"{status}\n{ignored}\n" if ignored and request.pull else status)
    # Where there is a page, the evidence is on it.
    site, style = context.github.latest(request.repo).site, Markdown(link is None)
    text = render_report(report, style, previous=request.previous, remote=True, site=site)
    if ignored:
        headline, _, rest = text.partition("\n")
        text = f"{headline}\n\n{ignored}\n\n{rest.lstrip()}"
    if moved_to and request.pull:
        moved = render("head_moved", Markdown(), reported=request.pull.head, current=moved_to)
        text = f"{moved}\n{text}"
    follow_up = request.follow_up if isinstance(request, FollowUpRequest) else None
    footer = render("footer", Markdown(), follow_up=follow_up, link=link).strip()
    return truncate(text, LONGEST - 1000) + (f"\n{footer}\n" if footer else "")


def title(body: str) -> str:
    return re.sub(r"\*\*|`", "", body.partition("\n")[0])[:200]


def _with_commit(line: str, sha: str) -> str:
    """Return the `/passblame` command `line`, rewritten to name the commit `sha`."""
    name, _, rest = line.strip().partition(" ")
    rest = re.sub(r"^[0-9a-fA-F]{7,64}(?:\s+|$)", "", rest.strip())
    return f"/passblame {name} {sha} {rest}".strip()
