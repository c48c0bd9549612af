"""What a repository's files say about how to build its compiler and run its tests, and which
checks those tests break.
"""

import contextlib
import os
import re
import shlex
import shutil
import time
from collections import Counter
from pathlib import Path, PurePosixPath

from msgspec import Struct

from compiler.backends.program import Compiler
from compiler.build.identity import digest
from compiler.commands.options import TraceOptions
from compiler.commands.reading import read_reproducers
from compiler.commands.run_lines import RunLine, run_lines
from compiler.config import Config, LitSettings
from compiler.host.git import Repository
from compiler.support.errors import PassblameError
from compiler.support.text import decode
from compiler.trace.tracer import trace

_EXECUTABLE = re.compile(r"(?im)^[ \t]*+add_\w*(?:executable|tool)\s*+\(\s*+([\w${}.+-]++)")
_PROJECT = re.compile(r"(?im)^[ \t]*+project\s*+\(\s*+([\w.+-]++)")
_OUTPUT = re.compile(r'RUNTIME_OUTPUT_(?:DIRECTORY|INTDIR)\s++"?\$\{\w*BINARY_DIR\}([\w/.-]*+)')
_STRING = r"""["']([^"'\n]*+)["']"""
_SUBSTITUTION = re.compile(
    rf"substitutions\.append\(\s*+\(\s*+{_STRING},\s*+(?:{_STRING}|(\w++))\s*+\)"
)
_DEFAULT = re.compile(rf"(?m)^(\w++) = (?:lit_config\.params\.get\([^,\n]++, *+)?{_STRING}\)?$")
_FEATURE = re.compile(rf"(?m)^config\.available_features\.add\(f?{_STRING}\)")
_EXCLUDES = re.compile(r"(?m)^config\.excludes *+\+?= *+\[([^\]]*+)\]")
_MOST_READ = 2000
_MOST_SAMPLED, _SECONDS_FOR_SAMPLE, _SECONDS_FOR_ONE = 40, 60, 5
# One or two may well be real bugs, or tests of the very thing that a check counts.
_FEWEST_BROKEN, _SHARE_BROKEN = 3, 0.15


class Survey(Struct, frozen=True, kw_only=True):
    command: str | None  # None if no CMake target looks like a compiler
    tool: str
    called_tools: list[str]  # the project's other programs that RUN lines call, as paths
    other_tools: list[str]
    has_shared_libraries: bool
    mlir_folder: str | None
    mounts: list[str]
    paths: list[str]
    exclude: list[str]
    substitutions: dict[str, str]
    unknown_substitutions: list[str]
    features: list[str]
    tests: list[str] = []  # the files with a RUN line


class Sample(Struct, frozen=True):
    healthy: int  # the sampled tests that compile
    noisy: dict[str, int]  # the checks that those break all over, and how many break each

    @property
    def can_tell(self) -> bool:
        return self.healthy >= _FEWEST_BROKEN


def survey(repository: Repository) -> Survey:
    root = repository.folder
    listed = repository.run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names = [PurePosixPath(os.fsdecode(name)) for name in listed.split(b"\0") if name]
    names = [it for it in names if not re.fullmatch(r"(?i)third.?party|build.*", it.parts[0])]
    names.sort(key=lambda name: (len(name.parts), name))

    def read(pattern: str) -> dict[PurePosixPath, str]:
        files = [name for name in names if name.match(pattern) and (root / name).is_file()]
        return {name: _start_of(root / name) for name in files[:_MOST_READ]}

    cmake = {name: re.sub(r"(?m)^[ \t]*#.*", "", it) for name, it in read("CMakeLists.txt").items()}
    lit_configuration = "\n".join(read("lit.cfg*").values())
    substitutions, features = _lit_settings(lit_configuration)
    excludes = re.findall(_STRING, " ".join(_EXCLUDES.findall(lit_configuration)))
    excludes = [each for each in excludes if "regress" not in each.lower()]  # those are for us
    tests = {name: _run_lines_of(text, substitutions) for name, text in read("*.mlir").items()}
    left_out = {part for name in tests for part in name.parts if part in excludes} - {"Inputs"}
    tests = {name: lines for name, lines in tests.items() if lines and not left_out & {*name.parts}}
    lines = [line for each in tests.values() for line in each]
    all_cmake, commands = "\n".join(cmake.values()), " ".join(each.command for each in lines)
    target, *others = _targets(all_cmake, commands) or [""]
    called = [each for each in others if each in commands.split()]
    cached = _cached_settings(root)
    mlir = _mlir_folder(cached)
    output = _OUTPUT.search(all_cmake)
    folder = f"build{output.group(1).rstrip('/') if output else '/bin'}"
    prefix = mlir.partition("/lib/cmake")[0] if mlir else "/usr"
    return Survey(
        command=_command(
            next(iter(cmake)).parent, _to_build(target, called), mlir, cached, output is None
        )
        if target
        else None,
        tool=f"{folder}/{target or 'my-opt'}",
        called_tools=[f"{folder}/{each}" for each in called],
        other_tools=[each for each in others if each not in called],
        has_shared_libraries=re.search(r"\bSHARED\b|BUILD_SHARED_LIBS", all_cmake) is not None,
        mlir_folder=mlir,
        mounts=[] if Path(prefix).is_relative_to("/usr") else [prefix],
        paths=_test_globs(list(tests)),
        substitutions=substitutions,
        unknown_substitutions=sorted({it for each in lines for it in each.unknown_substitutions})[
            :20
        ],
        exclude=sorted(f"**/{each}" for each in left_out),
        features=features,
        tests=list(map(str, tests)),
    )


