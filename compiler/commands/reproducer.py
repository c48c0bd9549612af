"""A reproducer: an input, and the arguments that a compiler takes with it."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from msgspec import Struct, field
from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.copied import take_ir
from compiler.commands.pasted import PastedCommand, command_lines, read_command
from compiler.commands.recognize import is_mlir_text
from compiler.commands.run_lines import invocations
from compiler.commands.stages import Invocation, Stage, is_called_opt
from compiler.config import Config
from compiler.ir.lexer import STRING, unquote
from compiler.model.trace import Printed, Unchecked
from compiler.support.errors import PassblameError
from compiler.support.text import decode

# A larger file is handed to the compiler as it is, and only its first lines are read.
LARGEST_IN_MEMORY = 32 << 20

_CRASH_RESOURCE = rf'mlir_reproducer: *\{{((?:{STRING}|[^"{{}}]++)*+)\}},?'
_STORED_PIPELINE = rf"pipeline: *({STRING})"
_EXPECTED_ERROR = r"expected-error(-re)?[^{\n]{0,40}\{\{(.{0,1000})\}\}"

# What the user gives in place of the file's own command.
Given = Sequence[str] | PastedCommand | None


class Reproducer(Struct, frozen=True, kw_only=True):
    name: str
    args: tuple[str, ...] | None  # None where neither the user nor the file gives any
    path: str | None = None  # a file that the compiler can read as it is
    content: bytes = b""  # otherwise, the input
    suffix: str = ".mlir"
    expected_errors: tuple[str, ...] = ()  # what its own test expects the compiler to say
    later_stage: str = ""  # a part of its command that the input never gets to
    env: dict[str, str] = field(default_factory=dict, name="variables")
    stages: tuple[Stage, ...] = ()  # those after the first, each of which reads the one before
    program: str = ""  # what the command calls its first stage, unless that can only be the tool
    inherits: tuple[str, ...] = ()  # the user's variables that its command holds as `${NAME}`
    is_runnable: bool = True  # False if its first stage has a substitution with no value
    is_own_command: bool = False  # the user gave it, so it may run any program
    default_options: tuple[str, ...] = ()  # `pass{option=value}`s that some compiler has anyway
    check_lines: str = ""  # its test's comments, where FileCheck may read the program's result
    check_flags: tuple[str, ...] | None = None  # if it is another command of the test that does
    base_result: Printed | None = None  # what its program printed with an earlier compiler

    @property
    def file_name(self) -> str:
        return file_name(self.name)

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
        expected = (each.split("\0") for each in self.expected_errors)
        return any(all(piece in message for piece in pieces) for pieces in expected)


class Skipped(Struct, frozen=True):
    """A file that could not be made into a reproducer."""

    name: str
    reason: str
    is_asked_for: bool = True  # False for one that only came along, as a change's other files do

    @property
    def unchecked(self) -> Unchecked:
        return Unchecked(self.name, self.reason, "reproducer", self.is_asked_for)


def file_name(reproducer: str) -> str:
    """Return the file in a reproducer's name: `a.mlir` for `a.mlir:12 (RUN 2)`."""
    suffixes = r"(?: \(base's version\))?(?::\d+)?(?: \((?:RUN|command) \d+\))*$"
    return re.sub(suffixes, "", reproducer)


def read_reproducers(file: str, given: Given, config: Config) -> list[Reproducer]:
    """Read a file on disk as reproducers, one for each RUN command and split part."""
    path = Path(file)
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_IN_MEMORY + 1)
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None
    on_disk = path.resolve() if path.is_file() else None
    if len(data) > LARGEST_IN_MEMORY and on_disk:
        whole = Reproducer(name=file, args=None, path=str(on_disk))
        return _with_commands(whole, decode(data[: 1 << 20]), given, config, path.parent)
    return parse_reproducers(file, data, given, config, on_disk)


def parse_reproducers(
    name: str, data: bytes, given: Given, config: Config, on_disk: Path | None = None
) -> list[Reproducer]:
    """Make one reproducer for each RUN line and each `// -----` part of a file's bytes."""
    if len(data) > LARGEST_IN_MEMORY:
        raise PassblameError(f"'{name}' is a stream of over 32 MiB. Save it as a file first.")
    suffix, folder = PurePath(name).suffix, (on_disk or PurePath(name)).parent
    suffix = suffix if re.fullmatch(r"\.\w{1,16}", suffix, re.ASCII) else ".mlir"
    bare = Reproducer(name=name, args=None, suffix=suffix)

    def holding(reproducer: Reproducer, content: bytes) -> Reproducer:
        as_is = on_disk is not None and content == data
        if as_is:
            return replace(reproducer, path=str(on_disk))
        return replace(reproducer, content=content)

    if not is_mlir_text(data, suffix):
        return [holding(each, data) for each in _with_commands(bare, "", given, config, folder)]
    blocks, reproducers = take_ir(decode(data)), []
    for text, around in blocks:
        text, stored_args = _take_stored_pipeline(text)
        blank = len(text) - len(text.lstrip("\n"))
        bare = replace(bare, suffix=".mlir") if around else bare
        for whole in _with_commands(bare, text, given, config, folder, stored_args, around):
            parts = _parts(text, whole.args or ())
            expects = arguments.expects_errors(whole.args or ())
            for line, part in parts:
                first_line = max(line, blank + 1) if around else line
                place = f":{first_line}" if parts[1:] or blocks[1:] else ""
                label = f"{name}{place}{whole.name.removeprefix(name)}"
                own = replace(whole, name=label, expected_errors=_expected_errors(part) * expects)
                own = _with_check_lines(own, part, config)
                # Blank lines keep the line numbers in the compiler's messages true.
                reproducers.append(holding(own, ("\n" * (line - 1) + part).encode()))
    return reproducers


