"""A `(#123)` in a commit's subject is linked only if GitHub gives that pull request for it."""

from argparse import Namespace
from functools import partial
from types import SimpleNamespace

from bot.cli.building import run_flow
from bot.github.api import GitHub
from bot.github.sources import pull_requests_of
from bot.settings import Settings
from compiler.commands.options import TraceOptions
from compiler.commands.reading import parse_reproducers
from compiler.host.git import Repository
from compiler.project.files import config_at
from tests.stand_in.github import GitHub as StandIn
from tests.support.submodules import BAD, BUG, GOOD
from workers import plan
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectSpec
from workers.perform import Machine


def test_only_the_pull_request_that_merged_the_commit_is_linked(project, tmp_path, monkeypatch):
    old = project.commit(GOOD)
    with StandIn(tmp_path / "github") as stand_in:
        hosted = stand_in.create_repository(project.folder)
        new = project.commit(BAD, message="Take a change from upstream (#123)")
        pull = hosted.open_pull()
        for name, value in stand_in.environment().items():
            monkeypatch.setenv(name, value)
        github = GitHub(Settings.read())
        context = SimpleNamespace(github=github, records=SimpleNamespace(repo=github.describe))
        machine = Machine()
        machine.pull_requests = lambda _, sha: pull_requests_of(context, hosted.full_name, sha)
        repository = Repository(project.folder)
        config = config_at(repository, new)
        line = plan.commits(
            plan.Project(repository, str(project.folder), config, new), old, new, False
        )
        reproducers = parse_reproducers("bug.mlir", BUG.encode(), None, config)
        spec = BisectSpec(line=line, reproducers=reproducers, options=TraceOptions())

        def linked():
            report = run_flow(partial(bisect, spec), Namespace(jobs=1), machine=machine)
            return report.commit.pull_request

        assert linked() is None
        pull.merge()
        assert linked() == pull.number
        stand_in.fail("repos/list-pull-requests-associated-with-commit", 502)
        assert pull_requests_of(context, hosted.full_name, new) == []
