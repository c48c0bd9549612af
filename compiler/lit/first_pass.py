"""The first look at LIT tests: lit's verdict on each, and cheap traces of their healthy parts."""

import itertools
from collections.abc import Mapping, Sequence

from msgspec import Struct

from compiler.backends.program import Compiler
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.lit.configuration import in_suites_environment
from compiler.lit.runner import run_tests
from compiler.model.lit_result import LitResult
from compiler.model.trace import Trace
from compiler.trace.joined_tests import WholeTest
from compiler.trace.whole_file import WholeFileTracer


class FirstPass(Struct, frozen=True, tag="first-pass"):
    results: dict[str, LitResult] = {}  # by the test's name
    traces: dict[str, Trace] = {}  # by the part's name


def first_pass(
    compiler: Compiler,
    tests: Mapping[str, LitTest],
    parts: Sequence[Reproducer],
    options: TraceOptions,
) -> FirstPass:
    """Run each test under lit, and each command of `parts` once more, with all parts together."""
    found = run_tests(compiler, list(tests.values()), options.timeout, options.limits)
    results, tracer = dict(zip(tests, found, strict=True)), WholeFileTracer(compiler, options)
    traces, to_run = list[Trace](), list[WholeTest]()
    for _, group in itertools.groupby(
        parts, lambda it: it.part and (it.part.test, it.part.run_lines)
    ):
        own = list(group)
        part = own[0].part
        assert part is not None
        test, result = tests[part.test], results[part.test]
        is_green = result.status == "green"
        # lit's run is also the one without dumps, which alone shows that a compile succeeds.
        has_run = result.line is not None and part.run_lines[:1] <= (result.run_line or 0,)
        # The base's version of a test has been given the errors that the head's expects, too.
        is_heads = test.role not in ("replaced", "newer")
        if is_green and is_heads and all(each.expected_errors for each in own):
            traces += [tracer.as_expected(each) for each in own]  # there is no IR to look at
        elif (is_green or has_run) and not part.why_not_traced:
            may_fail = is_green and (result.is_xfail or part.expects != "success")
            to_run.append(WholeTest(test.content, own, may_fail, is_green))
    for own_compiler, alike in itertools.groupby(
        to_run, lambda it: in_suites_environment(compiler, it.parts[0])
    ):
        traces += WholeFileTracer(own_compiler, options).trace(list(alike))
    return FirstPass(results, {each.reproducer: each for each in traces})
