"""Start passblame with its own packages, whose names a user's `PYTHONPATH` may have too."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

_PACKAGES = ("bot", "compiler", "templates", "workers")


class _OwnPackages:
    """Finds them beside this file. The path is left as it is, for plugins and for compilers."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> ModuleSpec | None:
        return (
            PathFinder.find_spec(name, [str(Path(__file__).parent)]) if name in _PACKAGES else None
        )


def main() -> int:
    # A `sitecustomize` may have imported the user's already.
    for name in [each for each in sys.modules if each.partition(".")[0] in _PACKAGES]:
        del sys.modules[name]
    sys.meta_path.insert(0, _OwnPackages)
    from bot.cli.main import main as run

    return run()
