"""`/passblame compare`: the merge base against the head, so that the PR is the only variable."""

from bot.service.pull_request import PullRequest
from compiler.project import lit_tests
from workers.flows.compare import CompareSpec


def plan(pull: PullRequest) -> CompareSpec:
    base, head = pull.side(pull.base), pull.side(pull.head)
    reproducers, skipped = pull.reproducers()
    return CompareSpec(
        base=base,
        head=head,
        reproducers=reproducers,
        options=pull.options(len(reproducers)),
        skipped=skipped,
        tests=lit_tests(pull.repository, pull.base, pull.head),
        lit=pull.config.lit,
        offers_test=True,
    )
