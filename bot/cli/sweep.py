"""`passblame sweep`"""

from argparse import Namespace
from pathlib import Path

import msgspec
from msgspec.structs import replace

from bot.cli.building import project_at, project_options, run_flow
from bot.cli.inputs import made_safe
from bot.cli.output import say, show
from compiler.build.identity import digest
from compiler.host.git import Repository
from compiler.host.home import state_folder
from compiler.host.locks import try_lock
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.sweep.flow import sweep
from workers.flows.sweep.model import STATE_FORMAT, SweepState

_MOST_BISECTED = 50


def run(options: Namespace) -> int:
    repository = Repository.find(options.repo)
    sha = repository.resolve(options.rev)
    project = project_at(options, repository, sha)
    # Other checks or arguments see other problems, so each choice has a record of its own.
    name = digest(str(repository.git_dir), sorted(options.check or ()), options.args)
    file = state_folder("sweeps") / f"{name}.json"
    with try_lock(file.with_suffix(".lock")) as is_alone:
        if not is_alone:
            raise PassblameError(f"another sweep of {repository.folder} is running.")
        previous = _read_state(file, repository)
        if previous and previous.sha != sha and repository.is_ancestor(sha, previous.sha):
            say(f"{sha[:10]} is older than the last sweep, so fixes will look like regressions.")
        wanted = project_options(options, project)
        spec = plan.sweep(project, previous, wanted, most_new=_MOST_BISECTED, args=options.args)
        reproducers = spec.reproducers
        spec = replace(
            spec,
            reproducers=reproducers if options.args is None else made_safe(reproducers, options),
            expects_same=spec.expects_same or options.expect_same,
            compares_times=spec.compares_times if options.time is None else options.time,
        )
        report = run_flow(lambda observed: sweep(spec, observed), options)
        show(report, options)
        if report.state is not None:
            file.with_suffix(".new").write_bytes(msgspec.json.encode(report.state))
            file.with_suffix(".new").replace(file)
    return report.exit_status


def _read_state(file: Path, repository: Repository) -> SweepState | None:
    if not file.exists():
        return None
    try:
        state = msgspec.json.decode(file.read_bytes(), type=SweepState)
    except msgspec.DecodeError as error:
        problem = f"cannot be read ({error})"
    else:
        if state.format == STATE_FORMAT and repository.try_resolve(state.sha):
            return state
        is_newer = state.format != STATE_FORMAT
        problem = "is of a newer passblame" if is_newer else "names a commit that is gone"
    raise PassblameError(f"the record of the last sweep {problem}. Move {file} away to start anew.")
