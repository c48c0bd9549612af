"""Run a backend once with dumps, and return what they showed."""

from compiler.backends.backend import Backend
from compiler.dumps.events import Dumping
from compiler.host.process import TIMED_OUT
from compiler.support.errors import LimitExceeded, OutOfTime
from compiler.watch.listener import RunListener, Tracking
from compiler.watch.pipeline_listener import PipelineListener
from compiler.watch.run import WatchedRun
from compiler.watch.tracker.tracker import FoundFirst


def watch(backend: Backend, dumping: Dumping, tracking: Tracking, timeout: float) -> WatchedRun:
    """Run the compiler with dumps. Raises `LostDumps` where these could give a wrong answer."""
    listener = RunListener(backend, dumping, tracking)
    if dumping.has_pipeline and backend.opt_tool:
        listener = PipelineListener(backend.opt_tool, dumping, tracking)
    run = listener.run
    try:
        listener.close(backend.watch(dumping, listener, timeout), timeout)
    except FoundFirst:
        run.finished = None
        run.notes += run.record.withdraw_unproven_origins() if run.record else []
    except OutOfTime:
        run.finished, run.failing = TIMED_OUT, None
    except LimitExceeded as error:
        error.where = listener.latest_pass and f" in or after {listener.latest_pass}"
        raise
    return run
