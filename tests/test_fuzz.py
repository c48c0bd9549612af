"""What fuzzing has found, and a short seeded run of each of its targets."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compiler.commands.pipeline import parse_pipeline
from compiler.commands.reproducer import parse_reproducers
from compiler.config import Config
from compiler.ir.aliases import expand_aliases
from compiler.ir.locations import split_location, trail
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
