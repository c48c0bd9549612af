"""The reproducers that a bisection needs, to follow a problem that one of them has shown."""

from collections.abc import Sequence

from compiler.commands.reproducer import Reproducer, parts_with, tests_in, with_test
from compiler.model.problem import Problem
from compiler.regressions import is_of_whole_test


def to_follow(
    chosen: Reproducer, problem: Problem, among: Sequence[Reproducer]
) -> list[Reproducer]:
    """Return that reproducer with its LIT test, or all parts of the test if the problem is its."""
    parts = parts_with(chosen, among)
    if is_of_whole_test(problem):
        return parts
    return [with_test(chosen, next(iter(tests_in(parts).values()), None))]
