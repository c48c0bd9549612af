"""A stand-in for GitHub on 127.0.0.1, held to GitHub's published OpenAPI description."""

from tests.stand_in.github import GitHub
from tests.stand_in.model import Comment, PullRequest, Repository

__all__ = ["Comment", "GitHub", "PullRequest", "Repository"]
