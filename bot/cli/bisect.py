"""`passblame bisect`"""

import sys
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace

from bot.cli.building import file_or_committed, journal_for, project_at, project_options, run_flow
from bot.cli.inputs import nearest_config, reproducers_in, trace_options
from bot.cli.output import show
from bot.cli.releases import all_releases
from compiler.backends.program import Compiler
from compiler.build import pip
from compiler.build.identity import digest, file_digest, prebuilt_digest
from compiler.host.git import Repository
from compiler.host.history import first_parents
from compiler.host.home import remove_unused, state_folder
from compiler.project.files import config_at
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.bisect.flow import bisect
from workers.flows.bisect.model import BisectSpec, Commits, Releases, Tools
from workers.keys import stable_bytes

_SECONDS_TO_RESUME = 90 * 86400


def run(options: Namespace) -> int:
    if options.every and (options.follow or options.descend or options.verify_revert):
        raise PassblameError("--every takes no --follow, --descend or --verify-revert.")
    if options.pip:
        spec = _of_releases(options)
    elif options.tool and (options.old or options.new):
        raise PassblameError("give either --old and --new, or several --tool.")
    else:
        spec = _of_tools(options) if options.tool else _of_commits(options)
    spec = replace(spec, workers=options.parallel, max_builds=options.max_builds)
    spec = replace(spec, verify_revert=options.verify_revert, follow=options.follow)
    spec = replace(spec, every=options.every)
    newest = spec.line.new if isinstance(spec.line, Commits) else None
    journal = journal_for(state_folder("bisections") / f"{_identity(spec)}.jsonl", newest)
    if len(journal) > 1:
        print("Going on with the bisection that was interrupted.", file=sys.stderr)
    report = run_flow(lambda observed: bisect(spec, observed), options, journal)
    show(report, options)
    journal.discard()
    remove_unused(state_folder("bisections"), _SECONDS_TO_RESUME)
    return report.exit_status


def _of_releases(options: Namespace) -> BisectSpec:
    tool, *others = options.tool or [None]
    if others or options.descend or options.verify_revert:
        raise PassblameError("--pip takes at most one --tool, and no --descend or --verify-revert.")
    config = nearest_config(options, options.file)
    reproducers = reproducers_in(options.file, options, config)
    wanted = trace_options(options, config)
    like, versions = all_releases(options, tool)
    ends = options.old or versions[0], options.new or versions[-1]
    old, new = (versions.index(pip.among(each, versions, like.wheels)) for each in ends)
    if old >= new:
        raise PassblameError(
            f"{versions[old]} is not older than {versions[new]}. Give an earlier --old, "
            "or a later --new."
        )
    line = Releases(like, versions[old : new + 1], has_old_end=options.old is not None)
    return BisectSpec(line=line, reproducers=reproducers, options=wanted)


def _of_tools(options: Namespace) -> BisectSpec:
    if len(set(options.tool)) < max(len(options.tool), 2):
        raise PassblameError(
            "give --tool for each of two or more different compilers, oldest first."
        )
    config = nearest_config(options, options.file)
    reproducers = reproducers_in(options.file, options, config)
    wanted = trace_options(options, config)
    plan.prebuilt_sides(options.tool, reproducers, wanted)  # refuses bad usage
    if options.descend:
        raise PassblameError("--descend needs commits. Give --old and --new, not --tool.")
    reproducers = plan.for_any_of(options.tool, reproducers)
    return BisectSpec(line=Tools(options.tool), reproducers=reproducers, options=wanted)


def _of_commits(options: Namespace) -> BisectSpec:
    if options.every and not options.old:
        raise PassblameError("--every needs an old end among commits. Give it with --old.")
    repository = Repository.find(options.repo)
    new = repository.resolve(options.new or "HEAD")
    old = repository.resolve(options.old) if options.old else None
    if old is not None:
        first_parents(repository, old, new)  # refuses a range that is none
    # One recipe must build the whole range, and the newest is the likeliest to.
    config_sha = old if old and config_at(repository, new) is None else new
    project = project_at(options, repository, config_sha)
    reproducers = file_or_committed(options.file, options, project, new)
    line = plan.commits(project, old, new, options.descend)
    return BisectSpec(line=line, reproducers=reproducers, options=project_options(options, project))


def _identity(spec: BisectSpec) -> str:
    """Hash a bisection's inputs, but not its budget, into the name of its resume file."""
    spec = replace(spec, workers=1, max_builds=None, verify_revert=False)
    if isinstance(spec.line, Commits):
        spec = replace(spec, line=replace(spec.line, descend=False))
    files = [file_digest(Path(each.path)) for each in spec.reproducers if each.path]
    commands = spec.line.commands if isinstance(spec.line, Tools) else []
    tools = [prebuilt_digest(Compiler.from_command(command)) for command in commands]
    return digest(stable_bytes(spec), files, tools)
