"""Read a file as reproducers: one for each command and each `// -----` part."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from msgspec.structs import replace

from compiler.commands import arguments
from compiler.commands.console import command_lines
from compiler.commands.copied import take_ir
from compiler.commands.lit_inputs import with_inputs_on_disk
from compiler.commands.lit_test import LitPart, LitTest
from compiler.commands.parts import expected_errors, parts_of
from compiler.commands.pasted import PastedCommand, read_command
from compiler.commands.recognize import is_mlir_text
from compiler.commands.reproducer import NO_COMMAND, Reproducer, with_test
from compiler.commands.run_lines import RunCommand, run_commands
from compiler.commands.stages import Invocation, Stage, is_called_opt, is_script
from compiler.config import Config
from compiler.ir.lexer import STRING, unquote
from compiler.support.errors import PassblameError
from compiler.support.text import decode, encoding_of

# A larger file is handed to the compiler as it is, and only its first lines are read.
LARGEST_IN_MEMORY = 32 << 20
# A larger test that only has to compile is not worth one more run, under lit.
_LARGEST_PLAIN_TEST = 256 << 10

_CRASH_RESOURCE = rf'mlir_reproducer: *\{{((?:{STRING}|[^"{{}}]++)*+)\}},?'
_STORED_PIPELINE = rf"pipeline: *({STRING})"

# What the user gives in place of the file's own command.
Given = Sequence[str] | PastedCommand | None


def read_reproducers(file: str, given: Given, config: Config) -> list[Reproducer]:
    """Read a file on disk as reproducers, one for each RUN command and split part."""
    path = Path(file)
    try:
        with path.open("rb") as stream:
            data = stream.read(LARGEST_IN_MEMORY + 1)
    except OSError as error:
        raise PassblameError(f"cannot read '{file}': {error.strerror}.") from None
    refuse_empty(file, data)
    on_disk = path.resolve() if path.is_file() else None
    if len(data) > LARGEST_IN_MEMORY and on_disk:
        whole = Reproducer(name=file, args=None, path=str(on_disk))
        return _with_commands(whole, decode(data[: 1 << 20]), given, config, path.parent)
    first, *others = parse_reproducers(file, data, given, config, on_disk)
    if on_disk and first.part and (test := first.part.source):
        first = with_test(first, with_inputs_on_disk(test, on_disk.parent, LARGEST_IN_MEMORY))
    return [first, *others]


def refuse_empty(name: str, data: bytes) -> None:
    """Raise for an input with nothing in it, which a compiler would take for an empty module."""
    if len(data) < _LARGEST_PLAIN_TEST and not decode(data).strip():
        raise PassblameError(
            f"'{name}' is empty, perhaps because a step that failed wrote it. "
            "Save the input again. If an empty module is meant, write `module {}`."
        )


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

    # A project's own Python test is for its lit, which knows the Python that it needs.
    if is_script(suffix) and (on_disk or given is not None or b"# RUN:" not in data):
        # The configured arguments are a compiler's, unless the script is a driver's input.
        found = _with_commands(bare, "", given, config if config.driver else Config(), folder)
        # Python refuses UTF-16, in which Windows PowerShell saves what is redirected.
        script = decode(data).encode() if encoding_of(data) == "utf-16" else data
        return [holding(replace(each, args=each.args or ()), script) for each in found]
    if not is_mlir_text(data, suffix):
        return [holding(each, data) for each in _with_commands(bare, "", given, config, folder)]
    blocks, reproducers = take_ir(decode(data)), list[Reproducer]()
    for text, around in blocks:
        test = LitTest(name, text.encode(), lit=config.lit, role="named")
        text, stored_args = _take_stored_pipeline(text)
        blank = len(text) - len(text.lstrip("\n"))
        bare = replace(bare, suffix=".mlir") if around else bare
        is_plain_test = len(text) <= _LARGEST_PLAIN_TEST and not stored_args
        is_test = not (given or blocks[1:]) and "RUN:" in text
        is_test = is_test and (is_plain_test or test.has_expectations)
        try:
            commands = _with_commands(bare, text, given, config, folder, stored_args, around)
        except PassblameError as error:
            if not is_test:
                raise
            return [_untraced(bare, test, str(error).removeprefix(f"{name}: "))]
        if is_test and commands[0].args is None:
            return [_untraced(bare, test, NO_COMMAND)]
        for whole in commands:
            parts, count = parts_of(text, whole.args or ())
            expects = arguments.expects_errors(whole.args or ())
            for at, (index, line, part) in enumerate(parts):
                first_line = max(line, blank + 1) if around else line
                place = f":{first_line}" if parts[1:] or blocks[1:] else ""
                label = f"{name}{place}{whole.name.removeprefix(name)}"
                own = replace(whole, name=label, expected_errors=expected_errors(part) * expects)
                own = _with_check_lines(own, part, config)
                within = whole.part if is_test else None
                if within:
                    last = parts[at + 1].line - 1 if parts[at + 1 : at + 2] else None
                    within = replace(within, first_line=line if at else 1, last_line=last)
                    source = None if reproducers else test
                    within = replace(within, index=index, count=count, source=source)
                elif not at and arguments.whole_file_flags(whole.args or ()):
                    own = replace(own, whole_file=text.encode())
                # Blank lines keep the line numbers in the compiler's messages true.
                content = ("\n" * (line - 1) + part).encode()
                reproducers.append(holding(replace(own, part=within), content))
    return reproducers


def _untraced(bare: Reproducer, test: LitTest, why: str) -> Reproducer:
    """Make the one reproducer that stands for a test whose commands only lit can run."""
    part = LitPart(test=bare.name, source=test, why_not_traced=why)
    return replace(bare, content=test.content, part=part)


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
    own_lines: list[RunCommand] = []
    try:
        if isinstance(given, PastedCommand):
            found = given.invocations
            bare = replace(bare, is_own_command=True, later_stage="; ".join(given.unreached))
        elif given:
            words = given if bare.is_script else arguments.without_input(given, bare.name)
            found = [(Stage("", tuple(words)),)]
        else:
            own_lines = run_commands(text, config.lit, str(folder))
            found = [each.stages for each in own_lines]
            found = found or ([] if stored_args else _command_in(around, bare.name))
        if not bare.is_script:
            arguments.refuse_long_dashes(word for it in found for each in it for word in each.args)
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
        program = first.program if later or _may_be_another(first, given, config) else ""
        own = replace(bare, name=name, program=program, args=args, env=first.env)
        own = replace(own, part=_part_for(bare.name, own_lines, number - 1) if own_lines else None)
        reproducers.append(replace(own, stages=tuple(later), is_runnable=first.is_runnable))
    return reproducers


def _part_for(test: str, commands: Sequence[RunCommand], index: int) -> LitPart:
    command = commands[index]
    numbers = tuple(line.number for line in command.lines)
    part = LitPart(test=test, run_lines=numbers, is_first_command=index == 0)
    programs = "|".join(re.escape(stage.program) for stage in command.stages)
    negation = rf"(?<!\S)(?:not( +--crash)?|!) +(?:env +(?:\S+=\S* +)*+)?(?:{programs})(?!\S)"
    if negated := re.search(negation, "\n".join(line.command for line in command.lines)):
        return replace(part, expects="crash" if negated[1] else "failure")
    return part


def _may_be_another(first: Stage, given: Given, config: Config) -> bool:
    """Whether a RUN line's program may be one that the compiler under test does not stand for."""
    recipe = config.build
    may_be_artifact = bool(recipe and recipe.artifacts and first.name != PurePath(recipe.tool).name)
    return not given and (may_be_artifact or not is_called_opt(first.program))


def _with_check_lines(reproducer: Reproducer, text: str, config: Config) -> Reproducer:
    """Attach a test's CHECK lines to the reproducer, if they check what the program prints."""
    if "//" not in text:
        return reproducer
    flags = None
    if not reproducer.stages or reproducer.stages[-1].file_check is None:
        if "runner" not in text:
            return reproducer
        with contextlib.suppress(PassblameError):  # the user's arguments have replaced the test's
            ends = (each.stages[-1] for each in run_commands(text, config.lit, ""))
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
