"""The pull request that brought a commit. The number in its subject may be another repository's."""

from github import GithubException

from bot.github.context import Context


def pull_requests_of(context: Context, name: str, sha: str) -> list[int]:
    """Only merged ones: GitHub also lists the open pull requests that hold the commit."""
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
        if pull.merged_at and pull.base.repo.full_name.lower() == repo.name.lower()
    ]
