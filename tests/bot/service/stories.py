"""The two stories behind the project, as conversations on the example compiler."""

from tests.bot.service.conversation import report_for, text_of
from tests.helpers import git

BUILD_SECONDS = 900


def say(pull, text):
    return report_for(pull.say(text), BUILD_SECONDS)


def zero_sized_dimension(repository):
    """A guard makes a crash go away. Where did the zero come from?"""
    pull = repository.open_pull("pr/guard-zero-dim")
    yield "/passblame compare", say(pull, "/passblame compare")
    command = f"/passblame bisect {git(repository.source, 'rev-parse', '--short', 'v0.1')}..main"
    yield command, say(pull, command)


def duplicate_locations(repository):
    """A fork fixes forty duplicate locations. Then the base moves, and hides the bug."""
    pull = repository.open_pull("pr/unique-slice-locations", by="contributor", fork=True)
    yield "/passblame compare", say(pull, "/passblame compare")
    command = f"/passblame compare {pull.head}"
    yield command, say(pull, command)

    repository.push("duplicates-hidden")
    command = f"/passblame compare {pull.push('pr/unique-slice-locations-rebased')}"
    yield command, say(pull, command)
    yield None, text_of(pull.wait_for("started by itself", seconds=BUILD_SECONDS))
