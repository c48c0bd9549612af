"""`/passblame trace`: the story of each reproducer on the head."""

from bot.github.commands.pull_request import PullRequest
from workers.flows.trace import TraceSpec


def spec(pull: PullRequest) -> TraceSpec:
    side, pasted = pull.project.side(pull.head), pull.pasted()
    reproducers, skipped = (pasted, []) if pasted else pull.reproducers()
    return TraceSpec(
        side=side, reproducers=reproducers, options=pull.options(len(reproducers)), skipped=skipped
    )
