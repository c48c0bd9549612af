"""Looks for input on which a parser takes quadratic time: python -m benchmarks.growth [TARGET...]

A fuzzer's inputs are too short to show that. This repeats each token and each pair of tokens of a
parser's grammar, in each of its contexts, and compares the time at two lengths.
"""

import itertools
import sys
import time

from tests.fuzz.targets import run

HEADER = "// -----// IR Dump After A (a) //----- //\n"
IR = [
    '"',
    "\\",
    "(",
    ")",
    "<",
    ">",
    "{\n",
    "}\n",
    " ",
    "\n",
    "%a",
    ": ",
    " loc(",
    "0x",
    "a.b",
    "#a",
    "@",
]
IR += ["fused<", "callsite(", "->", " = ", ","]
TOKENS_OF_NAMES = ['"', "\\", " ", "\n", "%a", "^b", ", ", " = ", ": ", "// ", "1"]
GRAMMARS = {
    "scanner": (
        ['%0 = "d.a"() : () -> tensor<0x', "%0 = d.a : tensor<0x", '"d.a"() loc(', "#a = "],
        IR,
    ),
    "log": (
        ["", HEADER, f"{HEADER}module {{\n"],
        ["\n", " ", "// -----// IR Dump ", "a.b ", "\x1b[", '"0x', "1", "#a = ", "\r", "}"],
    ),
    "message": (
        ["", "error: ", "Assertion "],
        [
            "error: ",
            "loc(",
            "'",
            "a/",
            "a",
            "tensor<",
            "('",
            " Pass failed",
            "\n",
            "for the -",
            " ",
        ],
    ),
    "pipeline": (["", "a{"], ["a", "(", ")", "{", "}", '"', "'", ",", " ", "unknown<"]),
    "reproducer": (
        ["", "// RUN: opt %s ", "// RUN: opt %s --split-input-file --verify-diagnostics\n", "{-#"],
        [
            "// RUN: a\\\n",
            "// -----\n",
            "a\n",
            " ",
            '"',
            "'",
            "%",
            "%{",
            "|",
            "\n",
            "expected-error {{",
            "{{",
            "mlir_reproducer: {",
        ],
    ),
    "comment": (
        ["/passblame a ", "/passblame a\n\n"],
        ["`", "<!--", "> ", "\n", " ", "[", "* ", "'", "--check ", "a"],
    ),
    "issue": (
        ["", "```\n", "```\n$ mlir-opt a.mlir -cse ", "`mlir-opt -a="],
        [
            "`",
            "\n",
            " ",
            "a",
            "opt ",
            "| opt -a ",
            "-a ",
            "(",
            "\\",
            "$ ",
            "#",
            "gdb ",
            "http://",
            "'",
        ],
    ),
    "canonical_form": (["", "d.a loc("], [*TOKENS_OF_NAMES, "#loc", "(", ")", " loc("]),
    "diff": (["", "%a = d.a\n"], TOKENS_OF_NAMES),
    "results": (["", "base@ = "], ["1", ".", "e", "-", " ", "\n", "0x", "a", "nan"]),
    "timing": (["", "0.1 (1%)  "], ["1", ".", " ", " (", "1%)", "\n", "0.1 (1%)  A\n", "::"]),
    "build_log": (["", "error: "], [": ", "error", "[", "a", "\x1b[", "1;", "\r", "\n", " "]),
}
SHORT, LONG = 3_000, 24_000
SUSPECT = 3 * LONG / SHORT


def seconds(name, context, unit, length):
    data = (context + unit * (length // len(unit)) + ")\n").encode()
    started = time.process_time()
    run(name, data)
    return time.process_time() - started


def main():
    suspects = tried = 0
    for name, (contexts, tokens) in GRAMMARS.items():
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        units = [*tokens, *map("".join, itertools.permutations(tokens, 2))]
        for context, unit in itertools.product(contexts, units):
            tried += 1
            short = seconds(name, context, unit, SHORT)
            if short > 0.001 and (long := seconds(name, context, unit, LONG)) > max(
                SUSPECT * short, 0.1
            ):
                suspects += 1
                print(f"{name}: {context!r} + {unit!r} * n takes {short:.3f} s, then {long:.2f} s")
    print(f"{tried:,} inputs, {suspects} on which the time grows faster than the length")
    return int(suspects > 0)


if __name__ == "__main__":
    sys.exit(main())
