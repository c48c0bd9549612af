"""What a build outside the sandbox gets of the user's environment.

A variable reaches the build only if it is part of the build's key, or is known not to matter.
"""

import contextlib
import os
import re
from collections.abc import Set
from functools import lru_cache, partial
from pathlib import Path

from compiler.build import roles
from compiler.build.identity import digest, mlir_packages, stamps
from compiler.build.revision import Revision
from compiler.commands.variables import own_secrets, run_hiding
from compiler.config import Recipe
from compiler.host.git import Entry, Repository
from compiler.host.process import Command, Finished, supervise

# These say who is building and where, how to reach a server, or how fast to go.
_HARMLESS = re.compile(
    r"""PATH | HOME | USER | LOGNAME | SHELL | SHLVL | _ | (OLD)?PWD | TMPDIR | TE?MP | HOSTNAME
    | LANG(UAGE)? | TZ | \w*TERM(_\w+|INFO\w*)? | \w*COLOR\w* | COLUMNS | LINES | DISPLAY | TMUX\w*
    | (MAN|INFO|CD|F)PATH | CI | (BUILD|JOB)_(ID|NUMBER|TAG|URL) | INVOCATION_ID | NINJA_STATUS
    | (LC|XDG|SSH|GPG|DBUS|GIT|SSL|AWS|S?CCACHE|DISTCC|PASSBLAME|VSCODE|KITTY|DIRENV|FNM)_\w+
    | (CI|GITHUB|RUNNER|ACTIONS|GITLAB|BUILDKITE|JENKINS|CIRCLE)_\w+
    | CMAKE_BUILD_PARALLEL_LEVEL | CMAKE_\w+_COMPILER_LAUNCHER | MAX_JOBS | MAKELEVEL | MFLAGS
    | \w+_(?i:proxy) | \w*(CA_BUNDLE|CA_CERTS|_CERT) | \w*INDEX(_URL)? | \w*LICENSE_FILE
    | (\w+_)?(TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|KEY|APIKEY|AUTH)(_\w+)?""",
    re.VERBOSE,
)
# Compilers and build systems read these, although no file of the project names them.
_SETTING = re.compile(
    r"""CC | CXX | CPP | FC | AS | ASM | AR | LD | NM | RANLIB | STRIP | LIBS | CUDA\w* | SDKROOT
    | SOURCE_DATE_EPOCH | VIRTUAL_ENV | \w*(PATH|FLAGS) | \w+_(DIR|ROOT|HOME|PREFIX)
    | (CMAKE|LLVM|MLIR|CLANG|CCC|GCC|LD|PKG_CONFIG|NIX|CONDA|PYENV|PIP|UV|BAZEL|CARGO|RUSTUP)_\w+
    | PYTHON(HOME|USERBASE) | MACOSX_DEPLOYMENT_TARGET""",
    re.VERBOSE,
)
# CMake looks for these, or for the LLVM around them, on PATH.
_SOUGHT_PROGRAMS = {"llvm-config", "llvm-tblgen", "python3", "ld.lld"}
_PARALLELISM = re.compile(r"\s*(?:-j\d*|--jobserver\S+)")
_WORD = re.compile(r"\w+")
_PROGRAM = re.compile(r"\w[\w+.-]*")


@lru_cache(maxsize=16)
def _script_words(repository: str, sha: str, command: str) -> frozenset[str]:
    def steers_the_build(entry: Entry) -> bool:
        is_script = roles.is_script(entry.path) or entry.mode == "100755"
        is_script &= not roles.is_test_or_document(entry.path)
        return entry.is_file and (is_script or roles.is_rule(entry.path, command))

    found = Repository.find(repository)
    scripts = [each for each in found.entries(sha, where=steers_the_build) if not each.large]
    return _words(b"\n".join(found.read_all(scripts)).decode("utf-8", "replace"))


def _words(text: str) -> frozenset[str]:
    return frozenset([*_WORD.findall(text), *_PROGRAM.findall(text)])


def script_words(revision: Revision) -> Set[str]:
    """Collect every word in a commit's build scripts, to tell which variables they may read."""
    return _script_words(revision.repository, revision.sha, revision.recipe.command)


class Environment:
    """The variables and the programs of this machine that a build can see."""

    def __init__(self, recipe: Recipe, script_words: Set[str]) -> None:
        own, words = recipe.env, _words(recipe.command) | script_words
        self._harmless = {name: it for name, it in os.environ.items() if _HARMLESS.fullmatch(name)}
        others = os.environ.keys() - self._harmless.keys() - own.keys()
        self._settings = {n: os.environ[n] for n in others if n in words or _SETTING.fullmatch(n)}
        # A script may ask whether there is a token, or whether this is CI, and build accordingly.
        self._named = sorted(n for n in words - {"_", *own} if self._harmless.get(n))
        self._path = own.get("PATH", os.environ.get("PATH", os.defpath))
        self._program_names = _SOUGHT_PROGRAMS | words

    def run(self, command: Command) -> Finished:
        """Run a build command with the allowed environment variables, masking any secrets."""
        env = {**self._harmless, **self._settings, **command.env}
        launch = partial(supervise, argv=command.argv, env=env)
        return run_hiding(own_secrets(), launch, command)

    def fingerprint(self) -> str:
        """Hash the variables that can affect the build, and the build tools that PATH finds."""
        settings = dict(self._settings)
        settings["MAKEFLAGS"] = _PARALLELISM.sub("", settings.get("MAKEFLAGS", ""))
        programs: dict[str, Path] = {}
        for folder in reversed(self._path.split(":")):
            with contextlib.suppress(OSError):
                files = Path(folder).iterdir() if folder.startswith("/") else ()
                programs |= {file.name: file for file in files if file.name in self._program_names}
        packages = mlir_packages(part for value in settings.values() for part in value.split(":"))
        tools = stamps([*programs.values(), *packages])
        return digest(sorted(settings.items()), self._named, tools)
