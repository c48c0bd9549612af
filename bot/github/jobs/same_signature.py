"""Which open issue has the problem that a triage found: a sweep's, or one triaged earlier."""

from github import GithubException

from bot.github.api import may_pass
from bot.github.context import Context
from bot.store.requests import IssueRequest
from compiler.model.problem import Problem
from workers.flows.sweep.model import problem_id


def earlier_issue(context: Context, request: IssueRequest, problem: Problem) -> int | None:
    """Return an open issue with the same problem, or else record this issue as the first."""
    sweeps = context.records.sweeps(request.repo.name)
    triaged = sweeps.problem(f"triage-{problem_id(problem)}")
    for number in (sweeps.problem(problem_id(problem)).issue(), triaged.issue()):
        if number not in (None, request.number) and _is_open(context, request, number or 0):
            return number
    triaged.set_issue(request.number)
    return None


def _is_open(context: Context, request: IssueRequest, number: int) -> bool:
    try:
        return context.github.repository(request.repo).get_issue(number).state == "open"
    except GithubException as error:
        if may_pass(error):
            raise
        return False  # deleted, or moved elsewhere
