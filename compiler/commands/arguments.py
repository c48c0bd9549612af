"""A compiler's command-line arguments, in LLVM's style: one dash or two, `=` or a space."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from compiler.commands.pipeline import PipelinePass, parse_pipeline
from compiler.support.errors import PassblameError

PIPELINE_FLAGS = frozenset({"pass-pipeline", "p"})

# These write files, or change what an exit status means.
_SIDE_EFFECTS = frozenset(
    {
        *("o", "mlir-print-ir-tree-dir", "log-actions-to", "mlir-generate-reproducer"),
        *("mlir-pass-pipeline-crash-reproducer", "mlir-pass-pipeline-local-reproducer"),
        *("verify-diagnostics", "split-input-file", "run-reproducer"),
    }
)
_LONG_DASH = r"[\u2010-\u2015\u2212\uff0d]"
USUAL_MARKER = "// -----"
_OF_WHOLE_FILE = ("split-input-file", "verify-diagnostics")
_PRINTING = frozenset(
    {
        *("emit-bytecode", "emit-bytecode-version", "dump-pass-pipeline"),
        *("mlir-pretty-debuginfo", "mlir-use-nameloc-as-prefix", "mlir-disable-threading"),
    }
)
_PRINTING_PREFIXES = ("mlir-print-", "mlir-elide-")
_TAKES_VALUE = PIPELINE_FLAGS | {
    *("o", "mlir-print-ir-tree-dir", "log-actions-to", "mlir-generate-reproducer"),
    *("mlir-pass-pipeline-crash-reproducer", "mlir-print-ir-before", "mlir-print-ir-after"),
    *("mlir-elide-elementsattrs-if-larger", "mlir-elide-resource-strings-if-larger"),
    "mlir-print-elementsattrs-with-hex-if-larger",
}


class Flag(NamedTuple):
    name: str  # empty for a word that is no flag
    value: str | None
    words: Sequence[str]


def flags(args: Sequence[str]) -> Iterator[Flag]:
    words = iter(args)
    for word in words:
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            yield Flag("", word, [word])
        elif not equals and name in _TAKES_VALUE and (following := next(words, None)) is not None:
            yield Flag(name, following, [word, following])
        else:
            yield Flag(name, value if equals else None, [word])


def refuse_long_dashes(args: Iterable[str]) -> None:
    """Raise for a flag with a dash that an editor made long. It may have been one dash or two."""
    for word in args:
        name = word.partition("=")[0]
        if re.match(rf"(?:-[\w-]*)?{_LONG_DASH}", name) and not os.path.exists(word):  # noqa: PTH110
            meant = re.sub(_LONG_DASH, "-", re.sub(f"^{_LONG_DASH}+", "--", name))
            raise PassblameError(
                f"'{name}' has a long dash, as editors and web pages make of hyphens. "
                f"Type it again with plain ones, as in '{meant}'."
            )


def find_flag(args: Sequence[str], name: str) -> Flag | None:
    return next((flag for flag in flags(args) if flag.name == name), None)


def without(args: Sequence[str], unwanted: Callable[[str], bool]) -> list[str]:
    return [word for flag in flags(args) if not unwanted(flag.name) for word in flag.words]


def without_side_effects(args: Sequence[str]) -> list[str]:
    return without(args, lambda name: name in _SIDE_EFFECTS or name.startswith("mlir-print-ir-"))


def without_output(args: Sequence[str]) -> list[str]:
    return without(args, "o".__eq__)


def without_round_trip(args: Sequence[str]) -> list[str]:
    return without(args, "verify-roundtrip".__eq__)


def diagnostic_flags(args: Sequence[str], reproducer: str) -> list[str]:
    """Pick out the IR-printing and crash-reproducer flags, with the latter set to `reproducer`."""
    found = []
    for flag in flags(args):
        if flag.name == "mlir-pass-pipeline-crash-reproducer":
            found.append(f"--{flag.name}={reproducer}")
        elif flag.name.startswith(("mlir-print-ir-", "mlir-pass-pipeline-local")):
            found += flag.words if flag.name != "mlir-print-ir-tree-dir" else []
    return found


def without_printing(args: Sequence[str]) -> list[str]:
    """Drop the flags that control how IR is printed, since passblame adds its own."""
    return without(args, lambda name: name in _PRINTING or name.startswith(_PRINTING_PREFIXES))


def without_passes(args: Sequence[str], passes: Container[str]) -> list[str]:
    return without(args, lambda name: name in PIPELINE_FLAGS or name in passes)


def typed_passes(args: Sequence[str], pass_flags: Container[str]) -> list[PipelinePass]:
    """List the passes in these arguments, from `--pass-pipeline` and from flags in `pass_flags`."""
    passes = []
    for flag in flags(args):
        if flag.name in PIPELINE_FLAGS:
            passes += parse_pipeline(flag.value or "")
        elif flag.name in pass_flags:
            passes.append(PipelinePass(flag.name, f"{{{flag.value}}}" if flag.value else "", ()))
    return passes


def pipeline_flag(pipeline: str) -> str:
    return f"--pass-pipeline={pipeline}"


def stored_pipeline_args(pipeline: str, verifies: bool) -> list[str]:
    """Return the `--pass-pipeline` and verifier flags that a crash reproducer stands for."""
    return [pipeline_flag(pipeline), *["--verify-each=false"] * (not verifies)]


def runs_stored_pipeline(args: Sequence[str]) -> bool:
    return find_flag(args, "run-reproducer") is not None


def expects_errors(args: Sequence[str]) -> bool:
    return find_flag(args, "verify-diagnostics") is not None


def whole_file_flags(args: Sequence[str]) -> list[str]:
    """Pick out the flags that split a test and check its diagnostics, which traces leave out."""
    return without(args, lambda name: name not in _OF_WHOLE_FILE)


def for_one_part(args: Sequence[str]) -> list[str]:
    return without(args, _OF_WHOLE_FILE.__contains__)


def split_marker(args: Sequence[str]) -> str | None:
    flag = find_flag(args, "split-input-file")
    return None if flag is None else flag.value or USUAL_MARKER


def with_splitting(args: Sequence[str]) -> list[str]:
    """Return these arguments, changed to compile each `// -----` part of a file by itself."""
    return [*without(args, "split-input-file".__eq__), "--split-input-file"]


def in_one_spelling(args: Sequence[str]) -> tuple[str, ...]:
    """Spell arguments so that two lists are equal if they do the same to each part of a file."""
    unordered = ("verify-diagnostics", "allow-unregistered-dialect")
    words = without(without_printing(args), lambda name: name in ("split-input-file", *unordered))
    words += sorted(f"-{it.name}={it.value}" for it in flags(args) if it.name in unordered)
    return tuple(word[1:] if word.startswith("--") else word for word in words)


def without_input(args: Sequence[str], file: str) -> list[str]:
    """Remove the input file's name from a list of compiler arguments."""
    words = [flag.value or "" for flag in flags(args) if not flag.name]
    own = [word for word in words if word == "%s" or PurePath(word).name == PurePath(file).name]
    first = [word for word in args[:1] if word in words and word.endswith(".mlir")]
    gone = [word for word in words if word.endswith(".mlir") and not os.path.exists(word)]  # noqa: PTH110
    dropped = (own or first or gone)[:1]
    return [w for flag in flags(args) if flag.name or flag.value not in dropped for w in flag.words]


