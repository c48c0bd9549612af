"""`passblame trace`"""

from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from bot.cli.inputs import nearest_config, reproducers_in, trace_options
from bot.cli.output import StatusLine, show
from compiler.backends.program import Compiler
from compiler.commands.reproducer import Skipped
from compiler.host.home import save_evidence
from compiler.lit.trace_file import trace_file
from compiler.model.trace import Trace
from compiler.support.errors import PassblameError
from workers.flows.trace_report import TraceReport


def run(options: Namespace) -> int:
    search = _search_of(options.repo) if options.repo else None
    if options.log is not None:
        given = options.file, options.tool, options.pip, options.args, options.patterns, options.run
        if any(given):
            raise PassblameError(
                "--log runs no compiler: give it no FILE, --tool, --pip, --patterns, --run or `--`."
            )
        report = TraceReport(traces=_of_log(options))
    elif options.file is None or options.tool is None:
        raise PassblameError(
            "give a FILE and --tool CMD, a Python script, --command TEXT, or --log DUMP."
        )
    else:
        report = of_file(options)
    if search:
        for trace in report.traces:
            trace.leads = search(trace.outcome.trail)
    show(report, options)
    return report.exit_status


def of_file(options: Namespace) -> TraceReport:
    config = nearest_config(options, options.file)
    wanted = trace_options(options, config)
    reproducers = reproducers_in(options.file, options, config)
    with StatusLine() as status, _compiler(options, status) as compiler:
        found = trace_file(compiler, reproducers, wanted, save_evidence, status.update)
    traces = [each for each in found if isinstance(each, Trace)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    if not traces:
        raise PassblameError(skipped[0].reason)
    return TraceReport(traces=traces, skipped=skipped)


def _search_of(folder: str) -> Callable[[list[str]], dict[str, list[str]]]:
    """Return a function that finds the files of the compiler's source in which names stand."""
    # Most traces need no git.
    from compiler.host.definitions import files_with_names
    from compiler.host.git import Repository

    return partial(files_with_names, Repository.find(folder))


def _compiler(options: Namespace, status: StatusLine) -> AbstractContextManager[Compiler]:
    if not options.pip:
        return nullcontext(Compiler.from_command(options.tool))
    # Most traces need no package index.
    from bot.cli.releases import one_release
    from compiler.build.releases import ReleaseCache

    release = one_release(options)
    return ReleaseCache().using(release, partial(status.installing, release.label))


def _of_log(options: Namespace) -> list[Trace]:
    from compiler.trace.log import trace_log  # most traces need no reader of logs

    wanted = trace_options(options, nearest_config(options, options.log))
    with StatusLine() as status:
        return trace_log(options.log, wanted, save_evidence, status.update)
