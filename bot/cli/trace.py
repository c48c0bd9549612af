"""`passblame trace`"""

from argparse import Namespace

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
    if options.log is not None:
        if options.file or options.tool or options.args or options.patterns or options.run:
            raise PassblameError(
                "--log runs no compiler: give it no FILE, --tool, --patterns, --run or `--`."
            )
        report = TraceReport(traces=_of_log(options))
    elif options.file is None or options.tool is None:
        raise PassblameError("give a FILE and --tool CMD, --command TEXT, or --log DUMP.")
    else:
        report = _of_file(options)
    show(report, options)
    return report.exit_status


def _of_file(options: Namespace) -> TraceReport:
    config = nearest_config(options, options.file)
    wanted = trace_options(options, config)
    reproducers = reproducers_in(options.file, options, config)
    compiler = Compiler.from_command(options.tool)
    with StatusLine() as status:
        found = trace_file(compiler, reproducers, wanted, save_evidence, status.update)
    traces = [each for each in found if isinstance(each, Trace)]
    skipped = [each for each in found if isinstance(each, Skipped)]
    if not traces:
        raise PassblameError(skipped[0].reason)
    return TraceReport(traces=traces, skipped=skipped)


def _of_log(options: Namespace) -> list[Trace]:
    from compiler.trace.log import trace_log  # most traces need no reader of logs

    wanted = trace_options(options, nearest_config(options, options.log))
    with StatusLine() as status:
        return trace_log(options.log, wanted, save_evidence, status.update)
