"""The main action's only step with a token: fetch the base's submodules and LFS files.

actions/checkout gets those of the head alone, and removes its token when it ends.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

from bot.cli.actions import runner
from bot.cli.actions.checkout import (
    CHANGE_EVENTS,
    base_of_merge_group,
    ends_of_change,
    given_arguments,
    open_checkout,
)
from bot.cli.actions.runner import Annotation
from compiler.host.git import GitError, Repository, Submodule, local_copies, url_of
from compiler.host.git_settings import settings_as_environment, token_setting
from compiler.support.errors import PassblameError


def run(_: Path) -> int:
    if runner.variable("GITHUB_EVENT_NAME") not in CHANGE_EVENTS:
        return 0
    try:
        repository = open_checkout(given_arguments()[1].repo)
    except PassblameError:
        return 0  # the next step says so, in a report
    _give_git_the_token(repository)
    try:
        if (base := base_of_merge_group()) and not repository.try_resolve(base):
            _fetch_commit(repository, "origin", base)
        for sha in ends_of_change(repository):
            repository.trees(sha, _open_submodule)
    except PassblameError as error:
        way_out = "If that is private, give the input `token` one that can read it."
        runner.annotate(Annotation("warning", f"{str(error).rstrip('.')}. {way_out}"))
    return 0


def _give_git_the_token(repository: Repository) -> None:
    server = runner.variable("GITHUB_SERVER_URL")
    settings = [(f"url.{server}/.insteadOf", f"git@{urlsplit(server).hostname}:")]
    # A workflow's own checkout may have left a token, and GitHub refuses a request with two.
    has_own = repository.try_text("config", "--get-urlmatch", "http.extraheader", server)
    if (token := os.environ.get("GITHUB_TOKEN")) and not has_own:
        settings.append(token_setting(server, token))
    os.environ.update(settings_as_environment(settings))


def _open_submodule(parent: Repository, submodule: Submodule) -> Repository:
    """Open a submodule with this one commit in it, where the command line would get all history."""
    url, copies = url_of(parent, submodule), local_copies(parent, submodule)
    inner = next((each for each in copies if each.try_resolve(submodule.sha)), None)
    inner = inner or next(iter(copies), None) or Repository.mirror(url)
    if inner.url:
        inner.run("config", "remote.origin.url", url)
    if not inner.try_resolve(submodule.sha):
        try:
            _fetch_commit(inner, url, submodule.sha)
        except GitError as error:
            raise GitError(f"cannot fetch the submodule '{submodule.path}': {error}") from None
    return inner


def _fetch_commit(repository: Repository, remote: str, sha: str) -> None:
    flags = ("--quiet", "--no-tags", "--no-recurse-submodules", "--depth=1")
    repository.run("fetch", *flags, "--", remote, f"{sha}:refs/pinned/{sha}")
