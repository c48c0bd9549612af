"""`/passblame compare`: the merge base against the head, so that the PR is the only variable."""

from bot.github.commands.pull_request import PullRequest
from workers import plan
from workers.flows.compare import CompareSpec


def spec(pull: PullRequest) -> CompareSpec:
    project, selection = pull.project, pull.selection()
    base, head = project.side(pull.base), project.side(pull.head)
    options = pull.options(len(selection.reproducers))
    return plan.compare_commits(
        project, pull.change, base, head, selection, options, pasted=pull.pasted()
    )
