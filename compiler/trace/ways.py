"""Which ways of watching a run to try, from the cheapest to the surest."""

from collections.abc import Iterator

from compiler.trace.observer import Observer
from compiler.trace.session import Session

# Below this size the stream's cost is less than that of the extra run that files need.
_SMALL_INPUT = 4 << 10


def ways_to_observe(session: Session, preferred: str) -> Iterator[type[Observer]]:
    """Each is imported only when its turn comes: that takes longer than a small compile."""
    is_small = session.takes_pipelines and session.source.stat().st_size < _SMALL_INPUT
    wants_files = preferred == "files" or (preferred == "auto" and not is_small)
    has_files = wants_files and session.supports("mlir-print-ir-tree-dir")
    if session.takes_pipelines and has_files and session.supports("dump-pass-pipeline"):
        from compiler.trace.change_observer import ChangeObserver
        from compiler.trace.file_observer import FileObserver
        from compiler.trace.header_observer import HeaderObserver

        yield ChangeObserver if session.checks or session.keeps_diffs else HeaderObserver
        yield FileObserver
    if session.takes_pipelines:
        from compiler.trace.stream_observer import StreamObserver

        yield StreamObserver
    from compiler.trace.as_run import observers

    if session.driver:
        yield observers.ConfiguredObserver
        return
    if has_files and not session.takes_pipelines:
        yield observers.AsRunFileObserver
    yield observers.AsRunObserver
