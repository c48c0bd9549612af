"""A job as the text of a comment."""

import re

from bot.report.render import render, render_report
from bot.report.styles import Markdown
from bot.report.truncate import LONGEST, truncate
from bot.service.context import Context
from bot.service.links import Links
from bot.service.tickets import Ticket
from workers.fleet.jobs import Job


def comment_body(context: Context, job: Job, ticket: Ticket, moved_to: str | None = None) -> str:
    report = None if job.is_active else context.jobs.report(job.id)
    links = Links(context.settings, context.redis)
    link = links.absolute(ticket.repo, links.job_path(job.id))
    ignored = render("ignored", Markdown(), ignored=ticket.ignored).strip()
    if report is None:
        pasteable = _with_commit(ticket.line, ticket.answer.detail) if ticket.answer else ""
        status = render("status", Markdown(), job=job, ticket=ticket, pasteable=pasteable)
        return truncate(f"{status}\n{ignored}\n" if ignored and ticket.pull else status)
    # Where there is a page, the evidence is on it.
    text = render_report(
        report, Markdown(link is None), previous=ticket.previous, remote=True, site=ticket.repo.site
    )
    if ignored:
        headline, _, rest = text.partition("\n")
        text = f"{headline}\n\n{ignored}\n\n{rest.lstrip()}"
    if moved_to and ticket.pull:
        moved = render("head_moved", Markdown(), reported=ticket.pull.head, current=moved_to)
        text = f"{moved}\n{text}"
    footer = render("footer", Markdown(), ticket=ticket, link=link).strip()
    return truncate(text, LONGEST - 1000) + (f"\n{footer}\n" if footer else "")


def title(body: str) -> str:
    return re.sub(r"\*\*|`", "", body.partition("\n")[0])[:200]


def _with_commit(line: str, sha: str) -> str:
    """The command as it was typed, but naming this commit."""
    name, _, rest = line.strip().partition(" ")
    rest = re.sub(r"^[0-9a-fA-F]{7,64}(?:\s+|$)", "", rest.strip())
    return f"/passblame {name} {sha} {rest}".strip()
