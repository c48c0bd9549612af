"""`/passblame compare`: the merge base against the head, so that the PR is the only variable."""

from bot.service.pull_request import PullRequest
from compiler.project.files import lit_tests
from workers.flows.compare import CompareSpec


def plan(pull: PullRequest) -> CompareSpec:
    base, head = pull.side(pull.base), pull.side(pull.head)
    selection = pull.selection()
    return CompareSpec(
        base=base,
        head=head,
        reproducers=selection.reproducers,
        options=pull.options(len(selection.reproducers)),
        skipped=selection.skipped,
        pasted=[each.name for each in pull.pasted()],
        newer=selection.newer,
        reproducer_changes=selection.changes,
        config_change=pull.change.config_change(),
        tests=lit_tests(pull.repository, pull.base, pull.head),
        lit=pull.config.lit,
        offers_test=True,
    )
