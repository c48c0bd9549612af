"""`passblame reduce`"""

import shlex
from argparse import Namespace
from pathlib import Path

from bot.cli.building import run_flow
from bot.cli.inputs import nearest_config, reproducers_in, trace_options
from bot.cli.output import show
from compiler.commands.arguments import without_printing
from compiler.commands.stages import stages_in
from compiler.reduce.model import Reduction
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.reduce import plain_reproducer, reduce
from workers.perform import Machine
from workers.steps import tool_name


def run(options: Namespace) -> int:
    out = Path(options.output)
    if options.is_script:
        _take_one_pass(options)
    elif options.pip:
        raise PassblameError("reduce takes --pip only for a script. Name the program with --tool.")
    config = nearest_config(options, options.file)
    reproducers = reproducers_in(options.file, options, config)
    wanted = trace_options(options, config)
    tools = [options.tool, *filter(None, [options.good_tool])]
    sides = plan.prebuilt_sides(tools, reproducers, wanted)
    reproducers = plan.for_any_of(tools, reproducers)

    def save(text: str) -> None:
        partial = out.with_name(f".{out.name}.partial")
        partial.write_text(text, "utf-8")
        partial.replace(out)

    def save_best(best: Reduction) -> None:
        save(plain_reproducer(tool_name(sides[0].source), best))

    spec = plan.reduce(sides, reproducers, wanted, options.budget, options.lit, options.follow)
    machine = Machine(jobs=options.jobs, on_better=save_best)
    report = run_flow(lambda observed: reduce(spec, observed), options, machine=machine)
    if report.reduction is None:
        raise PassblameError(report.refusal)
    if report.text:
        save(report.text)
    show(report, options, output=str(out), wants_test=options.lit)
    return report.exit_status


def _take_one_pass(options: Namespace) -> None:
    """Put the IR from before a script's guilty pass, and that pass's command, in its place."""
    from bot.cli.trace import of_file  # it installs and runs what only a script needs

    problem = next(iter(of_file(options).ranked[0].problems), None)
    if problem is None:
        raise PassblameError("the script shows no problem to reduce.")
    if (replay := problem.replay) is None or not replay.command or not replay.confirmed:
        raise PassblameError(
            "only what one pass shows in an `opt` tool can be reduced, and this script's problem "
            "is not seen to. `passblame trace` says why. Name such a tool with --opt-tool."
        )
    [stage] = stages_in(replay.command, replay.file)
    options.file, options.tool = replay.file, shlex.quote(stage.program)
    options.args = without_printing(stage.args)