def _with_commands(
    bare: Reproducer,
    text: str,
    given: Given,
    config: Config,
    folder: PurePath,
    stored_args: Sequence[str] = (),
    around: str = "",
) -> list[Reproducer]:
    """Make one reproducer for each command: the user's, or else those of the file's RUN lines."""
    found: list[Invocation]
    try:
        if isinstance(given, PastedCommand):
            found = given.invocations
            bare = replace(bare, is_own_command=True, later_stage="; ".join(given.unreached))
        elif given:
            found = [(Stage("", tuple(arguments.without_input(given, bare.name))),)]
        else:
            found = invocations(text, config.lit.substitutions, str(folder))
            found = found or ([] if stored_args else _command_in(around, bare.name))
    except PassblameError as error:
        raise PassblameError(f"{bare.name}: {error}") from None
    if not found:
        args = tuple(stored_args) or config.reproducers.args
        return [replace(bare, args=() if args is None and given is not None else args)]
    reproducers = []
    for number, (first, *later) in enumerate(found, 1):
        takes_stored = arguments.runs_stored_pipeline(first.args) or not first.args
        name = f"{bare.name} (RUN {number})" if number > 1 else bare.name
        args = (*first.args, *(stored_args if takes_stored else ()))
        program = first.program if later or _may_be_another(first, given) else ""
        own = replace(bare, name=name, program=program, args=args, env=first.env)
        reproducers.append(replace(own, stages=tuple(later), is_runnable=first.is_runnable))
    return reproducers


def _may_be_another(first: Stage, given: Given) -> bool:
    """Whether a RUN line's program is no `opt` tool, so that `--tool` may not stand for it."""
    return not given and not is_called_opt(first.program)


def _with_check_lines(reproducer: Reproducer, text: str, config: Config) -> Reproducer:
    """Attach a test's CHECK lines to the reproducer, if they check what the program prints."""
    if "//" not in text:
        return reproducer
    flags = None
    if not reproducer.stages or reproducer.stages[-1].file_check is None:
        if "runner" not in text:
            return reproducer
        with contextlib.suppress(PassblameError):  # the user's arguments have replaced the test's
            ends = (each[-1] for each in invocations(text, config.lit.substitutions, ""))
            flags = next((each.file_check for each in ends if each.runs_the_program), None)
        if flags is None:
            return reproducer
    lines = "\n".join(re.findall(r"//+ *+(?!RUN:)[A-Za-z][\w-]*+(?:\{LITERAL\})?:.*", text))
    return replace(reproducer, check_lines=lines, check_flags=flags)


def _command_in(console: str, file: str) -> list[Invocation]:
    """Find the first command in console output that compiles a file."""
    for line in command_lines(console[: 1 << 16], only_prompted=True).split("\n"):
        with contextlib.suppress(PassblameError):
            if (command := read_command(line, {}, file)).input:
                return command.invocations
    return []


def _take_stored_pipeline(text: str) -> tuple[str, list[str]]:
    """Remove a crash reproducer's embedded pipeline. Return the IR, and that as arguments."""
    start = text.rfind("{-#")
    resource = re.compile(_CRASH_RESOURCE).search(text, start) if start >= 0 else None
    pipeline = resource and re.search(_STORED_PIPELINE, resource.group(1))
    if not resource or not pipeline:
        return text, []
    verifies = not re.search(r"verify_each: *false", resource.group(1))
    args = arguments.stored_pipeline_args(unquote(pipeline.group(1)), verifies)
    return text[: resource.start()] + text[resource.end() :], args


def _parts(text: str, args: Sequence[str]) -> list[tuple[int, str]]:
    """Split a file as `--split-input-file` does. Each part comes with its first line's number."""
    if (marker := arguments.split_marker(args)) is None:
        return [(1, text)]
    parts, line = [], 1
    for part in re.split(rf"(?m)^[ \t]*{re.escape(marker)}.*\n?", text):
        if re.search(r"(?m)^[ \t]*+(?!//)\S", part):
            parts.append((line, part))
        line += part.count("\n") + 1
    return parts or [(1, text)]


def _expected_errors(text: str) -> tuple[str, ...]:
    """List each `expected-error` as its literal pieces, joined by NUL, without its regexes."""
    found = re.findall(_EXPECTED_ERROR, text)
    return tuple(re.sub(r"\{\{.*?\}\}", "\0", it) if is_regex else it for is_regex, it in found)
