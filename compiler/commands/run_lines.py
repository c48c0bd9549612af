"""The RUN lines of a LIT test, as `lit` reads them. Nothing here runs them."""

import math
import re
import tempfile
from collections.abc import Collection, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.shell import calls
from compiler.commands.stages import InputFlow, Invocation, Stage, is_called_opt, without_version
from compiler.config import LitSettings
from compiler.support.errors import PassblameError

# These stand for `%S`, `%s` and `%T` in a command, until it is split into words.
FOLDER, SCRATCH = "/passblame-folder", "/passblame-scratch"
_SOURCE = f"{FOLDER}/passblame-input"
_PERCENT, _UNKNOWN = "\x02", "\x03"  # in place of `%%`, and of the `%` of a name with no value
_FOREIGN = r"%(?![sSptT](?![a-zA-Z])|basename_t)(?=[A-Za-z_])"
_UNKNOWN_NAME = rf"{_UNKNOWN}\w*+%?|%\{{[^{{}}]*+\}}"
# MLIR's own tests name the runner's libraries so. They are looked for beside the runner.
_LIBRARIES = {
    f"%mlir_{kind}_utils": f"libmlir_{kind}_utils.so" for kind in ("runner", "c_runner", "float16")
}
_LIBRARIES |= {"%mlir_async_runtime": "libmlir_async_runtime.so", "%shlibext": ".so"}
_FOLDERS = dict.fromkeys(("%mlir_lib_dir", "%llvm_lib_dir", "%mlir_runner_utils_dir"), "lib")
_MOST_DIRECTIVES, _MOST_EXPANDED = 2000, 200 << 20


class RunLine(NamedTuple):
    number: int  # of the line in the file on which it begins
    command: str

    @property
    def unknown_substitutions(self) -> list[str]:
        return [it.replace(_UNKNOWN, "%") for it in re.findall(_UNKNOWN_NAME, self.command)]

    @property
    def files_beside(self) -> list[str]:
        """The paths that it names through `%S`, relative to the test's folder."""
        return re.findall(rf"(?!{_SOURCE}){FOLDER}/([\w./-]+)", self.command)

    @property
    def file_checks(self) -> list[list[str]]:
        """The flags of each FileCheck in it that takes its CHECK lines from the test itself."""
        found = (it.words for it in calls(self.command) if _SOURCE in it.words)
        own = (words[1:] for words in found if without_version(words[0]) == "FileCheck")
        return [[word for word in words if word != _SOURCE] for words in own]


class RunCommand(NamedTuple):
    """One pipe of programs that compiles the test, and the RUN lines that it answers for."""

    stages: Invocation
    lines: tuple[RunLine, ...]


def as_patterns(substitutions: Mapping[str, str]) -> list[tuple[str, str]]:
    """Spell literal substitutions as lit's patterns. REDEFINE needs `%{name}` as it stands."""
    return [
        (name if re.fullmatch(r"%\{[A-Za-z_][\w:-]*\}", name) else re.escape(name), value)
        for name, value in substitutions.items()
    ]


def run_lines(
    text: str, substitutions: Mapping[str, str] = {}, features: Collection[str] = ()
) -> list[RunLine]:
    """List a test's RUN lines, with their conditions, definitions and substitutions applied."""
    if "RUN:" not in text:
        return []
    if text.count("RUN:") + text.count("DEFINE:") > _MOST_DIRECTIVES:
        raise PassblameError(f"it has more than {_MOST_DIRECTIVES:,} RUN and DEFINE lines.")
    from lit import TestRunner  # slow to import, and most reproducers have no RUN line

    test = SimpleNamespace(getSourcePath=lambda: _SOURCE, config=SimpleNamespace(substitutions=[]))
    defaults = TestRunner.getDefaultSubstitutions(test, SCRATCH, f"{SCRATCH}/t")
    try:
        with tempfile.NamedTemporaryFile() as file:
            file.write(text.replace("%%", _PERCENT).encode("utf-8", "replace"))
            file.flush()
            script = TestRunner._parseKeywords(file.name, require_script=False)["RUN:"] or []
        _refuse_explosion(script)
        conditions = dict.fromkeys(features, True)
        lines = TestRunner.applySubstitutions(script, as_patterns(substitutions), conditions)
        found = [re.fullmatch(r"(?s)%dbg\(RUN: at line (\d+)\)(.*)", each) for each in lines]
        # lit would take the `%s` of `%shlibext` for the test's path.
        commands = {int(it[1]): re.sub(_FOREIGN, _UNKNOWN, it[2]) for it in found if it}
        filled = TestRunner.applySubstitutions(commands.values(), [*defaults, ("%T", SCRATCH)])
    except (ValueError, IndexError, AssertionError, RecursionError) as error:
        raise PassblameError(f"lit cannot read it: {' '.join(str(error).split())[:300]}.") from None
    return list(map(RunLine, commands, filled))


