"""How much a job's next write matters, when there is not room for all."""

from bot.store.budget import Priority
from bot.store.requests import IssueRequest, PushRequest
from workers.fleet.jobs import Job


def priority_of(job: Job, request: IssueRequest) -> Priority:
    if job.is_active:
        return "progress"
    is_forks_push = isinstance(request, PushRequest) and request.pull and request.pull.is_fork
    return "stranger" if is_forks_push or is_turned_away(request) else "report"


def is_turned_away(request: IssueRequest) -> bool:
    return request.answer is not None and request.answer.code == "no-permission"
