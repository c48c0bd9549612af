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

from compiler.dumps import tree
from compiler.dumps.events import Dump, LostDumps
from compiler.dumps.log import LogReader
from compiler.host.process import raise_if_cancelled
from compiler.support.errors import PassblameError
from compiler.support.text import encoding_of

_CHUNK = 1 << 20
_ARCHIVES = {b"PK\3\4": "zip", b"\xfd7zX": "xz", b"(\xb5/\xfd": "zstd", b"BZh9": "bzip2"}

OnDump = Callable[[Dump], None]
OnText = Callable[[bytes], None]


def read_log(name: str, on_dump: OnDump, on_text: OnText) -> None:
    try:
        if name == "-":
            read_stream(sys.stdin.buffer, LogReader(on_dump, on_text))
        elif Path(name).is_dir():
            read_folder(Path(name), on_dump, on_text)
        else:
            with Path(name).open("rb") as stream:
                read_stream(stream, LogReader(on_dump, on_text))
    except OSError as error:
        raise PassblameError(f"cannot read '{name}': {error.strerror or error}.") from None
    except (zlib.error, LostDumps) as error:
        raise PassblameError(f"cannot read '{name}': {error}.") from None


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
    """MLIR's tree of dumps, or its top folder; else files in the order of their numbers."""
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
    """The log's UTF-8 bytes, one character for each."""
    start = cast(io.BufferedReader, stream).peek(4)[:4]
    if kind := _ARCHIVES.get(start):
        raise PassblameError(f"the log is a {kind} archive. Unpack it first; only gzip is read.")
    if start.startswith(b"\x1f\x8b"):
        stream = cast(BinaryIO, gzip.GzipFile(fileobj=stream))
        start = cast(io.BufferedReader, stream).peek(4)[:4]
    decoder = codecs.getincrementaldecoder(encoding_of(start))("replace")
    while data := cast(io.BufferedReader, stream).read1(_CHUNK):
        yield decoder.decode(data).encode().decode("latin-1")
