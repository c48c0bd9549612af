"""`/passblame trace`: the story of each reproducer on the head."""

from bot.service.pull_request import PullRequest
from workers.flows.trace import TraceSpec


def plan(pull: PullRequest) -> TraceSpec:
    side, pasted = pull.side(pull.head), pull.pasted()
    reproducers, skipped = (pasted, []) if pasted else pull.reproducers()
    return TraceSpec(
        side=side, reproducers=reproducers, options=pull.options(len(reproducers)), skipped=skipped
    )
