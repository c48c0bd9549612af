"""What a finished build shows of how it reads its commit's files."""

import contextlib
import posixpath
import re
import struct
from collections.abc import Collection, Iterator

import msgspec

from compiler.build import roles
from compiler.build.built_tree import BuiltTree

_LARGEST = 256 << 20
_NINJA_HEADER, _IS_DEPENDENCY_LIST = len(b"# ninjadeps\n") + 4, 1 << 31
# These CMake commands can read a file without the build tool knowing.
_READS_UNSEEN = re.compile(
    r"try_compile|try_run|check_\w*source|execute_process|add_custom_command"
    r"|file\s*\(\s*(?:READ|STRINGS|COPY)",
    re.IGNORECASE,
)


class Dependencies(msgspec.Struct, frozen=True):
    declared: frozenset[str] = frozenset()  # the files whose edit the build tool notices
    # The suffixes of those that a compiler or a generator has reported as included.
    reported_suffixes: frozenset[str] = frozenset()
    maybe_probed: frozenset[str] = frozenset()  # those that a rule may read behind its back
    reads_mlir: bool = False  # the rules speak of `.mlir` files, which may then be no tests

    @classmethod
    def of(cls, tree: BuiltTree, files: Collection[str], command: str) -> "Dependencies":
        reported, of_rules = set[str](), set[str]()
        for name in tree.written:
            if posixpath.basename(name) == "build.ninja":
                of_rules.update(_from_top(tree, name, _inputs_of_rules(_read(tree, name))))
            elif posixpath.basename(name) == ".ninja_deps":
                reported.update(_from_top(tree, name, _paths_in_ninja_log(_read(tree, name))))
            elif name.endswith(".d"):  # its relative paths start from a folder that is not known
                paths = (it for it in _read(tree, name).split() if it.startswith(b"/"))
                reported.update(_from_top(tree, name, paths))
        rules = (it for it in files if roles.is_rule(it, command) and not roles.is_in_tests(it))
        texts = [command, *(_read(tree, name).decode(errors="replace") for name in rules)]
        probing = "\n".join(filter(_READS_UNSEEN.search, texts))
        named = set(re.findall(r"[\w.+-]+", f"{command}\n{probing}"))
        return cls(
            declared=frozenset(filter(files.__contains__, reported | of_rules)),
            reported_suffixes=frozenset(posixpath.splitext(name)[1] for name in reported),
            maybe_probed=frozenset(it for it in files if posixpath.basename(it) in named),
            reads_mlir=any(".mlir" in text for text in texts),
        )


def _read(tree: BuiltTree, name: str) -> bytes:
    """Read a plain file. The tree may be a stranger's, so a link out of it reads as empty."""
    real = tree.resolve(name)
    if real in tree.files and tree.files[real].size <= _LARGEST and (tree.folder / real).is_file():
        with contextlib.suppress(OSError):
            return (tree.folder / real).read_bytes()
    return b""


def _from_top(tree: BuiltTree, listed_in: str, paths: Iterator[bytes]) -> Iterator[str]:
    folder = str((tree.seen_as / listed_in).parent)
    for path in set(paths):
        whole = posixpath.normpath(posixpath.join(folder, path.decode(errors="replace")))
        yield whole.removeprefix(f"{tree.seen_as}/")


def _inputs_of_rules(ninja_file: bytes) -> Iterator[bytes]:
    for rule, rest in re.findall(rb"(?m)^build .*?: (\S+)(.*)", ninja_file):
        inputs = rest.partition(b"||")[0].split()
        if rule == b"RERUN_CMAKE":
            # Any other file that CMake reads may set a variable, which then stays in its cache.
            yield from (each for each in inputs if each.endswith(b".in"))
        elif rule != b"phony":
            yield from inputs


def _paths_in_ninja_log(log: bytes) -> Iterator[bytes]:
    """Each record is its size, and then a list of dependencies or a padded path and a checksum."""
    at = _NINJA_HEADER
    while at + 4 <= len(log):
        [size] = struct.unpack_from("<I", log, at)
        if size < _IS_DEPENDENCY_LIST:
            yield log[at + 4 : at + size].rstrip(b"\0")
        at += 4 + size % _IS_DEPENDENCY_LIST
