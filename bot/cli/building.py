"""What the commands that build revisions share."""

from argparse import Namespace
from collections.abc import Callable, MutableMapping
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from bot.cli.inputs import made_safe, read_config, reproducers_in, trace_options
from bot.cli.output import StatusLine
from compiler.build.builder import STARTS
from compiler.build.releases import Release
from compiler.build.revision import Build, Revision
from compiler.commands.options import TraceOptions
from compiler.commands.reading import parse_reproducers
from compiler.commands.reproducer import Reproducer, as_projects
from compiler.config import CONFIG_NAME, Config
from compiler.host.git import Repository
from compiler.host.lfs import is_pointer
from compiler.project.files import as_committed, config_at
from compiler.support.errors import PassblameError
from workers.flows.observations import Observations
from workers.inline import drive
from workers.journal import Journal
from workers.perform import Machine
from workers.plan import Project
from workers.steps import (
    BatchStep,
    BuildStep,
    FirstPassStep,
    Listing,
    LocateStep,
    Observation,
    ReduceStep,
    Step,
    TraceStep,
    runs_in,
)

Report = TypeVar("Report")
_BUILD_KEY = "build-key"


def project_at(options: Namespace, repository: Repository, sha: str) -> Project:
    return Project(repository, str(repository.folder), _config(options, repository, sha), sha)


def _config(options: Namespace, repository: Repository, sha: str) -> Config:
    """Read the configuration of `--config`, or else of the commit, or else of the working tree."""
    if options.config:
        return read_config(Path(options.config))
    if config := config_at(repository, sha):
        return config
    if (repository.folder / CONFIG_NAME).exists():
        return read_config(repository.folder / CONFIG_NAME)
    raise PassblameError(
        f"there is no {CONFIG_NAME} at {sha[:10]} or in {repository.folder}. "
        "`passblame init` writes one."
    )


def project_options(options: Namespace, project: Project) -> TraceOptions:
    is_committed = not options.config and config_at(project.repository, project.config_sha)
    options.config_folder = None if is_committed else project.repository.folder
    return project.with_runner(trace_options(options, project.config))


def file_or_committed(
    file: str, options: Namespace, project: Project, sha: str
) -> list[Reproducer]:
    """Read the reproducers in `file`, from disk if it is there, or else from the commit `sha`."""
    is_elsewhere = file == "-" or Path(file).exists() or Path(file).is_absolute() or ".." in file
    data = None if is_elsewhere else project.repository.read(sha, Path(file).as_posix())
    folder, path = project.repository.folder, Path(file).resolve()
    name = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None
    if name and is_pointer(path):
        data = project.repository.read(sha, name)
    if data is None:
        reproducers = reproducers_in(file, options, project.config)
    else:
        name = name if is_elsewhere else Path(file).as_posix()
        parsed = parse_reproducers(file, data, options.args, project.config)
        reproducers = made_safe(parsed, options)
    first = reproducers[0]
    if name and first.part and (test := first.part.source):
        own = as_committed(project.repository, sha, replace(test, name=name))
        reproducers = as_projects(reproducers, own) if own else reproducers
    for reproducer in (each for each in reproducers if not each.is_only_for_lit):
        reproducer.require_arguments()
    return reproducers


def journal_for(file: Path, newest: Revision | None) -> Journal:
    """Open the file of finished steps that lets a command resume. A new toolchain empties it."""
    journal = Journal(file)
    if newest is None:
        return journal
    key = Listing([Machine().builder.key(newest)])
    if journal and journal.get(_BUILD_KEY, key) == key:
        return journal
    journal.discard()
    journal = Journal(file)
    journal[_BUILD_KEY] = key
    return journal


def run_flow(
    flow: Callable[[Observations], Report],
    options: Namespace,
    known: MutableMapping[str, Observation] | None = None,
    machine: Machine | None = None,
) -> Report:
    with StatusLine() as status:
        parallel = getattr(options, "parallel", 1)
        machine = machine or Machine(parallel_builds=parallel)
        return drive(flow, max(options.jobs, parallel), _Progress(status), known, machine)


class _Progress:
    def __init__(self, status: StatusLine) -> None:
        self._status = status

    def queued(self, step: Step) -> None:
        self._status.count(queued=runs_in(step))

    def progressed(self, step: Step, message: str) -> None:
        if isinstance(step, TraceStep | ReduceStep | LocateStep):
            self._status.update(f"{step.reproducer.name}: {message}")
        elif isinstance(step, FirstPassStep):
            self._status.update(f"running tests, from {next(iter(step.tests))}")
        elif isinstance(step, BatchStep):
            self._status.update(f"running reproducers, from {step.reproducers[0].name}")
        elif isinstance(step, BuildStep) and isinstance(step.source, Release):
            self._status.installing(step.source.label, message)
        elif isinstance(step, BuildStep) and isinstance(step.source, Revision):
            if message.startswith(STARTS):
                how = message.removeprefix(STARTS)
                self._status.milestone(f"Building {step.source.label} {how}")
            self._status.update(f"{step.source.label}: {message}")

    def finished(self, step: Step, result: Observation) -> None:
        self._status.count(done=runs_in(step))
        source = step.source if isinstance(step, BuildStep) else None
        if isinstance(source, Revision) and isinstance(result, Build) and not result.cached:
            verb = "Failed to build" if result.error else "Built"
            self._status.milestone(f"{verb} {source.label} in {result.seconds:.0f} s")
