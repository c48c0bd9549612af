"""The `// RUN:` lines of a LIT test. They are parsed, and never given to a shell."""

import re
from collections.abc import Mapping

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.shell import LONGEST_LINE, calls
from compiler.commands.stages import InputFlow, Invocation, Stage, is_helper
from compiler.support.errors import PassblameError

_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)$", re.MULTILINE)
_SUBSTITUTION = r"%(?:\{[^{}]*\}|[tT](?![a-zA-Z])|[A-Za-z_]\w*%?|%)"
_OWN = {"%s": "{file}", "%t": "{scratch}/t", "%T": "{scratch}", "%%": "%"}
# MLIR's own tests name the runner's libraries so. They are looked for beside the runner.
_OWN |= {
    f"%mlir_{kind}_utils": f"libmlir_{kind}_utils.so" for kind in ("runner", "c_runner", "float16")
}
_OWN |= {"%mlir_async_runtime": "libmlir_async_runtime.so", "%shlibext": ".so"}
_OWN |= dict.fromkeys(("%mlir_lib_dir", "%llvm_lib_dir", "%mlir_runner_utils_dir"), "lib")


def run_lines(text: str) -> list[str]:
    """List the RUN lines, with continued ones joined and the test's definitions filled in."""
    directives: list[tuple[str, list[str]]] = []
    continued = False
    for kind, line in _DIRECTIVE.findall(text):
        if not continued:
            directives.append((kind, []))
        continued = line.rstrip().endswith("\\")
        directives[-1][1].append(line.strip().removesuffix("\\"))
    lines, defined = [], dict[str, str]()
    for kind, parts in directives:
        line = "".join(parts)
        if kind != "RUN":
            name, _, value = line.partition("=")
            defined[name.strip()] = value.strip()
            continue
        # A definition may use earlier ones, so the latest is filled in first.
        for name, value in reversed(defined.items()):
            line = line.replace(name, value) if name and len(line) <= LONGEST_LINE else line
        lines.append(line)
    return lines


def invocations(text: str, substitutions: Mapping[str, str], folder: str) -> list[Invocation]:
    """List the RUN lines' pipes that compile `%s`, those with the first line's compiler first."""
    flow = InputFlow(is_input=lambda word: word == "%s")
    for line in run_lines(text):
        for name, value in substitutions.items():
            line = line.replace(name, value)
        for call in calls(line):
            flow.add(call)
    found = flow.invocations()
    compiler = found[0][0].program if found else ""
    own = [_substituted(each, folder, flow) for each in found if each[0].program == compiler]
    others = (each for each in found if each[0].program != compiler)
    return own + [_substituted(each, folder, flow, must_start=False) for each in others]


def compiler_name(text: str) -> str | None:
    """Return the name of the first compiler that a test's RUN lines call."""
    programs = (each for line in run_lines(text) for each in calls(line) if not is_helper(each))
    name = next((each.words[0] for each in programs), "")
    return name if re.fullmatch(r"\w[\w.+-]*", name) else None


def _substituted(
    stages: Invocation, folder: str, flow: InputFlow, must_start: bool = True
) -> Invocation:
    known = _OWN | {"%S": folder, "%p": folder}

    def fill(word: str) -> str:
        def expand(match: re.Match[str]) -> str:
            if match.group() not in known:
                raise PassblameError(
                    f"the RUN line uses the substitution '{match.group()}'. Give its value in the "
                    "[lit.substitutions] table of .passblame.toml, or the arguments after `--`."
                )
            return known[match.group()]

        if needed := next((name for name in flow.written if word.endswith(f"={name}")), None):
            raise PassblameError(
                f"the RUN line needs {needed}, which another command makes. "
                "Make that file, and give the arguments after `--`."
            )
        return re.sub(_SUBSTITUTION, expand, word)

    def filled(stage: Stage) -> Stage:
        args = arguments.without(stage.args, lambda flag: flag == "o")
        env = {name: fill(value) for name, value in stage.env.items()}
        return replace(stage, args=tuple(map(fill, args)), env=env)

    result = [filled(stages[0])] if must_start else []
    for stage in stages[len(result) :]:
        try:
            result.append(filled(stage))
        except PassblameError:
            result.append(replace(stage, is_runnable=False))
    return tuple(result)
