"""The parsers of what users and compilers write. Each may refuse its input, but no worse."""

import io
import math
import re
import tempfile
import warnings
from pathlib import Path

from bot.github.events.bot_command import parse_command
from bot.github.events.comments import read_comment, read_issue
from compiler import checks
from compiler.build.failures import BuildLog
from compiler.commands.options import TraceOptions
from compiler.commands.pasted import compile_commands_in, distinct_commands, read_command
from compiler.commands.pipeline import format_pipeline, parse_pipeline
from compiler.commands.reading import parse_reproducers
from compiler.config import CheckSettings, Config, parse_config
from compiler.dumps.diagnostics import describe, usage_error
from compiler.dumps.timing_report import pass_times
from compiler.host.process import REPORTED_FAILURE, Finished
from compiler.ir.aliases import expand_aliases
from compiler.ir.canonical import canonical, without_locations
from compiler.ir.diff import hunks
from compiler.ir.outline import outline
from compiler.ir.scanner import Ir, identify
from compiler.model.results import is_alike, kept, masked, outcome_of, wrong_result
from compiler.model.signature import normalize
from compiler.model.trace import Printed
from compiler.support.errors import PassblameError
from compiler.trace.log import trace_log
from compiler.watch.tracker.evidence import view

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


def issue(data):
    text = data.decode("utf-8", "replace")
    for commands in (read_issue(text).commands, distinct_commands(compile_commands_in(text))):
        assert distinct_commands(commands) == commands
        assert all(read_command(each, {}, None).invocations for each in commands)


def canonical_form(data):
    text = data.decode("latin-1")
    for keeps_locations in (False, True):
        once = canonical(text, keeps_locations)
        # In damaged IR, the text around what was taken out can join into more of the same.
        is_joined = re.search("preds?: ", once) or (
            not keeps_locations and re.search("[ #]loc", once)
        )
        assert is_joined or canonical(once, keeps_locations) == once
    assert len(without_locations(text)) <= len(text)


def two_texts(data):
    """Parted by a zero byte. With none, the second is the first less a character at each end."""
    first, zero, second = data.decode("latin-1").partition("\0")
    return first, second if zero else first[1:-2]


def diff(data):
    before, after = two_texts(data)
    old, new = (text.split("\n") if text else [] for text in (before, after))
    patched, at = [], 0
    for line in (line for hunk in hunks(before, after) for line in hunk):
        assert line.old >= at or line.sign == "+"
        patched += old[at : line.old]
        at = max(at, line.old + (line.sign != "+"))
        if line.sign != "-":
            assert line.new == len(patched)
            patched.append(new[line.new] if line.sign == "+" else old[line.old])
    assert at <= len(old)
    # Names, spaces and a block's predecessors are no difference.
    incidental = re.compile(r"[%^][\w$.-]++|  // (?:pred: |\d++ preds: ).*| ")
    for got, wanted in zip(patched + old[at:], new, strict=True):
        assert incidental.sub("", got) == incidental.sub("", wanted)
    assert hunks(before, before) == []


def results(data):
    first, second = (kept(Printed(masked(text))) for text in two_texts(data))
    with warnings.catch_warnings(action="error"):  # numpy's would reach the user's terminal
        for tolerance in (None, 0, 0.01):
            assert is_alike(first, first, tolerance)
            assert is_alike(first, Printed(f" {first.text}"), tolerance)
            if not is_alike(first, second, tolerance):
                wrong = wrong_result(first, second, "base", tolerance)
                assert outcome_of(wrong).message.startswith("the program prints")
        assert wrong_result(first, second, "check-lines", None).first_difference is None


def timing(data):
    classes = {"CSE", "Canonicalizer", "Inliner", "A"}
    for has_inner_passes in (False, True):
        for name, seconds in pass_times(data.decode("utf-8", "replace"), classes, has_inner_passes):
            assert name in classes and 0 <= seconds < math.inf


def build_log(data):
    """What is found does not depend on the pieces in which the output arrives."""

    def failure(size):
        log = BuildLog(copy := io.BytesIO())
        for start in range(0, len(data), size):
            log.add(data[start : start + size])
        assert copy.getvalue() == data
        copy.seek(0)  # or the log would be kept as a file
        return log.failure("it failed", Finished(1, False, data[-200:].decode("latin-1"), 0))

    assert failure(len(data) + 1) == failure(len(data) // 7 + 1)


TARGETS = {
    each.__name__: each
    for each in (scanner, log, dumps, message, pipeline, reproducer, command, comment, config)
} | {each.__name__: each for each in (issue, canonical_form, diff, results, timing, build_log)}


def run(name, data):
    """The refusal, if there is one."""
    try:
        TARGETS[name](data)
    except PassblameError as error:
        return str(error)
    return None
