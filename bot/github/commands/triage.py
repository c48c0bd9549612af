"""`/passblame triage [OLD..NEW]`: the pass, the commit and a test, in one comment."""

from bot.github.commands import bisect, reduce
from bot.github.commands.pull_request import PullRequest
from workers.flows.triage import TriageSpec


def spec(pull: PullRequest) -> TriageSpec:
    return TriageSpec(search=bisect.spec(pull), seconds=reduce.SECONDS)
