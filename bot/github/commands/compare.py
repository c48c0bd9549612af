"""`/passblame compare`: the merge base against the head, so that the PR is the only variable."""

import re

from msgspec.structs import replace

from bot.github.commands.pull_request import PullRequest
from workers import plan
from workers.flows.compare import CompareSpec

_NO_FUNCTIONAL_CHANGE = re.compile(
    r"(?<!non-)(?<!not )(?<!mostly )(?<!almost )\bNFCI?\b(?!-ish)", re.IGNORECASE
)


def spec(pull: PullRequest) -> CompareSpec:
    project, selection = pull.project, pull.selection()
    base, head = project.side(pull.base), project.side(pull.head)
    options = pull.options(len(selection.reproducers))
    pasted = pull.pasted()
    spec = plan.compare_commits(project, pull.change, base, head, selection, options, pasted=pasted)
    assert pull.request.pull is not None
    is_nfc = bool(_NO_FUNCTIONAL_CHANGE.search(pull.request.pull.title))
    expects_same = pull.command.expects_same or is_nfc
    return replace(spec, expects_same=expects_same, compares_times=pull.command.compares_times)
