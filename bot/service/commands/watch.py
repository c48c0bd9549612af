"""`/passblame watch` and `unwatch`: keep a pull request's reproducers in every sweep."""

from msgspec.structs import replace

from bot.service.context import Context
from bot.service.pull_request import PullRequest
from bot.service.sweeps import records
from bot.service.tickets import Answer, Ticket
from compiler.support.errors import PassblameError
from workers.fleet.jobs import Job

_MOST_WATCHED = 1000
_LARGEST = 1 << 20


def watch(context: Context, pull: PullRequest) -> Answer:
    ticket = pull.ticket
    pasted = pull.pasted()
    prefix = f"pr-{ticket.number}/" + (f"{ticket.comment}-" if pasted else "")
    reproducers = [replace(each, name=prefix + each.name) for each in pasted or pull.own_tests()]
    if not reproducers:
        raise PassblameError(
            "there is nothing to watch. Paste a reproducer in an mlir block, or add a .mlir test."
        )
    total = len(records.watched(context.redis, ticket.repo.name)) + len(reproducers)
    if total > _MOST_WATCHED or any(len(each.content) > _LARGEST for each in reproducers):
        raise PassblameError(
            f"a repository can watch {_MOST_WATCHED:,} reproducers of up to 1 MiB. "
            "Commit more, or larger ones, under [reproducers] paths."
        )
    records.watch(context.redis, ticket.repo.name, reproducers)
    code = "watching" if pull.config.sweep.schedule else "watching-unscheduled"
    return Answer(code, str(len(reproducers)))


def unwatch(context: Context, job: Job, ticket: Ticket) -> Answer:
    count = records.unwatch(context.redis, ticket.repo.name, f"pr-{ticket.number}/")
    return Answer("unwatched", str(count))
