"""`/passblame reduce`: a minimal reproducer, as a LIT test that both builds have run."""

from bot.github.commands.pull_request import PullRequest
from workers import plan
from workers.flows.reduce import ReduceSpec

SECONDS = 300


def spec(pull: PullRequest) -> ReduceSpec:
    sides = [pull.project.side(sha) for sha in dict.fromkeys((pull.head, pull.base))]
    reproducers = pull.pasted() or pull.reproducers()[0]
    return plan.reduce(sides, reproducers, pull.options(), seconds=SECONDS, wants_test=True)
