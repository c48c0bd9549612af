"""`passblame init`"""

from argparse import Namespace

from bot.report.render import render
from bot.report.styles import Markdown, printable
from compiler.config import CONFIG_NAME
from compiler.host.git import Repository
from compiler.project.survey import survey
from compiler.support.errors import PassblameError


def run(options: Namespace) -> int:
    repository = Repository.find(options.repo)
    file = repository.folder / CONFIG_NAME
    if file.exists() and not options.force:
        raise PassblameError(f"'{file}' is there already. Add --force to replace it.")
    found = survey(repository)
    file.write_text(render("config", Markdown(), found=found), "utf-8", "replace")
    print(printable(f"Wrote {file}."))
    if found.command is None:
        print("No CMake target looks like a compiler: fill in [build] `command` and `tool`.")
    elif found.mlir_folder is None:
        print("No MLIR was found on this machine: add -DMLIR_DIR=... to [build] `command`.")
    if not found.paths:
        print("No .mlir file has a RUN line: fill in [reproducers] `paths`.")
    if found.unknown_substitutions:
        print(f"Give {', '.join(found.unknown_substitutions)} a value under [lit.substitutions].")
    print("Read it, and try it with: passblame compare --base HEAD~1 --head HEAD")
    return 0
