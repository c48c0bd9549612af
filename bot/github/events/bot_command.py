"""Parse what follows `/passblame` on a line."""

import argparse
import itertools
import re
import shlex

from msgspec import Struct

from compiler.commands.console import TYPOGRAPHY
from compiler.regressions import MEASURED, Follow
from compiler.support.errors import PassblameError

_FLAGS = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
for _switch in ("--verify-revert", "--descend", "--expect-same", "--time"):
    _FLAGS.add_argument(_switch, action="store_true")
for _option in ("--check", "--follow", "--old", "--new"):
    _FLAGS.add_argument(_option, action="append", default=[])
# The bare words that a command takes in place of flags.
_WORDS = {"compare": ["same", "time"], "bisect": list(MEASURED), "reduce": list(MEASURED)}


class BotCommand(Struct, frozen=True):
    name: str
    operands: list[str] = []
    checks: list[str] = []
    args: list[str] | None = None  # for the compiler
    verify_revert: bool = False
    descend: bool = False
    expects_same: bool = False
    compares_times: bool = False
    follow: Follow | None = None

    @property
    def files(self) -> list[str]:
        """The operands that are paths of files in the repository."""
        return [word for word in self.operands if ".." not in word and re.search(r"[./]", word)]

    @property
    def is_full_comparison(self) -> bool:
        """Whether this is a `compare` with no option that narrows or changes what is run."""
        is_custom = self.checks or self.files or self.expects_same or self.compares_times
        return self.name == "compare" and self.args is None and not is_custom


def parse_command(line: str) -> BotCommand:
    try:
        name, *rest = shlex.split(line.translate(TYPOGRAPHY)) or ["help"]
        if {name, *rest[:1]} & {"--help", "-h"}:
            return BotCommand("help")
        cut = rest.index("--") if "--" in rest else len(rest)
        flags, others = _FLAGS.parse_known_args(rest[:cut])
    except (ValueError, argparse.ArgumentError) as error:
        raise PassblameError(f"{str(error).lower()} in the command.") from None
    # From the first flag that is not ours on, all is the compiler's.
    operands = list(itertools.takewhile(lambda word: not word.startswith("-"), others))
    args = [*others[len(operands) :], *rest[cut + 1 :]]
    operands += flags.follow
    if flags.old or flags.new:  # as on the command line
        operands.append(f"{''.join(flags.old[-1:])}..{''.join(flags.new[-1:])}")
    words = [each for each in _WORDS.get(name.lower(), ()) if each in operands]
    return BotCommand(
        name=name.lower(),
        operands=[each for each in operands if each not in words],
        checks=flags.check,
        args=args or None,
        verify_revert=flags.verify_revert,
        descend=flags.descend,
        expects_same=flags.expect_same or "same" in words,
        compares_times=flags.time or "time" in words,
        follow=next((each for each in words if each in MEASURED), None),
    )
