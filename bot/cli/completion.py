"""`passblame completion`"""

import argparse

import shtab

from bot.cli.parser import make_parser

# What an argument completes to, by the name that the help gives its value.
_BY_METAVAR = {
    "FILE": shtab.FILE,
    "DUMP": shtab.FILE,
    "OUT": shtab.FILE,
    "CMD": shtab.FILE,
    "DIR": shtab.DIRECTORY,
}


def run(options: argparse.Namespace) -> int:
    parser = make_parser()
    _complete_paths(parser)
    print(shtab.complete(parser, options.shell))
    return 0


def _complete_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _complete_paths(command)
        elif action.metavar in _BY_METAVAR:
            vars(action)["complete"] = _BY_METAVAR[str(action.metavar)]
