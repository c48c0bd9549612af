"""A job as the text of a comment."""

import re

from bot.report.render import render
from bot.report.styles import Markdown
from bot.report.truncate import truncate
from bot.service.context import Context
from bot.service.tickets import Ticket
from workers.fleet.jobs import Job


def comment_body(context: Context, job: Job, ticket: Ticket) -> str:
    report = context.jobs.report(job.id)
    style = Markdown()
    if report is None:
        pasteable = _with_commit(ticket.line, ticket.answer.detail) if ticket.answer else ""
        return truncate(render("status", style, job=job, ticket=ticket, pasteable=pasteable))
    template = str(report.__struct_config__.tag)
    return truncate(render(template, style, report=report, previous=ticket.previous, remote=True))


def title(body: str) -> str:
    return re.sub(r"\*\*|`", "", body.partition("\n")[0])[:200]


def _with_commit(line: str, sha: str) -> str:
    """The command as it was typed, but naming this commit."""
    name, _, rest = line.strip().partition(" ")
    rest = re.sub(r"^[0-9a-fA-F]{7,64}(?:\s+|$)", "", rest.strip())
    return f"/passblame {name} {sha} {rest}".strip()