def built_compiler(root: Path, found: Survey) -> Compiler | None:
    """Find the compiler in the user's own build folder."""
    name = PurePosixPath(found.tool).name
    places = [root / found.tool, *sorted(root.glob(f"build*/bin/{name}"))]
    program = next(filter(shutil.which, places), None)
    return Compiler(str(program), label=str(program.relative_to(root))) if program else None


def sample_checks(compiler: Compiler, root: Path, found: Survey) -> Sample:
    """Trace a sample of the project's tests, to see which default checks they commonly break."""
    config = Config(lit=LitSettings(found.substitutions))
    options = TraceOptions(timeout=_SECONDS_FOR_ONE, evidence=False, plain_runs=0)
    deadline = time.monotonic() + _SECONDS_FOR_SAMPLE
    healthy, broken = 0, Counter[str]()
    # Shuffled, so that the sample is fair even if time runs out.
    for name in sorted(found.tests, key=digest)[:_MOST_SAMPLED]:
        if time.monotonic() > deadline:
            break
        try:
            reproducer = read_reproducers(str(root / name), None, config)[0]
            reproducer.require_arguments()
            result = trace(compiler, reproducer, options, lambda file, _: file)
        except PassblameError:
            continue
        if not result.outcome.failed:
            healthy += 1
            broken.update({each.check for each in result.findings if not each.is_remark})
    enough = max(_FEWEST_BROKEN, _SHARE_BROKEN * healthy)
    return Sample(healthy, {check: n for check, n in sorted(broken.items()) if n >= enough})


def _start_of(file: Path) -> str:
    with file.open("rb") as stream:
        return decode(stream.read(1 << 18))


def _run_lines_of(text: str, substitutions: dict[str, str]) -> list[RunLine]:
    with contextlib.suppress(PassblameError):
        return run_lines(text, substitutions)
    return []


def _to_build(target: str, others: list[str]) -> str:
    """Spell the targets for a shell. One that an older commit lacks must not fail its build."""
    names = shlex.quote("|".join(others))
    listed = f" $(cmake --build build --target help | grep -owE {names} | sort -u)"
    return target + listed * bool(others)


def _targets(cmake: str, commands: str) -> list[str]:
    """List CMake's executables, from the one that the tests run most. An `opt` tool wins a tie."""
    project = next(iter(_PROJECT.findall(cmake)), "")
    found = (name.replace("${PROJECT_NAME}", project) for name in _EXECUTABLE.findall(cmake))
    uses = Counter(commands.split())
    names = [name for name in dict.fromkeys(found) if "$" not in name]
    return sorted(names, key=lambda name: (-uses[name], not name.endswith("opt")))


def _cached_settings(root: Path) -> dict[str, str]:
    """Read the compilers and the MLIR that the user's own build folder was configured with."""
    caches = sorted(root.glob("build*/CMakeCache.txt"))
    text = _start_of(caches[0]) if caches else ""
    return dict(re.findall(r"(?m)^(MLIR_DIR|CMAKE_C(?:XX)?_COMPILER):\w+=(/.*)$", text))


def _mlir_folder(cached: dict[str, str]) -> str | None:
    installed = sorted(map(str, Path("/usr/lib").glob("llvm-*/lib/cmake/mlir")), reverse=True)
    folders = [cached.get("MLIR_DIR"), os.environ.get("MLIR_DIR"), *installed]
    return next((it for it in folders if it and Path(it, "MLIRConfig.cmake").exists()), None)


def _command(
    source: PurePosixPath, target: str, mlir: str | None, cached: dict[str, str], sets_output: bool
) -> str:
    settings = {"MLIR_DIR": mlir} if mlir else {}
    # Debian's LLVM comes with the compiler that built it.
    version = re.search(r"/llvm(-\d+)/", mlir or "")
    if version and shutil.which(f"clang++{version.group(1)}"):
        settings["CMAKE_C_COMPILER"] = f"clang{version.group(1)}"
        settings["CMAKE_CXX_COMPILER"] = f"clang++{version.group(1)}"
    settings |= {name: value for name, value in cached.items() if name != "MLIR_DIR"}
    generator = ["-G", "Ninja"] if shutil.which("ninja") else []
    words = ["cmake", "-S", str(source), "-B", "build", *generator]
    configure = shlex.join([*words, *(f"-D{name}={value}" for name, value in settings.items())])
    output = ' -DCMAKE_RUNTIME_OUTPUT_DIRECTORY="$PWD/build/bin"' if sets_output else ""
    return f"{configure}{output} && cmake --build build --target {target}"


def _lit_settings(configuration: str) -> tuple[dict[str, str], list[str]]:
    """Find the literal substitutions and features in the text of a `lit.cfg.py`."""
    values = dict(_DEFAULT.findall(configuration))
    substitutions = {
        name: values[variable] if variable else text
        for name, text, variable in _SUBSTITUTION.findall(configuration)
        if name.startswith("%") and (not variable or variable in values)
    }
    features = (
        re.sub(r"\{(\w+)\}", lambda field: values.get(field.group(1), field.group()), feature)
        for feature in _FEATURE.findall(configuration)
    )
    return substitutions, [feature for feature in features if feature and "{" not in feature]


def _test_globs(tests: list[PurePosixPath]) -> list[str]:
    """Choose globs for all tests. A folder of known bugs is spelled out, as lit may exclude it."""
    known_bugs = [name for name in tests if "regress" in name.parent.name.lower()]
    others = (name for name in tests if name not in known_bugs)
    suites = {f"{name.parts[0]}/**/*.mlir" if name.parts[1:] else "*.mlir" for name in others}
    return sorted(suites | {f"{name.parent}/*.mlir" for name in known_bugs})
