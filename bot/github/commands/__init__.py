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
class Entry:
    """A command replies at once, or once it has read the commits, or plans a flow."""

    reply: Callable[[Context, Job, CommentRequest], Answer] | None = None
    read: Callable[[Context, PullRequest], Answer] | None = None
    plan: Callable[[PullRequest], Spec] | None = None
    works_on_issues: bool = False


COMMANDS = {
    "compare": Entry(plan=compare.spec),
    "trace": Entry(plan=trace.spec, works_on_issues=True),
    "bisect": Entry(plan=bisect.spec, works_on_issues=True),
    "reduce": Entry(plan=reduce.spec, works_on_issues=True),
    "triage": Entry(plan=triage.spec, works_on_issues=True),
    "watch": Entry(read=watch.watch),
    "unwatch": Entry(reply=watch.unwatch),
    "known": Entry(reply=marks.known),
    "wrong": Entry(reply=marks.wrong),
    "cancel": Entry(reply=cancel.reply),
    "pages": Entry(reply=lambda *_: Answer("pages")),
    "help": Entry(reply=lambda *_: Answer("help")),
}
