"""What a comparison leaves open, and a bisection can answer."""

from collections.abc import Iterator

from bot.store.requests import FollowUp, IssueRequest
from compiler.model.problem import may_be, problems_in
from workers.flows.compare import CompareReport


def follow_ups(request: IssueRequest, report: CompareReport) -> Iterator[FollowUp]:
    base, head, previous = report.base.sha or "", report.head.sha or "", request.previous
    settled = [result for result in report.ranked if result.verdict != "inconclusive"]
    regressions = (
        FollowUp("regressed", result.reproducer, problem, base, head)
        for result in settled
        if result.is_worse
        for problem in result.new_problems
    )
    # A maintainer has vouched for a fork's head, not for each commit on the way to it.
    if request.pull and not request.pull.is_fork and (found := next(regressions, None)):
        yield found
    if previous is None or previous.base == base:
        return
    losses = (
        FollowUp("base-moved", result.reproducer, problem, previous.base, base)
        for result in settled
        for problem in previous.base_problems.get(result.reproducer, ())
        if result.base
        and not any(may_be(problem, each, result.base) for each in problems_in(result.base))
    )
    if found := next(losses, None):
        yield found
