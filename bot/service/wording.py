"""A job as the text of a comment."""

import re

from bot.report.render import render, render_report
from bot.report.styles import Markdown
from bot.report.truncate import LONGEST, truncate
from bot.service.context import Context
from bot.service.links import Links
from bot.service.tickets import Ticket
from workers.fleet.jobs import Job


def comment_body(context: Context, job: Job, ticket: Ticket) -> str:
    report = context.jobs.report(job.id)
    links = Links(context.settings, context.redis)
    link = links.absolute(ticket.repo, links.job_path(job.id))
    if report is None:
        pasteable = _with_commit(ticket.line, ticket.answer.detail) if ticket.answer else ""
        return truncate(render("status", Markdown(), job=job, ticket=ticket, pasteable=pasteable))
    # Where there is a page, the evidence is on it.
    text = render_report(
        report, Markdown(link is None), previous=ticket.previous, remote=True, site=ticket.repo.site
    )
    footer = render("footer", Markdown(), ticket=ticket, link=link).strip()
    return truncate(text, LONGEST - 1000) + (f"\n{footer}\n" if footer else "")


def title(body: str) -> str:
    return re.sub(r"\*\*|`", "", body.partition("\n")[0])[:200]


def _with_commit(line: str, sha: str) -> str:
    """The command as it was typed, but naming this commit."""
    name, _, rest = line.strip().partition(" ")
    rest = re.sub(r"^[0-9a-fA-F]{7,64}(?:\s+|$)", "", rest.strip())
    return f"/passblame {name} {sha} {rest}".strip()
