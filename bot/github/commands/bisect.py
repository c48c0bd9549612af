"""`/passblame bisect [OLD..NEW]`, and the bisections that follow a comparison unasked."""

import re

from bot.github.commands.pull_request import PullRequest
from bot.store.requests import FollowUp
from compiler.host.history import first_parents
from compiler.regressions import follow_of
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.bisect.model import BisectSpec
from workers.flows.bisect.subjects import to_follow

_MOST_REPRODUCERS = 20


def spec(pull: PullRequest) -> BisectSpec:
    ranges = [word for word in pull.command.operands if ".." in word]
    if ranges:
        old_name, dots, new_name = re.split(r"(\.\.\.?)", ranges[0], maxsplit=1)
        old, new = pull.resolve(old_name) if old_name else None, pull.resolve(new_name or "HEAD")
        if old is not None and dots == "...":
            old = pull.repository.merge_base(old, new) or old
        if old is not None:
            first_parents(pull.repository, old, new)  # refuses a range that is none
        line = plan.commits(pull.project, old, new, pull.command.descend)
    else:
        line = plan.commits(
            pull.project, None, pull.head, pull.command.descend, try_first=pull.base
        )
    reproducers = pull.pasted_or_all().reproducers
    if len({each.file_name for each in reproducers}) > _MOST_REPRODUCERS:
        raise PassblameError(
            f"there are {len(reproducers)} reproducers. Paste the one to bisect in an mlir block."
        )
    return BisectSpec(
        line=line,
        reproducers=reproducers,
        options=pull.options(),
        workers=pull.builders,
        max_builds=pull.config.bisect.max_builds,
        verify_revert=pull.command.verify_revert,
        follow=pull.command.follow,
    )


def follow_up(pull: PullRequest, asked: FollowUp) -> BisectSpec | None:
    """Plan the bisection that follows a comparison unasked. None if it is off, or has no range."""
    repository, budget = pull.repository, pull.config.bisect.automatic_builds
    if not budget or not repository.is_ancestor(asked.old, asked.new):
        return None
    commits = int(repository.text("rev-list", "--count", f"{asked.old}..{asked.new}"))
    if asked.why == "regressed" and commits < 2:
        return None
    everything = pull.selection().reproducers
    own = (each for each in everything if each.name == asked.reproducer)
    reproducers = [part for each in own for part in to_follow(each, asked.problem, everything)]
    return BisectSpec(
        line=plan.commits(pull.project, asked.old, asked.new, descend=False),
        reproducers=reproducers,
        options=pull.options(),
        problem=asked.problem,
        follow=follow_of(asked.problem),
        workers=min(pull.builders, max(budget // 4, 1)),  # builds side by side tell less each
        max_builds=budget,
    )
