"""A program that runs no passes, such as `mlir-translate`. It can fail, but no pass is at fault."""

from compiler.backends.backend import Backend, Ended
from compiler.dumps.events import Dumping, Listener
from compiler.host.process import Finished

PLAIN = Dumping("plain", has_befores=False, has_ir=False)


class NoPasses(Backend):
    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [PLAIN]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        printed = self._stdout("plain")
        return Ended(
            self.runner.run(self.args, timeout=timeout, stdout=printed, on_output=listener.on_text)
        )

    def plain(self, *, one_thread: bool = False) -> Finished:
        return self.runner.run(self.args)
