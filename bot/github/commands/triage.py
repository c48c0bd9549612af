"""`/passblame triage [OLD..NEW]`: the pass, the commit and a test, in one comment."""

from bot.github.commands import bisect, reduce
from bot.github.commands.pull_request import PullRequest
from bot.store.requests import CommentRequest
from workers.flows.triage import TriageSpec


def spec(pull: PullRequest) -> TriageSpec:
    request = pull.request
    is_failure = isinstance(request, CommentRequest) and request.tells_of_failure
    wants_failure = is_failure and not pull.command.checks
    return TriageSpec(search=bisect.spec(pull), seconds=reduce.SECONDS, wants_failure=wants_failure)
