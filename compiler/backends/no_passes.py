"""A program that runs no passes, such as `mlir-translate`. It can fail, but no pass is at fault."""

from compiler.backends.backend import Backend, Ended
from compiler.dumps.events import Dumping, Listener


class NoPasses(Backend):
    dumps_ir = False

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [Dumping.NONE]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        printed = self._stdout("plain")
        run = self.runner.run(
            self.args, timeout=timeout, stdout=printed, on_output=listener.on_text
        )
        return Ended(run)
