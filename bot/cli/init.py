"""`passblame init`"""

from argparse import Namespace

from bot.report.render import render
from bot.report.styles import Markdown, printable
from compiler.backends.program import Compiler
from compiler.config import CONFIG_NAME
from compiler.host.git import Repository
from compiler.project.survey import Sample, built_compiler, sample_checks, survey
from compiler.support.errors import PassblameError


def run(options: Namespace) -> int:
    repository = Repository.find(options.repo)
    file = repository.folder / CONFIG_NAME
    if file.exists() and not options.force:
        raise PassblameError(f"'{file}' is there already. Add --force to replace it.")
    found = survey(repository)
    tool = getattr(options, "tool", None)
    compiler = Compiler.from_command(tool) if tool else built_compiler(repository.folder, found)
    sample = sample_checks(compiler, repository.folder, found) if compiler else Sample(0, {})
    file.write_text(render("config", Markdown(), found=found, sample=sample), "utf-8", "replace")
    print(printable(f"Wrote {file}."))
    if found.command is None:
        print("No CMake target looks like a compiler: fill in [build] `command` and `tool`.")
    elif found.mlir_folder is None:
        print("No MLIR was found on this machine: add -DMLIR_DIR=... to [build] `command`.")
    if not found.paths:
        print("No .mlir file has a RUN line: fill in [reproducers] `paths`.")
    if found.unknown_substitutions:
        print(f"Give {', '.join(found.unknown_substitutions)} a value under [lit.substitutions].")
    for check, count in sample.noisy.items():
        print(f"Left out {check}: {count} of {sample.healthy} sampled tests that compile break it.")
    if found.tests and not sample.can_tell:
        missing = f"there is no {found.tool} yet. To try them, give --tool and --force"
        why = f"too few compile with {compiler.label}" if compiler else missing
        print(printable(f"The default checks stay on, untried on your tests, because {why}."))
    print("Read it, and try it with: passblame compare --base HEAD~1 --head HEAD")
    return 0
