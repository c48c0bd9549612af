"""`/passblame trace`: the story of each reproducer on the head."""

from bot.github.commands.pull_request import PullRequest
from workers.flows.trace import TraceSpec


def spec(pull: PullRequest) -> TraceSpec:
    side, found = pull.project.side(pull.head), pull.pasted_or_all()
    options, skipped = pull.options(len(found.reproducers)), found.skipped
    return TraceSpec(side=side, reproducers=found.reproducers, options=options, skipped=skipped)
