"""Watch a run that has no checks to make."""

from compiler import arguments
from compiler.dumps.header import LostDumps
from compiler.trace.headers import HeaderRun
from compiler.trace.observer import Observer
from compiler.trace.replay import Replayer
from compiler.trace.session import OBSERVED, read_ir


class HeaderObserver(Observer):
    way = "headers"
    is_tentative = True

    def _run(self, timeout: float) -> None:
        session = self.session
        run = HeaderRun(session, timeout)
        self.finished = self.nearly_plain = run.finished
        self.output, self.last_position = str(run.said), run.position
        if run.finished.timed_out:
            return
        module = "" if run.finished.ok else self._module_before(run)
        timeline = self._begin(module, run.leaves)
        for name in self.passes[: None if run.finished.ok else run.position - 1]:
            timeline.settle(name)
        if not run.finished.ok:
            assert self.schedule is not None
            unit = self.schedule.stop_at(run.key, run.position)
            self.stop = run.stop(timeline.checkpoint(run.position, unit))

    def _module_before(self, run: HeaderRun) -> str:
        session = self.session
        prefix = Replayer(session, run.leaves, for_reading=False).prefix(run.position - 1)
        # The run has verified these passes, and the replay verifies their result.
        is_set = arguments.find_flag(session.args, "verify-each")
        flags = (
            [*OBSERVED]
            if is_set or not session.supports("verify-each")
            else [*OBSERVED, "--verify-each=false"]
        )
        finished, file = session.compile_to_file(prefix, flags)
        if not finished.ok:
            raise LostDumps("the passes before the failing one fail by themselves")
        return read_ir(file)
