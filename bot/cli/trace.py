"""`passblame trace`"""

from argparse import Namespace

from bot.cli.inputs import nearest_config, reproducers_in, trace_options
from bot.cli.output import StatusLine, show
from compiler.host.home import keep_evidence
from compiler.tool import Compiler
from compiler.trace.tracer import trace
from workers.flows.trace import TraceReport


def run(options: Namespace) -> int:
    config = nearest_config(options, options.file)
    wanted = trace_options(options, config)
    reproducers = reproducers_in(options.file, options, config)
    compiler = Compiler.from_command(options.tool)
    with StatusLine() as status:
        traces = [
            trace(compiler, each, wanted, keep_evidence, status.update) for each in reproducers
        ]
    report = TraceReport(traces=traces)
    show(report, options)
    return report.exit_status
