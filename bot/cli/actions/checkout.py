"""The job's checkout, and the two commits in it that an event asks to compare."""

import os
import shlex
from argparse import Namespace
from pathlib import Path

import msgspec

from bot.cli.actions import runner
from bot.cli.parser import make_parser
from compiler.host.git import Repository
from compiler.support.errors import PassblameError

CHANGE_EVENTS = ("pull_request", "merge_group")
# Only these write a cache that every pull request into the branch can read.
BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")


class _MergeGroup(msgspec.Struct):
    base_sha: str


class _Event(msgspec.Struct):
    merge_group: _MergeGroup


def given_arguments() -> tuple[list[str], Namespace]:
    """Return the input `arguments`, and what they mean to `passblame compare`."""
    try:
        arguments = shlex.split(os.environ.get("PASSBLAME_ARGUMENTS", ""))
    except ValueError as error:
        raise PassblameError(
            f"cannot read the input `arguments`: {str(error).lower()}. Quote it as in a shell."
        ) from None
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    try:
        return arguments, make_parser().parse_args(["compare", "--json", *own])
    except SystemExit:
        raise PassblameError(
            "`passblame compare` does not take the input `arguments`. The job's log says why."
        ) from None


def open_checkout(folder: str) -> Repository:
    _trust_other_owners()
    try:
        return Repository.find(folder)
    except PassblameError as error:
        raise PassblameError(f"{error} Or leave the input `checkout` on.") from None


def base_of_merge_group() -> str | None:
    if runner.variable("GITHUB_EVENT_NAME") != "merge_group":
        return None
    event = Path(runner.variable("GITHUB_EVENT_PATH")).read_bytes()
    return msgspec.json.decode(event, type=_Event).merge_group.base_sha


def ends_of_change(repository: Repository) -> tuple[str, str]:
    # A queue that rebases puts all of a pull request's commits on the base.
    base = repository.try_resolve(base_of_merge_group() or "HEAD^1")
    head = repository.resolve("HEAD")
    # On any other commit, the first parent is not the base, and the answer would be wrong.
    if base is None or head != runner.variable("GITHUB_SHA"):
        raise PassblameError(
            "the checkout is not the pull request's merge commit with its parents. "
            "Give actions/checkout `fetch-depth: 2` and no `ref`."
        )
    return base, head


def _trust_other_owners() -> None:
    """Have git read a workspace that belongs to the runner's user, as it does in a container.

    Before 2.38, git takes this setting only from a global configuration.
    """
    file = Path(runner.variable("RUNNER_TEMP"), "passblame.gitconfig")
    own = os.environ.get("GIT_CONFIG_GLOBAL")
    if own != str(file):
        file.write_text("[safe]\ndirectory = *\n")
        for included in [own] if own else ["~/.config/git/config", "~/.gitconfig"]:
            Repository(file.parent).run(
                "config", "-f", str(file), "--add", "include.path", included
            )
        os.environ["GIT_CONFIG_GLOBAL"] = str(file)
