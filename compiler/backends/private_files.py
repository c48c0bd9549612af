"""Keep a command's flags from writing over the user's files.

Nothing tells which flags of a compiler write files and which read them. So the compiler runs in a
mirror of the current folder, in which whatever its arguments name is a private copy, and all else
is a link to the original. Relative paths need no change there, so a value that only looks like a
path stays as it is.
"""

import contextlib
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

_PIECE = re.compile(r"""[^\s=,{}()"'@]++(?!\()""")
_LOOKS_LIKE_A_FILE = re.compile(r"/|\w\.[A-Za-z]\w*+$")
_OPTION = re.compile(r"([\w-]++)[={]")
_NAMES_AN_OUTPUT = re.compile(
    r"(?:^|[-_])(?:(?:out|output|dump|save|write|emit|export|log|report|profile|remark|snapshot"
    r"|stat|statistic)s?(?:[-_]|$)|to$)"
)
_LIBRARY = re.compile(r"\.so(?:\.\d++)*+$")
_DEVICES = tuple(map(Path, ("/dev", "/proc", "/sys")))
# Past these sizes a copy costs more than the compile, and the flag's name decides.
_MOST_BYTES, _MOST_ENTRIES = 64 << 20, 1000
_building = threading.Lock()  # the runs of a reduction share one mirror


def names_an_output(flag: str) -> bool:
    return flag in ("-o", "--o") or _NAMES_AN_OUTPUT.search(flag) is not None


def mirror_in(scratch: Path) -> Path:
    """Return the scratch folder that mirrors `/`, with private copies of the user's files."""
    return scratch / "files"


class PrivateFiles:
    def __init__(self, scratch: Path) -> None:
        self.cwd: Path | None = None  # where to run, once an argument may name a relative path
        self._scratch = scratch
        self._protected: dict[str, str] = {}

    def protect(self, word: str, flag: str = "", only_files: bool = False) -> str:
        """Copy the files that an argument names into the mirror, so that the originals stay safe.

        Returns the argument with absolute paths pointing at the copies. `flag` is the argument
        before.
        """
        if word not in self._protected:
            with _building:
                self._protected[word] = self._redirected(word, flag, only_files)
        return self._protected[word]

    def _redirected(self, word: str, flag: str, only_files: bool) -> str:
        for name in dict.fromkeys(_names_in(word)):
            options = _OPTION.findall(word[: word.find(name)]) if "=" in word else [flag]
            is_output = any(map(names_an_output, options[-2:]))
            path = Path(os.path.abspath(name))  # noqa: PTH100 - links are mirrored, not resolved
            if not self._is_at_risk(name, path, is_output) or (only_files and not _is_file(path)):
                continue
            # A `..` after a link would lead out of the mirror, so every step is opened.
            for step in map(os.path.abspath, Path(name).absolute().parents):
                if os.path.isdir(step):  # noqa: PTH112
                    self._open(Path(step))
            self._copy(path, is_output)
            if name.startswith("/"):
                own = str(self._mirrored(path))
                word = re.sub(rf"(?<![\w./-]){re.escape(name)}(?![\w./-])", own, word)
            else:
                self._open(Path.cwd())
                self.cwd = self._mirrored(Path.cwd())
        return word

    def _is_at_risk(self, name: str, path: Path, is_output: bool) -> bool:
        is_ours = any(path.is_relative_to(each) for each in (self._scratch, *_DEVICES))
        # Programs and libraries find their own files by where they lie.
        if is_ours or _LIBRARY.search(name) or not path.name:
            return False
        if os.path.exists(path):  # noqa: PTH110 - unlike `Path.exists`, it takes a name of any length
            return is_output or not shutil.which(str(path))
        if name.startswith("/"):  # not a name such as `/model/layer/Conv`
            return bool(path.parent.name) and os.path.isdir(path.parent)  # noqa: PTH112
        return len(name) < 256 and (is_output or _LOOKS_LIKE_A_FILE.search(name) is not None)

    def _copy(self, path: Path, is_output: bool) -> None:
        waiting, room = [path], _MOST_BYTES
        for count, each in enumerate(waiting):
            own = self._mirrored(each)
            with contextlib.suppress(OSError):
                if each.is_dir() and count < _MOST_ENTRIES and each != self._scratch:
                    self._open(each)
                    waiting += each.iterdir()
                elif each.is_file() and own.is_symlink():
                    fits = count < _MOST_ENTRIES and each.stat().st_size <= room
                    if fits or is_output:
                        own.unlink()
                    if fits:
                        room -= Path(shutil.copy2(each, own)).stat().st_size

    def _open(self, folder: Path) -> None:
        """Create a folder's twin in the mirror, holding a link to each entry of the original."""
        own = self._mirrored(folder)
        if folder.name:
            self._open(folder.parent)
        if own.is_dir() and not own.is_symlink():
            return
        own.unlink(missing_ok=True)
        own.mkdir()
        with contextlib.suppress(PermissionError):
            for entry in folder.iterdir():
                (own / entry.name).symlink_to(entry)

    def _mirrored(self, path: Path) -> Path:
        return mirror_in(self._scratch) / path.relative_to("/")


def _names_in(word: str) -> Iterator[str]:
    """Yield the parts of a command-line argument that could be file paths."""
    value = word.partition("=")[2] if word.startswith("-") else word
    wholes = (value, value.rpartition("=")[2])
    yield from (each for each in wholes if " " in each and os.path.lexists(each))
    yield from _PIECE.findall(value)


def files_named_in(word: str) -> list[Path]:
    return [Path(name) for name in _names_in(word) if _is_file(Path(name))]


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - unlike `Path.is_file`, it takes a name of any length
