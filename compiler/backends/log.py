"""The backend of a run that somebody else made: a file, gzip, standard input, or a folder."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, cast

from compiler.backends.backend import Backend, Ended
from compiler.backends.program import Compiler
from compiler.backends.runner import Runner
from compiler.config import Limits
from compiler.dumps import tree
from compiler.dumps.events import Dump, Dumping, Listener, LostDumps
from compiler.dumps.log import LogReader
from compiler.host.process import REPORTED_FAILURE, raise_if_cancelled
from compiler.support.errors import PassblameError
from compiler.support.text import encoding_of

_CHUNK = 1 << 20
_ARCHIVES = {b"PK\3\4": "zip", b"\xfd7zX": "xz", b"(\xb5/\xfd": "zstd", b"BZh9": "bzip2"}

OnDump = Callable[[Dump], None]
OnText = Callable[[bytes], None]


class Log(Backend):
    """Reads a log in place of running a program. Its runner only lends a scratch folder."""

    can_run_again = False
    dump_settings = ""

    def __init__(self, name: str, scratch: Path) -> None:
        super().__init__(Runner(Compiler("", label=name), Path(name), 0, scratch, Limits()), ())

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [Dumping.LOG]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        name, path = self.runner.compiler.label, self.runner.source
        try:
            if name == "-":
                read_stream(sys.stdin.buffer, LogReader(listener.on_dump, listener.on_text))
            elif path.is_dir():
                read_folder(path, listener.on_dump, listener.on_text)
            else:
                with path.open("rb") as stream:
                    read_stream(stream, LogReader(listener.on_dump, listener.on_text))
        except OSError as error:
            raise PassblameError(f"cannot read '{name}': {error.strerror or error}.") from None
        except (zlib.error, LostDumps) as error:
            raise PassblameError(f"cannot read '{name}': {error}.") from None
        return Ended(REPORTED_FAILURE)  # a log has no exit status, so its text must tell


def read_stream(stream: BinaryIO, reader: LogReader) -> None:
    try:
        for text in _decoded(stream):
            raise_if_cancelled()
            reader.feed(text)
    except EOFError:  # of gzip
        reader.flush(is_cut=True)
    else:
        reader.flush()


def read_folder(root: Path, on_dump: OnDump, on_text: OnText) -> None:
    """Read a folder of IR dumps in order: MLIR's tree of files, or else numbered files."""
    paths = [path for path in tree.list_files(root) if not path[-1].startswith(".")]
    top = () if all(path[1:] for path in paths if tree.is_dump(("", *path))) else ("",)
    in_tree = [path for path in paths if path[1:] or top if tree.is_dump((*top, *path))]
    if in_tree and (not top or "module" in root.resolve().name):
        paths = sorted(in_tree, key=lambda path: tree.order((*top, *path)))
    else:
        paths, in_tree = sorted(paths, key=_numbers_in_order), []
    folders: tuple[str, ...] | None = None
    reader = LogReader(lambda dump: on_dump(dump._replace(folders=folders)), on_text)
    for path in paths:
        folders = (*top, *path)[1:-1] if in_tree else None
        with tree.open_below(root, path) as stream:
            read_stream(stream, reader)


def _numbers_in_order(path: tuple[str, ...]) -> str:
    return re.sub(r"\d+", lambda number: number.group().zfill(20), "/".join(path))


def _decoded(stream: BinaryIO) -> Iterator[str]:
    """Yield a log's text in pieces, gunzipped, with each UTF-8 byte as one Latin-1 character."""
    start = cast(io.BufferedReader, stream).peek(4)[:4]
    if kind := _ARCHIVES.get(start):
        raise PassblameError(f"the log is a {kind} archive. Unpack it first; only gzip is read.")
    if start.startswith(b"\x1f\x8b"):
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
        start = cast(io.BufferedReader, stream).peek(4)[:4]
    decoder = codecs.getincrementaldecoder(encoding_of(start))("replace")
    while data := cast(io.BufferedReader, stream).read1(_CHUNK):
        yield decoder.decode(data).encode().decode("latin-1")
