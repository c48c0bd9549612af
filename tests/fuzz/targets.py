"""The parsers of what users and compilers write. Each may refuse its input, but no worse."""

import tempfile
from pathlib import Path

from bot.github.events.comments import parse_command, read_comment
from compiler import checks
from compiler.commands.pasted import read_command
from compiler.commands.pipeline import format_pipeline, parse_pipeline
from compiler.commands.reproducer import parse_reproducers
from compiler.config import CheckSettings, Config, parse_config
from compiler.dumps.diagnostics import describe, usage_error
from compiler.host.process import REPORTED_FAILURE
from compiler.ir.aliases import expand_aliases
from compiler.ir.outline import outline
from compiler.ir.scanner import Ir, identify
from compiler.model.signature import normalize
from compiler.support.errors import PassblameError
from compiler.trace.log import trace_log
from compiler.trace.options import TraceOptions
from compiler.trace.tracker.evidence import view

CHECKS = checks.select(
    [*checks.CHECKS, "own"],
    {
        "duplicate-location": CheckSettings(compare="names"),
        "own": CheckSettings(forbid_types=("*f64*",)),
    },
)
ZERO_DIM = CHECKS[0]


def scanner(data):
    text = expand_aliases(data.decode("latin-1"))
    for check in CHECKS:
        check.count_in(text)
    # The quick look that spares a scan must never hide what the scan would find.
    types = [type_ for op in Ir(text).ops for type_ in op.value_types()]
    assert not any(map(ZERO_DIM.offending, types)) or ZERO_DIM.count_in(text) > 0
    assert all(0 <= part.start <= part.end <= len(text) for part in outline(text))
    identify(text)
    for op in Ir(text).ops[:3]:
        view(op)


def log(data):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "log").write_bytes(data)
        traces = trace_log(f"{folder}/log", TraceOptions(diffs=True), lambda file, _: file, len)
    for found in traces:
        for blamed in filter(None, (each.pass_ for each in (found.outcome, *found.findings))):
            assert found.passes[blamed.position - 1] == blamed.name


def dumps(data):
    """Sound dumps in any order, which changing a log's bytes would rarely give."""

    def op(head, *body):
        lines = "\n".join(body).splitlines()
        return "\n".join([f"{head} {{", *(f"  {line}" for line in lines), '} loc("l")'])

    bodies = ["return", '%0 = d.a : tensor<0xf32> loc("a")', 'd.a loc("a")\nd.b loc("a")']
    texts = [op(f"func.func @{name}()", body) for name in "fg" for body in bodies]
    texts += [
        op(head, *texts[a:b:3]) for head in ("module", "d.exe @e") for a, b in ((0, 6), (1, 3))
    ]
    texts += [op("module", texts[6], texts[7]), op("module", texts[9], texts[2]), op("module")]
    texts += [op("llvm.func @f()", bodies[1]), "module {", "error: x"]
    titles = ["Before A (a)", "After A (a)", "Before B (b)", "After B (b)", "After A Failed (a)"]
    titles += [
        f"{when} I ({name})" for when in ("Before", "After") for name in ("inline", "canonicalize")
    ]
    titles += [f"{when} B (b) ('func.func' operation: @f)" for when in ("Before", "After")]
    entries = (
        f"// -----// IR Dump {titles[(byte >> 4) % len(titles)]} //----- //\n{texts[byte & 15]}\n\n"
        for byte in data[:40]
    )
    log("".join(entries).encode())


def message(data):
    text = data.decode("utf-8", "replace")
    normalize(describe(REPORTED_FAILURE, text).message)
    usage_error(text)


def pipeline(data):
    format_pipeline(parse_pipeline(data.decode("utf-8", "replace")))


def reproducer(data):
    assert parse_reproducers("a.mlir", data, None, Config())


def command(data):
    found = read_command(data.decode("utf-8", "replace"), {"A": "a.mlir"}, None)
    assert all(found.invocations)


def comment(data):
    for line in read_comment(data.decode("utf-8", "replace")).commands:
        parse_command(line)


def config(data):
    parse_config(data, "config")


TARGETS = {
    each.__name__: each
    for each in (scanner, log, dumps, message, pipeline, reproducer, command, comment, config)
}


def run(name, data):
    """The refusal, if there is one."""
    try:
        TARGETS[name](data)
    except PassblameError as error:
        return str(error)
    return None
