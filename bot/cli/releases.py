"""From `--pip` and its flags to releases."""

import re
import sys
from argparse import Namespace
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import InvalidRequirement, Requirement

from compiler.backends.program import Compiler
from compiler.build import pip
from compiler.build.releases import Release
from compiler.host.process import Command
from compiler.support.errors import PassblameError
from compiler.support.text import shorten

_ABOUT_ITSELF = "import sys; print('\\nPython %d.%d at' % sys.version_info[:2], sys.executable)"


def one_release(options: Namespace) -> Release:
    """Return the release that `--pip NAME==VERSION` names, or the newest if it has no version."""
    like, pinned = _read(options, options.tool)
    if len(pinned) > 1:
        raise PassblameError("the packages of --pip share one version. Give others with --with.")
    return replace(like, version=next(iter(pinned), None) or pip.versions(like.wheels)[-1])


def all_releases(options: Namespace, tool: str | None) -> tuple[Release, list[str]]:
    """Return a release with no version yet, and the versions that it can have, oldest first."""
    like, pinned = _read(options, tool)
    if pinned:
        ends = "--base and --head" if options.command == "compare" else "--old and --new"
        raise PassblameError(f"give --pip only a package's name, and its versions with {ends}.")
    return like, pip.versions(like.wheels)


def _read(options: Namespace, tool: str | None) -> tuple[Release, set[str]]:
    packages = [_requirement(each, "--pip") for each in options.pip]
    pins = [each for package in packages for each in package.specifier]
    if any(each.operator != "==" for each in pins) or any(each.url for each in packages):
        raise PassblameError("--pip takes NAME or NAME==VERSION.")
    if not options.is_script and tool is None:
        raise PassblameError("name the package's program with --tool, or give a Python script.")
    tool = tool or "python3"
    own = f"{sys.version_info.major}.{sys.version_info.minor}", sys.executable
    version, python = _about(tool) if options.is_script else own
    wheels = pip.Wheels(
        packages=tuple(each.name for each in packages),
        python=python,
        python_version=version,
        platform=options.pip_platform,
        find_links=tuple(
            str(Path(each).absolute()) if "://" not in each else each
            for each in options.find_links or ()
        ),
        pre=options.pre,
        others=tuple(str(_requirement(each, "--with")) for each in options.others or ()),
    )
    like = Release(wheels=wheels, version="", tool=tool, is_python=options.is_script)
    return like, {each.version for each in pins}


def _requirement(text: str, flag: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement:
        raise PassblameError(
            f"{flag} '{text}' is no package. Write NAME==VERSION or NAME."
        ) from None


def _about(tool: str) -> tuple[str, str]:
    """Return a Python's version, and the program that it really is."""
    python = Compiler.from_command(tool)
    said = python.run(Command([*python.own_args, "-c", _ABOUT_ITSELF], 120, merge_stdout=True))
    if (found := re.search(r"(?m)^Python (\d+\.\d+) at (.*?)\r?$", said.output)) is None:
        words = shorten(said.output.strip(), 200) or "it says nothing"
        raise PassblameError(f"'{tool}' is no Python ({words}). Name one with --tool.")
    return found.group(1), found.group(2)
