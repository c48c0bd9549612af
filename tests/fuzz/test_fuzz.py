"""What fuzzing has found, and a short seeded run of each of its targets."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.github.events.comments import read_issue
from compiler.commands.pipeline import parse_pipeline
from compiler.commands.reading import parse_reproducers
from compiler.config import Config
from compiler.dumps.timing_report import pass_times
from compiler.ir.aliases import expand_aliases
from compiler.ir.canonical import canonical
from compiler.ir.locations import split_location, trail
from compiler.model.results import is_alike
from compiler.model.trace import Printed
from compiler.support.errors import PassblameError
from tests.fuzz.seeds import seeds
from tests.fuzz.targets import TARGETS, run


@pytest.mark.parametrize("target", TARGETS)
def test_sound_inputs_are_read_and_damaged_ones_read_or_refused_in_words(target):
    sound = [seed for seed in itertools.islice(seeds(target), 6) if seed]
    assert any(run(target, seed) is None for seed in sound)

    @settings(max_examples=40)
    @given(st.sampled_from(sound), st.floats(0, 1), st.integers(0, 40), st.binary(max_size=8))
    def damage(seed, where, length, filler):
        start = int(where * len(seed))
        refusal = run(target, seed[:start] + filler + seed[start + length :])
        assert refusal is None or len(refusal.split()) > 3

    damage()


def test_long_repetitions_are_read_right():
    """That this takes linear time is shown by `benchmarks.growth`."""
    unclosed = '"\\' * 200_000
    assert split_location(f'"d.a"() loc({unclosed})')[1] is None
    assert trail('"a"' + "fused<" * 200_000) == ["a"]
    assert len(parse_pipeline("unknown<," * 20_000)) == 20_000
    test = "// RUN: opt %s --verify-diagnostics\n" + "expected-error {{" * 20_000
    assert parse_reproducers("a.mlir", test.encode(), None, Config())[0].expected_errors == ()


def test_aliases_that_double_at_every_step_are_refused():
    aliases = "".join(f"#a{n + 1} = loc(fused[#a{n}, #a{n}])\n" for n in range(11))
    with pytest.raises(PassblameError, match="aliases of one dump"):
        expand_aliases(f'#a0 = loc("name")\n{aliases}' + "d.a loc(#a11)\n" * 20_000)


def test_a_word_that_is_too_long_for_a_files_name_is_no_file():
    command = f"mlir-opt -cse {'é' * 200}"
    assert read_issue(f"`{command}`").commands == [command]


def test_a_location_does_not_hide_that_a_loop_defines_its_variable():
    loops = "affine.for %i{0} = 0 to 2 {{\n}}\n" * 2
    assert canonical(loops.format(' loc("a":1:1)')) == canonical(loops.format(""))


def test_what_reads_like_a_comment_in_a_string_is_kept():
    assert canonical('d.a "// pred: x"') != canonical('d.a "// pred: y"')


@pytest.mark.filterwarnings("error")
def test_numbers_whose_difference_overflows_differ_without_a_warning():
    assert not is_alike(Printed("1e308"), Printed("-1e308"), None)


def test_a_damaged_row_of_a_timing_report_is_left_out():
    report = "  0..1 ( 10.0%)  CSE\n  0.25 ( 90.0%)  CSE\n"
    assert pass_times(report, {"CSE"}, has_inner_passes=False) == [("CSE", 0.25)]


def test_a_pipe_of_hundreds_of_stages_is_no_command_of_a_report():
    short, long = ("mlir-opt a.mlir -cse" + " | mlir-opt -cse" * count for count in (20, 900))
    assert read_issue(f"`{long}`\n\n`{short}`").commands == [short]
