"""A pull request, with its commits at hand: what commands make their specs from."""

import posixpath
import re
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from bot.github.events.bot_command import BotCommand
from bot.github.events.pasted import ignore
from bot.store.requests import (
    SCRIPT_FENCE,
    CommentRequest,
    IssueRequest,
    MergeGroupRequest,
    WhyIgnored,
    is_on_issue,
)
from compiler.commands.options import TraceOptions
from compiler.commands.pasted import read_command
from compiler.commands.reading import parse_reproducers
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import SCRIPT_SUFFIX, without_version
from compiler.config import Config
from compiler.host.git import Repository
from compiler.project.change import Change, Selection
from compiler.project.files import changed_tests, load_reproducers, no_reproducer
from compiler.project.options import options_of
from compiler.support.errors import PassblameError
from workers.plan import Project

_MOST_REPRODUCERS = 20_000
_MOST_EXPLAINED = 100
_MOST_BYTES = 128 << 20


@dataclass(frozen=True)
class PullRequest:
    repository: Repository
    request: IssueRequest
    command: BotCommand
    config: Config  # the base branch's
    tip: str  # of the base branch
    base: str  # the merge base
    head: str
    builders: int  # how many builds the fleet makes at once
    has_pages: bool

    @property
    def project(self) -> Project:
        """Return the repository with its configuration, trusting only default-branch commits."""
        assert self.request.pull is not None
        repo, base_branch = self.request.repo, self.request.pull.base_branch
        project = partial(Project, self.repository, repo.name, self.config, self.tip)
        own = f"refs/pull/{self.request.number}"
        if base_branch == repo.default_branch:
            return project("ancestors", (own,))
        return project("none", (f"refs/heads/{base_branch}", own))

    def resolve(self, name: str) -> str:
        """Resolve a name to a commit of the base branch or this pull request, and of no other."""
        assert self.request.pull is not None
        head = re.escape(self.request.pull.head_branch or "HEAD")
        sha = self.repository.try_resolve(re.sub(rf"^(?:HEAD|{head})(?=[~^]|$)", self.head, name))
        ends = self.tip, self.head
        if sha is None or not any(self.repository.is_ancestor(sha, end) for end in ends):
            raise PassblameError(
                f"'{name}' is not a commit of the base branch or of this pull request."
            )
        return sha

    def options(self, reproducers: int = 1) -> TraceOptions:
        is_few = reproducers <= _MOST_EXPLAINED
        options = options_of(self.config, self.command.checks, diffs=self.has_pages and is_few)
        return self.project.with_runner(replace(options, patterns=is_few))

    def own_tests(self) -> list[Reproducer]:
        entries = changed_tests(self.repository, self.base, self.head, self.config)
        args = self.command.args
        return load_reproducers(self.repository, self.head, entries, args, self.config)[0]

    @property
    def change(self) -> Change:
        # What is ahead in a merge queue will be on the base branch by then.
        tip = self.base if isinstance(self.request, MergeGroupRequest) else self.tip
        return Change(self.repository, tip, self.base, self.head)

    def selection(self) -> Selection:
        """Gather the reproducers to run: pasted, configured, and changed by the pull request."""
        pasted = self.pasted()
        if is_on_issue(self.request) or self.command.files:
            return Selection(reproducers=pasted or self._refuse_an_empty_issue())
        # Arguments that come with a pasted reproducer are for that one.
        args = None if pasted else self.command.args
        found = self.change.select(args, self.config, (_MOST_REPRODUCERS, _MOST_BYTES))
        if not pasted and not found.reproducers:
            raise PassblameError(
                no_reproducer(self.config, found.skipped)
                if found.skipped
                else "there is no reproducer. Paste one in a fenced mlir block, add a .mlir test, "
                "or configure [reproducers] paths."
            )
        return replace(found, reproducers=pasted + found.reproducers)

    def pasted_or_all(self) -> Selection:
        return Selection(pasted) if (pasted := self.pasted()) else self.selection()

    def pasted(self) -> list[Reproducer]:
        """Return the reproducers that the comment pastes in code blocks, or names by path."""
        found = [
            reproducer
            for number, block in enumerate(self.request.blocks, 1)
            for reproducer in _parse_block(number, block, self.request, self.command, self.config)
        ]
        return found + [each for path in self.command.files for each in self._named(path)]

    def _named(self, path: str) -> list[Reproducer]:
        path = posixpath.normpath(path).lstrip("/")
        entries = [each for each in self.repository.entries(self.head, path) if each.path == path]
        config = replace(self.config, reproducers=replace(self.config.reproducers, paths=(path,)))
        given = entries, self.command.args, config
        found, skipped = load_reproducers(self.repository, self.head, *given)
        if not found:
            reason = skipped[0].reason if skipped else f"{self.head[:10]} has no such file."
            raise PassblameError(f"{path}: {reason}")
        return found

    def _refuse_an_empty_issue(self) -> NoReturn:
        lacks_command = any(each.what == "no-pipeline" for each in self.request.ignored)
        raise PassblameError(
            "the IR comes with no command. Give the compiler's arguments after `--`."
            if lacks_command
            else "neither the comment nor the issue has IR. Paste it in a fenced mlir block."
        )


def with_runnable_blocks(
    request: CommentRequest, command: BotCommand, config: Config
) -> CommentRequest:
    """Add a comment's untagged code blocks to its reproducers, or if unrunnable to `ignored`."""
    blocks, ignored = list(request.blocks), list(request.ignored)
    for block in request.untagged:
        try:
            _parse_block(len(blocks) + 1, block, request, command, config)
        except PassblameError:
            why: WhyIgnored = "no-python" if block.startswith(SCRIPT_FENCE) else "no-pipeline"
            ignored.append(ignore(why, block.removeprefix(SCRIPT_FENCE)))
        else:
            blocks.append(block)
    return replace(request, blocks=blocks, untagged=[], ignored=ignored)


def _parse_block(
    number: int, block: str, request: IssueRequest, command: BotCommand, config: Config
) -> list[Reproducer]:
    stem = f"{'issue-block' if is_on_issue(request) else 'comment'}-{number}"
    if block.startswith(SCRIPT_FENCE):
        if config.build and re.search(r"(?:opt|compile)$", without_version(config.build.tool)):
            raise PassblameError("the project's tool is no Python.")
        script = block.removeprefix(SCRIPT_FENCE).encode()
        return parse_reproducers(stem + SCRIPT_SUFFIX, script, command.args or (), Config())
    name = f"{stem}.mlir"
    bare = replace(config, reproducers=replace(config.reproducers, args=None))
    found = parse_reproducers(name, block.encode(), command.args, bare)
    texts = [request.pasted_command] * bool(request.pasted_command)
    if found[0].why_unreadable:
        found[0].require_arguments()
    if found[0].args is None:
        given = read_command(texts.pop(), {}, None) if texts else None
        found = parse_reproducers(name, block.encode(), given, config)
    if isinstance(request, CommentRequest) and not request.is_pull and command.args is None:
        for order, text in enumerate([*texts, *request.other_commands], 2):
            more = parse_reproducers(name, block.encode(), read_command(text, {}, None), config)
            if all((each.args, each.stages) != (more[0].args, more[0].stages) for each in found):
                found += [replace(each, name=f"{each.name} (command {order})") for each in more]
    for reproducer in found:
        reproducer.require_arguments()
    # Its author may be anyone, so it gets no more than a RUN line does.
    return [replace(each, is_own_command=False) for each in found]
