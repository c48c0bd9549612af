"""`python -m bot.cli.actions STEP FOLDER`"""

import argparse
import importlib
import sys
from pathlib import Path

from bot.cli.actions.runner import Annotation, annotate
from compiler.support.errors import PassblameError


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bot.cli.actions")
    parser.add_argument("step", choices=("fetch", "check", "comment"))
    parser.add_argument("folder", type=Path, help="of the report")
    options = parser.parse_args()
    try:
        # Only the step in use is imported: GitHub's library takes long to load.
        status: int = importlib.import_module(f"bot.cli.actions.{options.step}").run(options.folder)
        return status
    except (PassblameError, OSError) as error:
        annotate(Annotation("error", str(error)))
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
