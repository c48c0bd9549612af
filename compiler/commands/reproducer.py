"""A reproducer: an input, and the arguments that a compiler takes with it."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from msgspec import Struct

from compiler.commands import arguments
from compiler.commands.run_lines import Invocation, invocations
from compiler.config import Config
from compiler.ir.lexer import STRING, unquote
from compiler.support.errors import PassblameError
from compiler.support.text import decode

# A larger file is handed to the compiler as it is, and only its first lines are read.
LARGEST_IN_MEMORY = 32 << 20

_BYTECODE = b"ML\xefR"
_CRASH_RESOURCE = rf'mlir_reproducer: *\{{((?:{STRING}|[^"{{}}]++)*+)\}},?'
_SIGN_OF_MLIR = r'(?m)^[ \t]*+(?://+ *RUN:|module\b|"builtin\.module"|\w++\.func |%\w++ = )'
_STORED_PIPELINE = rf"pipeline: *({STRING})"
_EXPECTED_ERROR = r"expected-error(-re)?[^{\n]{0,40}\{\{(.{0,1000})\}\}"


class Reproducer(Struct, frozen=True, kw_only=True):
    name: str
    args: tuple[str, ...] | None  # None where neither the user nor the file gives any
    path: str | None = None  # a file that the compiler can read as it is
    content: bytes = b""  # otherwise, the input
    suffix: str = ".mlir"
    expected_errors: tuple[str, ...] = ()  # what its own test expects the compiler to say
    later_stage: str = ""

    def require_arguments(self) -> None:
        if self.args is None:
            raise PassblameError(
                f"{self.name} has no `// RUN:` line that compiles %s. "
                "Add one, or give the compiler's arguments after `--`."
            )

    def materialize(self, folder: Path) -> Path:
        if self.path is not None:
            return Path(self.path)
        path = folder / f"input{self.suffix}"
        path.write_bytes(self.content)
        return path

    def expects(self, message: str) -> bool:
        """Whether one of the test's `expected-error` lines accounts for `message`."""
        return any(
            all(piece in message for piece in expected.split("\0"))
            for expected in self.expected_errors
        )


class Skipped(Struct, frozen=True):
    """A file that could not be made into a reproducer."""

    name: str
    reason: str


def read_reproducers(file: str, args: Sequence[str] | None, config: Config) -> list[Reproducer]:
    """The reproducers in a file on disk: one, or one for each part of a split test."""
    path = Path(file)
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_IN_MEMORY + 1)
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None
    on_disk = path.resolve() if path.is_file() else None
    if len(data) > LARGEST_IN_MEMORY and on_disk:
        runs = _runs(file, decode(data[: 1 << 20]), args, config, path.parent)
        default = config.reproducers.args
        return [
            Reproducer(name=name, args=default if run.args is None else run.args, path=str(on_disk))
            for name, run in runs
        ]
    return parse_reproducers(file, data, args, config, on_disk)


def parse_reproducers(
    name: str,
    data: bytes,
    args: Sequence[str] | None,
    config: Config,
    on_disk: Path | None = None,
) -> list[Reproducer]:
    """One for each RUN command, and for each part of a split test."""
    if len(data) > LARGEST_IN_MEMORY:
        raise PassblameError(f"'{name}' is a stream of over 32 MiB. Save it as a file first.")
    suffix = PurePath(name).suffix
    suffix = suffix if re.fullmatch(r"\.\w{1,16}", suffix, re.ASCII) else ".mlir"

    def make(label: str, run: Invocation, content: bytes, expected: tuple[str, ...]) -> Reproducer:
        as_is = on_disk is not None and content == data
        return Reproducer(
            name=label,
            args=run.args,
            path=str(on_disk) if as_is else None,
            content=b"" if as_is else content,
            suffix=suffix,
            expected_errors=expected,
            later_stage=run.later_stage,
        )

    if not _is_mlir_text(data, suffix):
        return [
            make(
                name, Invocation(config.reproducers.args if args is None else tuple(args)), data, ()
            )
        ]
    text, stored_args = _take_stored_pipeline(decode(data))
    reproducers = []
    for label, run in _runs(name, text, args, config, (on_disk or PurePath(name)).parent):
        if stored_args and (run.args is None or arguments.runs_stored_pipeline(run.args)):
            run = run._replace(args=(*(run.args or ()), *stored_args))
        if run.args is None:
            run = Invocation(config.reproducers.args)
        verifies = arguments.expects_errors(run.args or ())
        parts = _parts(text, run.args or ())
        reproducers += [
            make(
                label if len(parts) == 1 else f"{name}:{line}{label.removeprefix(name)}",
                run,
                # Blank lines keep the line numbers in the compiler's messages true.
                ("\n" * (line - 1) + part).encode(),
                _expected_errors(part) if verifies else (),
            )
            for line, part in parts
        ]
    return reproducers


def _is_mlir_text(data: bytes, suffix: str) -> bool:
    """Anything else goes to the compiler as it is, and from where it lies: beside its weights."""
    if data.startswith(_BYTECODE) or "\0" in decode(data):
        return False
    return (
        suffix.lower() == ".mlir" or re.search(_SIGN_OF_MLIR, decode(data[: 1 << 20])) is not None
    )


def _runs(
    name: str,
    text: str,
    args: Sequence[str] | None,
    config: Config,
    folder: PurePath,
) -> list[tuple[str, Invocation]]:
    if args is not None:
        return [(name, Invocation(tuple(args)))]
    try:
        found = invocations(text, config.lit.substitutions, str(folder)) or [Invocation(None)]
    except PassblameError as error:
        raise PassblameError(f"{name}: {error}") from None
    return [(f"{name} (RUN {n})" if n > 1 else name, run) for n, run in enumerate(found, 1)]


def _take_stored_pipeline(text: str) -> tuple[str, list[str]]:
    """Cut a crash reproducer's pipeline out of it: some compilers would run it unasked."""
    resource = (
        re.compile(_CRASH_RESOURCE).search(text, max(text.rfind("{-#"), 0))
        if "{-#" in text
        else None
    )
    pipeline = resource and re.search(_STORED_PIPELINE, resource.group(1))
    if not resource or not pipeline:
        return text, []
    verifies = not re.search(r"verify_each: *false", resource.group(1))
    args = arguments.stored_pipeline_args(unquote(pipeline.group(1)), verifies)
    return text[: resource.start()] + text[resource.end() :], args


def _parts(text: str, args: Sequence[str]) -> list[tuple[int, str]]:
    """The parts that `--split-input-file` makes, each with its first line, less the empty ones."""
    if (marker := arguments.split_marker(args)) is None:
        return [(1, text)]
    parts, line = [], 1
    for part in re.split(rf"(?m)^[ \t]*{re.escape(marker)}.*\n?", text):
        if re.search(r"(?m)^[ \t]*+(?!//)\S", part):
            parts.append((line, part))
        line += part.count("\n") + 1
    return parts or [(1, text)]


def _expected_errors(text: str) -> tuple[str, ...]:
    """The literal pieces of each expectation, joined by NUL. A test's own regex is never run."""
    return tuple(
        re.sub(r"\{\{.*?\}\}", "\0", expected) if is_regex else expected
        for is_regex, expected in re.findall(_EXPECTED_ERROR, text)
    )
