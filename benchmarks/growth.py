"""Looks for input on which a parser takes quadratic time: python -m benchmarks.growth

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
