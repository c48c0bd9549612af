"""The commands that a comment can give, one to a file."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.github.commands import bisect, cancel, compare, marks, reduce, trace, triage, watch
from bot.github.commands.pull_request import PullRequest
from bot.github.context import Context
from bot.store.requests import Answer, CommentRequest
from workers.fleet.jobs import Job
from workers.flows.catalog import Spec


@dataclass(frozen=True)
class CommandEntry:
    """How a command is carried out: it replies at once, reads commits first, or plans a flow."""

    reply: Callable[[Context, Job, CommentRequest], Answer] | None = None
    read: Callable[[Context, PullRequest], Answer] | None = None
    plan: Callable[[PullRequest], Spec] | None = None
    works_on_issues: bool = False


COMMANDS = {
    "compare": CommandEntry(plan=compare.spec),
    "trace": CommandEntry(plan=trace.spec, works_on_issues=True),
    "bisect": CommandEntry(plan=bisect.spec, works_on_issues=True),
    "reduce": CommandEntry(plan=reduce.spec, works_on_issues=True),
    "triage": CommandEntry(plan=triage.spec, works_on_issues=True),
    "watch": CommandEntry(read=watch.watch),
    "unwatch": CommandEntry(reply=watch.unwatch),
    "known": CommandEntry(reply=marks.known),
    "wrong": CommandEntry(reply=marks.wrong),
    "cancel": CommandEntry(reply=cancel.reply),
    "pages": CommandEntry(reply=lambda *_: Answer("pages")),
    "help": CommandEntry(reply=lambda *_: Answer("help")),
}