def _refuse_explosion(script: list[Any]) -> None:
    """Raise if the test's DEFINE lines could multiply each other's text beyond all memory."""
    definitions = [each for each in script if each.keyword != "RUN:"]
    uses: dict[str, int] = {}
    for each in definitions:
        uses[each.name] = max(uses.get(each.name, 1), each.value.count("%"))
    in_commands = sum(each.command.count("%{") for each in script if each.keyword == "RUN:")
    length = sum(len(each.value) for each in definitions)
    if in_commands * length * math.prod(uses.values()) > _MOST_EXPANDED:
        raise PassblameError("its DEFINE lines could expand to more than 200 MiB.")


def run_commands(text: str, settings: LitSettings, folder: str) -> list[RunCommand]:
    """List the RUN lines' pipes that compile `%s`, those with the first line's compiler first."""
    own = settings.substitutions  # they are applied first, and win
    lines = run_lines(text, own | _FOLDERS | _LIBRARIES | own, settings.features)
    flow, reached = InputFlow(is_input=lambda word: word == _SOURCE), dict[RunLine, Invocation]()
    for line in lines:
        for call in calls(line.command):
            reached[line] = flow.add(call) or reached.get(line, ())
    found = flow.invocations()
    if not found:
        return []
    compiler = found[0][0].program
    found.sort(key=lambda each: each[0].program != compiler)
    owned, owner = [list[RunLine]() for _ in found], 0
    for line in lines:  # one that the input never gets to goes with the line before it
        start = [str(each) for each in reached.get(line, ())]
        fitting = (at for at, it in enumerate(found) if list(map(str, it[: len(start)])) == start)
        owner = next(fitting, owner) if start else owner
        owned[owner].append(line)
    return [
        RunCommand(_filled(each, folder, flow, each[0].program == compiler), tuple(own))
        for each, own in zip(found, owned, strict=True)
    ]


def _filled(stages: Invocation, folder: str, flow: InputFlow, must_start: bool) -> Invocation:
    """Put the runner's placeholders in place of lit's paths, and mark a stage that cannot run."""
    paths = {_SOURCE: "{file}", f"{SCRATCH}/t.tmp": "{scratch}/t", SCRATCH: "{scratch}"}
    paths |= {_PERCENT: "%", _UNKNOWN: "%", FOLDER: folder}

    def spelled(word: str) -> str:
        return re.sub("|".join(map(re.escape, paths)), lambda it: paths[it[0]], word)

    def obstacle(word: str) -> str | None:
        if unknown := RunLine(0, word).unknown_substitutions:
            return (
                f"the RUN line uses the substitution '{unknown[0]}'. Give its value in the "
                "[lit.substitutions] table of .passblame.toml, or the arguments after `--`."
            )
        if needed := next((name for name in flow.written if word.endswith(f"={name}")), None):
            return (
                f"the RUN line needs {needed.replace(f'{SCRATCH}/t.tmp', '%t')}, which another "
                "command makes. Make that file, and give the arguments after `--`."
            )
        return None

    result: list[Stage] = []
    for stage in stages:
        args = arguments.without_output(stage.args)
        why = next(filter(None, map(obstacle, [*args, *stage.env.values()])), None)
        if why and must_start and not result:
            raise PassblameError(why)
        # An `opt` tool can print its output, but a translator may insist on a file.
        output = arguments.find_flag(stage.args, "o")
        is_told = output is not None and (output.value or "").startswith(SCRATCH)
        args = list(stage.args) if is_told and not is_called_opt(stage.program) else args
        env = {name: spelled(value) for name, value in stage.env.items()}
        stage = replace(stage, program=spelled(stage.program), args=tuple(map(spelled, args)))
        result.append(replace(stage, env=env, is_runnable=why is None))
    return tuple(result)
