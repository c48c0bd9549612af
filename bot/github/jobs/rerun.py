"""The "Re-run" button of a check run stands for the command that made that run."""

from msgspec.structs import replace

from bot.github.context import Context
from bot.store.requests import CommentRequest, SweepRequest, request_of


def as_first_asked(context: Context, request: CommentRequest) -> CommentRequest | None:
    """For a click on "Re-run", restore the original command. None if it is no longer known."""
    job = context.jobs.get(request.rerun_of or "")
    first = job and request_of(job)
    if not first or isinstance(first, SweepRequest) or first.repo.name != request.repo.name:
        return request if request.number and request.line else None
    request = replace(request, number=first.number, line=first.line)
    return replace(request, blocks=first.blocks, pasted_command=first.pasted_command)
