"""Where a report shortens a text, what the text is shown for stays."""

import html
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compiler.ir.diff import hunks
from compiler.model.results import wrong_result
from compiler.model.trace import Printed
from compiler.support.text import shorten
from tests.helpers import INPUTS, passblame, script
from tests.support.compilers import PIPELINE, compiler_text

ZERO = "tensor<1x0x12x64xf32>"


@given(st.lists(st.integers(0, 99999), min_size=1, max_size=300), st.integers(60, 400), st.data())
def test_what_must_stay_stays_and_no_number_is_cut_in_two(numbers, limit, data):
    words = [f"{number}e{at}" for at, number in enumerate(numbers)]
    kept = data.draw(st.sampled_from(words))
    text = " ".join(words)
    start = f" {text} ".index(f" {kept} ")
    short = shorten(text, limit, [(start, start + len(kept))])

    assert kept in short.split() and set(short.split()) <= {*words, "…"}
    assert len(short.replace(" … ", "")) <= limit


def test_a_wrong_element_in_the_middle_of_a_line_is_quoted():
    file = INPUTS / "difference_in_a_long_line.mlir"
    run = passblame(
        "trace", file, "--tool", "mlir-opt-19", "--run", "upstream", "--", "--arith-expand"
    )
    new, old = re.search(r'prints "(.*)" in place of "(.*)"', run.first_line).groups()
    assert (" 26, -25, " in old, " 26, 25, " in new) == (True, True)


@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        ("41", "42", ("1.00000001, " * 200, "1.0, " * 200)),  # rounding shifts the columns
        ("true", "false", ("word " * 200,) * 2),
        ("AAA", "BBB", ("x" * 900,) * 2),
    ],
)
def test_two_results_keep_their_difference(old, new, start):
    texts = (f"first\n{a}{b}{' tail' * 200}" for a, b in zip(start, (old, new), strict=True))
    wrong = wrong_result(*map(Printed, texts), "base", None)
    assert old in wrong.first_difference[0] and old in wrong.expected.text
    assert new in wrong.first_difference[1] and new in wrong.actual.text


def test_a_long_location_does_not_push_the_type_out_of_the_page():
    file = INPUTS / "type_before_a_long_location.mlir"
    args = ["--tool", "mlir-opt-22", "--html", "page.html", "--json", "--", "--canonicalize"]
    assert passblame("trace", file, *args).json["findings"][0]["subject"] == ZERO
    page = html.unescape(Path("page.html").read_text())
    slices = re.findall(r'([+-]) +%\d+ = "tensor.extract_slice"(.*?)</span>', page)

    assert {sign for sign, _ in slices} == {"+", "-"}
    for sign, line in slices:
        assert f"-> {ZERO if sign == '+' else 'tensor<1x?x12x64xf32>'} loc(" in line
    assert " … " in slices[0][1] and " ? " not in slices[0][1]


def test_the_offending_type_stays_in_the_headline_and_in_the_op():
    many = ", ".join(f"tensor<{n}x8xf32>" for n in range(1, 40))
    op = f'%0 = "x.make"() : () -> tuple<{many}, {ZERO}, {many}>'
    Path("a.mlir").write_text(f"func.func @f() {{\n  {op}\n  return\n}}\n")
    flags = ["--tool", "mlir-opt-22", "--check", "zero-dim", "--html", "page.html"]
    run = passblame("trace", "a.mlir", *flags, "--", "--allow-unregistered-dialect", "--cse")

    page = html.unescape(Path("page.html").read_text())
    ops = [line for line in run.out.splitlines() if "x.make" in line]
    assert ZERO in run.first_line and ops
    assert all(ZERO in line for line in [*ops, *re.findall('"x.make".*?</span>', page)])


def divergence(text, passes):
    Path("a.mlir").write_text(text)
    sides = (("base", "symbol-privatize"), ("head", passes))
    base, head = (script(name, compiler_text(each)) for name, each in sides)
    flags = ["--base-tool", base, "--head-tool", head, "--json", "--", PIPELINE]
    return passblame("compare", "a.mlir", *flags).json["results"][0]["parting"]


def lines_with(sign, found):
    return [text for own, text, _ in found["diff"] if own == sign]


def test_where_sides_part_a_long_line_keeps_its_difference():
    many = ", ".join(f"%a{n}: i32" for n in range(40))
    found = divergence(
        f"func.func @f({many}, %t: tensor<4xf32>, {many.replace('%a', '%b')}) {{\n  return\n}}",
        "one-shot-bufferize{bufferize-function-boundaries}",
    )
    [old], [new] = lines_with("-", found), lines_with("+", found)
    assert "tensor<4xf32>" in old and "memref<4xf32" in new


def test_where_sides_part_a_long_replacement_shows_both_sides():
    adds = "".join(f"  %{n + 1} = arith.addi %{n}, %{n} : i32\n" for n in range(200))
    found = divergence(f"func.func @f(%0: i32) {{\n{adds}  return\n}}", "convert-arith-to-llvm")
    assert len(lines_with("-", found)) == len(lines_with("+", found)) > 20
    assert found["is_diff_cut"]


def test_a_diff_never_replaces_a_line_with_itself():
    old = ["%0 = add %a", "%1 = mul %a", "%2 = neg %1"]
    new = ["%0 = mul %a", "%1 = xor %a", "%2 = neg %1"]
    [hunk] = hunks("\n".join(old), "\n".join(new))

    assert [old[line.old] for line in hunk if line.sign == "-"] == old[:2]
    assert [new[line.new] for line in hunk if line.sign == "+"] == new[:2]
