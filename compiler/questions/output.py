"""What does the compile make? Its digests tell whether another compiler makes the same."""

import hashlib
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from compiler.backends.backend import Backend
from compiler.backends.flags import LEFT_OUT
from compiler.commands import arguments
from compiler.commands.recognize import is_mlir_text
from compiler.ir.canonical import canonical
from compiler.ir.weights import WithoutWeights
from compiler.model.trace import Trace
from compiler.prover.prover import Prover

PRINTED = "printed"  # the name of the digest of what the command prints as it was given
_START, _PIECE = 1 << 16, 1 << 20


def record_digests(prover: Prover, result: Trace) -> None:
    """Store hashes of the compiler's final IR in the trace, to compare with another's."""
    backend, run = prover.run.backend, prover.run
    if not backend.keeps_output or result.partial:
        return
    ir, made = run.result, backend.output_of("watched")
    if not ir and run.tracker and run.dumping.has_ir and run.tracker.locator.has_module:
        ir = run.tracker.timeline.root.text_at(math.inf)
    # A driver's own file has the constants, unless it is IR, printed as the dumps are.
    is_whole = LEFT_OUT not in ir or (made is not None and _is_binary(_start_of(made)))
    if ir and is_whole and (made or backend.opt_tool):
        of_file = digest(backend, made) if made else ""
        result.output_digests["dumped"] = digest_of_ir(backend, ir) + of_file
    plain = backend.output_of("plain")
    if plain is None and (prover.options.output == "as-printed" or not result.output_digests):
        finished, printed = backend.result()
        plain = printed if finished.ok else None
    if plain is not None and (plain.stat().st_size or ir):
        is_empty = not plain.stat().st_size  # it may write its output where we do not look
        found = digest_of_ir(backend, ir) if is_empty else digest(backend, plain)
        result.output_digests[PRINTED] = found


def digest(backend: Backend, file: Path) -> str:
    """Return `digest_of_output` of a file's bytes, without holding its weights in memory."""
    if _is_binary(_start_of(file)):
        return _hash(map(backend.runner.without_scratch, _pieces_of(file)))
    ir = WithoutWeights(file)
    return _hash(ir.restored(_canonical(backend, ir.data.decode("latin-1"))))


def digest_of_output(backend: Backend, data: bytes) -> str:
    if _is_binary(data[:_START]):
        return _hash([backend.runner.without_scratch(data)])
    return digest_of_ir(backend, data.decode("latin-1"))


def digest_of_ir(backend: Backend, text: str) -> str:
    return _hash([_canonical(backend, text)])


def _canonical(backend: Backend, text: str) -> bytes:
    keeps_locations = arguments.prints_locations(backend.args)
    return backend.runner.without_scratch(canonical(text, keeps_locations).encode("latin-1"))


def _pieces_of(file: Path) -> Iterator[bytes]:
    """Read a binary file in pieces that end where no path goes on."""
    rest = b""
    with file.open("rb") as stream:
        while more := stream.read(_PIECE):
            end = max(map(more.rfind, b'\0\n"')) + 1 or len(more)
            yield rest + more[:end]
            rest = more[end:]
    yield rest


def _start_of(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(_START)


def _is_binary(start: bytes) -> bool:
    return bool(start) and not is_mlir_text(start)


def _hash(pieces: Iterable[bytes]) -> str:
    whole = hashlib.sha256()
    for piece in pieces:
        whole.update(piece)
    return whole.hexdigest()[:16]