def turns_verifier_off(args: Sequence[str]) -> bool:
    flag = find_flag(args, "verify-each")
    return flag is not None and (flag.value or "").lower() in ("false", "0")


def with_verifier(args: Sequence[str]) -> list[str]:
    return without(args, lambda name: name == "verify-each")


def dumps_after_every_pass(args: Sequence[str]) -> bool:
    names = {flag.name for flag in flags(args)}
    return "mlir-print-ir-after-all" in names and "mlir-print-ir-after-change" not in names


def dumps_every_pass(args: Sequence[str]) -> bool | None:
    """True for `--mlir-print-ir-*-all`, False for dumps of named passes, None for no dumps."""
    names = {flag.name for flag in flags(args)}
    if names & {"mlir-print-ir-before-all", "mlir-print-ir-after-all"}:
        return True
    return False if names & {"mlir-print-ir-before", "mlir-print-ir-after"} else None


def prints_locations(args: Sequence[str]) -> bool:
    return find_flag(args, "mlir-print-debuginfo") is not None


def runs_on_one_thread(args: Sequence[str]) -> bool:
    return find_flag(args, "mlir-disable-threading") is not None


def may_be_pass(name: str) -> bool:
    """Guess from its name alone whether a flag names a pass."""
    options = ("mlir-", "allow-", "no-implicit", "load-", "debug", "emit-bytecode", "verify-")
    return bool(name) and name not in _SIDE_EFFECTS | _PRINTING and not name.startswith(options)
