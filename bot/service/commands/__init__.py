"""The commands that a comment can give, one to a file."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.service.commands import cancel, compare, trace
from bot.service.context import Context
from bot.service.pull_request import PullRequest
from bot.service.tickets import Answer, Ticket
from workers.fleet.jobs import Job
from workers.flows.catalog import Spec


@dataclass(frozen=True)
class Entry:
    """A command either replies at once, or plans a flow."""

    reply: Callable[[Context, Job, Ticket], Answer] | None = None
    plan: Callable[[PullRequest], Spec] | None = None


COMMANDS = {
    "compare": Entry(plan=compare.plan),
    "trace": Entry(plan=trace.plan),
    "cancel": Entry(reply=cancel.reply),
    "help": Entry(reply=lambda *_: Answer("help")),
}
