"""`/passblame reduce`: a minimal reproducer, as a LIT test that both builds have run."""

from bot.service.pull_request import PullRequest
from workers.flows.reduce import ReduceSpec

_SECONDS = 300


def plan(pull: PullRequest) -> ReduceSpec:
    return ReduceSpec(
        sides=[pull.side(pull.head), pull.side(pull.base)],
        reproducers=pull.pasted() or pull.reproducers()[0],
        options=pull.options(),
        seconds=_SECONDS,
        wants_test=True,
    )
