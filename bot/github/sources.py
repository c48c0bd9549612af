"""Fetch commits from GitHub, and hand them to the workers as snapshots."""

import re
from urllib.parse import urlsplit

import msgspec
from github import GithubException

from bot.github.context import Context
from bot.store.requests import IssueRequest, MergeGroupRequest, Repo
from compiler.build.revision import Revision
from compiler.build.snapshot import write_snapshot
from compiler.build.store import transfer_folder
from compiler.host.git import (
    GitError,
    OpenSubmodule,
    Repository,
    Submodule,
    absolute_url,
    mirror_with,
)
from compiler.support.errors import PassblameError
from workers.fleet.ledger import Item
from workers.steps import Within


class FetchError(Exception):
    """git could not reach the repository. Unlike bad input, that is worth another try."""


def fetch(context: Context, repo: Repo, *refs: str) -> Repository:
    mirror = Repository.mirror(repo.clone_url, context.github.git_environment(repo), repo.name)
    try:
        mirror.fetch(repo.clone_url, *(f"+{ref}:{ref}" for ref in refs))
    except GitError as error:
        raise FetchError(str(error)) from None
    return mirror


def fetch_default_branch(context: Context, repo: Repo) -> tuple[Repository, str]:
    branch = f"refs/heads/{repo.default_branch}"
    mirror = fetch(context, repo, branch)
    return mirror, mirror.resolve(branch)


def open_repository(
    context: Context, name: str, *commits: str, within: Within | None = None
) -> Repository:
    """Open the repository's mirror, or a submodule's, with these commits fetched."""
    repo = context.records.repo(name)
    assert repo is not None
    sha = within.sha if within else commits[0]
    try:
        mirror = mirror_with(repo.clone_url, sha, context.github.git_environment(repo), repo.name)
    except GitError as error:
        raise FetchError(str(error)) from None
    if within is None:
        return mirror
    opener = _submodule_opener(context, repo, mirror, sha, is_trusted=False)
    return mirror.inner(sha, within.path, commits, opener)


def fetch_pull(context: Context, request: IssueRequest) -> tuple[Repository, str, str]:
    """Fetch a pull request. Return the local clone, the base branch's SHA and the head's SHA."""
    assert request.pull is not None
    branch, pull_ref = f"refs/heads/{request.pull.base_branch}", f"refs/pull/{request.number}/head"
    tags = ["refs/tags/*"] if ".." in request.line else []  # the ends of a range
    # A merge group's branch goes when the group does, so its commit is asked for below.
    pull_refs = [] if isinstance(request, MergeGroupRequest) else [pull_ref]
    mirror = fetch(context, request.repo, branch, *pull_refs, *tags)
    head = mirror.try_resolve(request.pull.head)
    if head is None and len(request.pull.head) >= 40:
        # It may have been pushed away since, or the ref may lag behind the API.
        try:
            mirror_with(request.repo.clone_url, request.pull.head, mirror.env, request.repo.name)
            head = mirror.resolve(request.pull.head)
        except GitError:
            head = None
    if head is None:
        raise PassblameError(f"the pull request has no commit {request.pull.head}.")
    return mirror, mirror.resolve(branch), head


def pull_requests_of(context: Context, name: str, sha: str) -> list[int]:
    """List the pull requests of this repository that merged the commit."""
    repo = context.records.repo(name)
    assert repo is not None
    try:
        pulls = context.github.repository(repo).get_commit(sha).get_pulls().get_page(0)
    except (GithubException, OSError):
        return []  # a link is not worth holding up the blame
    # For a fork, it can give those of the repository upstream.
    return [
        pull.number
        for pull in pulls
        if pull.merged_at
        and (pull.base.repo.id == repo.id or pull.base.repo.full_name.lower() == repo.name.lower())
    ]


def export(context: Context, item: Item) -> None:
    """Pack a commit and its submodules into the artifact store, for workers without git access."""
    if context.artifacts.touch(item.subject):
        return
    revision = msgspec.json.decode(item.payload, type=Revision)
    repo = context.records.repo(revision.repository)
    assert repo is not None
    mirror = open_repository(context, repo.name, revision.sha)
    opener = _submodule_opener(context, repo, mirror, revision.sha, revision.trusted)
    with transfer_folder() as folder:
        write_snapshot(mirror.trees(revision.sha, opener, revision.pin), folder / item.subject)
        context.artifacts.put(item.subject, folder / item.subject)


def _submodule_opener(
    context: Context, repo: Repo, mirror: Repository, sha: str, is_trusted: bool
) -> OpenSubmodule:
    urls = {mirror.folder: repo.clone_url}
    approved = _approved_submodules(context, repo, sha, mirror)
    nested: set[str] = set()

    def open_submodule(parent: Repository, submodule: Submodule) -> Repository:
        url = _over_https(absolute_url(submodule.url, urls[parent.folder]), repo.clone_url)
        # A pull request must not point our credentials at another repository, nor us at any host.
        is_approved = url in approved or (parent.folder != mirror.folder and url in nested)
        if not is_approved:
            raise PassblameError(
                f"the submodule '{submodule.path}' has a URL that the default branch does not "
                "have. Merge that change first."
            )
        try:
            inner = mirror_with(url, submodule.sha, mirror.env, repo.name)
        except GitError as error:
            raise PassblameError(
                f"cannot fetch the submodule '{submodule.path}': {error}."
            ) from None
        urls[inner.folder] = url
        query = ("for-each-ref", "--count=1", "--contains", submodule.sha, "refs/heads")
        branches = inner.text(*query)
        if branches or is_trusted:
            nested.update(_urls(inner, submodule.sha, url, repo))
        return inner

    return open_submodule


def _approved_submodules(context: Context, repo: Repo, sha: str, mirror: Repository) -> set[str]:
    if not mirror.submodules(sha):
        return set()
    tip = fetch_default_branch(context, repo)[1]
    commits = {tip, mirror.merge_base(tip, sha) or tip}
    return {url for each in commits for url in _urls(mirror, each, repo.clone_url, repo)}


def _urls(repository: Repository, sha: str, own_url: str, repo: Repo) -> set[str]:
    urls = (absolute_url(submodule.url, own_url) for submodule in repository.submodules(sha))
    return {_over_https(url, repo.clone_url) for url in urls}


def _over_https(url: str, clone_url: str) -> str:
    """Turn a submodule's SSH address into an https one, and refuse any other scheme."""
    host = urlsplit(clone_url)
    if ssh := re.fullmatch(rf"(?:ssh://)?git@{re.escape(host.hostname or '')}[:/](.*)", url):
        return f"{host.scheme}://{host.netloc}/{ssh.group(1)}"
    if urlsplit(url).scheme not in ("https", host.scheme):
        raise PassblameError(f"the submodule URL '{url}' is not an https one.")
    return url
