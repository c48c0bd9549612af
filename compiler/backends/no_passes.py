"""A program that dumps no IR, such as `llc`. Only its own messages can name a pass."""

from compiler.backends.backend import Backend, Ended
from compiler.dumps.events import Dumping, Listener

_END_OF_A_LOG = 16 << 10


class NoPasses(Backend):
    dumps_ir = False

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [Dumping.NONE]

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        # LLVM's tools print their result there, but others may print their log.
        has_log = not self.runner.compiler.is_llvm_tool
        printed = self._stdout("plain") or (self.runner.new_path() if has_log else None)
        run = self.runner.run(
            self.args, timeout=timeout, stdout=printed, on_output=listener.on_text
        )
        if printed and has_log and not run.ok:
            with printed.open("rb") as log:
                log.seek(max(printed.stat().st_size - _END_OF_A_LOG, 0))
                listener.on_text(b"\n" + log.read())
        return Ended(run)
