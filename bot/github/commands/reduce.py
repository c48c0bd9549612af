"""`/passblame reduce`: a minimal reproducer, as a LIT test that both builds have run."""

from bot.github.commands.pull_request import PullRequest
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.reduce import ReduceSpec

SECONDS = 300


def spec(pull: PullRequest) -> ReduceSpec:
    sides = [pull.project.side(sha) for sha in dict.fromkeys((pull.head, pull.base))]
    if pull.command.follow and not sides[1:]:
        raise PassblameError(
            f"`reduce {pull.command.follow}` compares a pull request with its base."
        )
    reproducers = pull.pasted_or_all().reproducers
    return plan.reduce(sides, reproducers, pull.options(), SECONDS, True, pull.command.follow)
