"""Join small LIT tests that have the same command into one split file, for one run.

Starting the compiler takes longer than most tests do, and it compiles each part on its own.
"""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import is_called_opt

_MARKER = arguments.USUAL_MARKER
_MOST_BYTES = 256 << 10  # past this the start is little, and a run that is given up wastes much


class WholeTest(NamedTuple):
    """A test's text, and its parts under one of its commands."""

    content: bytes
    parts: Sequence[Reproducer]
    may_fail: bool = False  # the test is known to pass although this command fails
    is_green: bool = True


def in_groups(tests: Sequence[WholeTest]) -> Iterator[list[WholeTest]]:
    """Group the tests that can share a run. Any other is a group alone."""
    groups: dict[Hashable, list[WholeTest]] = {}
    for number, test in enumerate(tests):
        key = _command_of(test) if _can_be_joined(test) else number
        if sum(len(each.content) for each in (*groups.get(key, ()), test)) > _MOST_BYTES:
            yield from filter(None, [groups.pop(key, None)])
        groups.setdefault(key, []).append(test)
    yield from groups.values()


def joined(tests: Sequence[WholeTest]) -> WholeTest:
    """Make one test of a group, with each part moved to its place in the longer file."""
    command, parts, content = tests[0].parts[0], list[Reproducer](), b""
    args = tuple(arguments.with_splitting(command.args or ()))
    pieces, count = 0, sum(map(_pieces, tests))
    for test in tests:
        above = content.count(b"\n")
        content += test.content + f"\n{_MARKER}\n".encode()
        end = content.count(b"\n") - 1
        for each in test.parts:
            part = each.part
            assert part is not None
            last = part.last_line + above if part.last_line else end
            moved = replace(part, first_line=part.first_line + above, last_line=last)
            moved = replace(moved, index=part.index + pieces, count=count)
            parts.append(replace(each, args=args, part=moved))
        pieces += _pieces(test)
    return WholeTest(content.removesuffix(f"{_MARKER}\n".encode()), parts)


def _pieces(test: WholeTest) -> int:
    part = test.parts[0].part
    return part.count if part else 1


def _can_be_joined(test: WholeTest) -> bool:
    command = test.parts[0]
    args, marker = command.args or (), arguments.split_marker(command.args or ())
    splits_alike = marker == _MARKER or (marker is None and _MARKER.encode() not in test.content)
    is_opt = not command.program or is_called_opt(command.program)
    # A last stage that only reads the IR back is not run.
    is_one_stage = not command.stages[1:] and all(
        is_called_opt(each.program) and not each.args for each in command.stages
    )
    reads_itself = any("{file}" in word for word in args)
    is_plain = splits_alike and is_opt and is_one_stage and not reads_itself
    return is_plain and test.is_green and not test.may_fail


def _command_of(test: WholeTest) -> Hashable:
    command = test.parts[0]
    args, env = arguments.in_one_spelling(command.args or ()), tuple(command.env.items())
    return command.program, args, env, command.suffix, b"loc(" in test.content
