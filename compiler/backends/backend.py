"""What the tracer needs of any kind of compiler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from compiler.backends.runner import Runner
from compiler.commands import arguments
from compiler.dumps.events import Dumping, Listener
from compiler.dumps.nesting import Nesting
from compiler.host.process import Finished

if TYPE_CHECKING:
    from compiler.backends.opt_tool import OptTool
Run = Literal["watched", "plain"]


class Ended(NamedTuple):
    finished: Finished
    result: str = ""  # the IR that it printed, where it is a tool that does
    last_dump_time: float | None = None  # of dumps in files


class Backend(ABC):
    """One compiler, with one input and its arguments."""

    advice_on_lost_dumps = (
        "If it is a wrapper, let it pass on every flag and all of the error stream."
    )

    dumps_ir = True
    can_run_again = True
    dump_settings: str | None = None  # what a project has set, where it chooses the dumps itself

    def __init__(self, runner: Runner, typed_args: Sequence[str]) -> None:
        self.runner = runner
        self.typed_args = typed_args
        self.keeps_output = False
        self._printed: dict[Run, Path] = {}

    @cached_property
    def args(self) -> list[str]:
        """Return the user's arguments, less those that write files or hide a failure."""
        runner = self.runner
        args = [*runner.compiler.own_args, *arguments.without_side_effects(self.typed_args)]
        # A driver may insist on its output, which must not land among the user's files.
        output = str(runner.own_folder / "output")
        args += ["-o", output] if arguments.find_flag(self.typed_args, "o") else []
        return [word.replace("{output}", output) for word in args]

    @property
    def opt_tool(self) -> "OptTool | None":
        """This compiler, if it can list its pipeline and run passes of our choice."""
        return None

    @abstractmethod
    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        """List the kinds of dumps to try, from the cheapest to the surest."""

    @abstractmethod
    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        """Run it, and tell the listener of every dump and message."""

    def plain(self, *, one_thread: bool = False) -> Finished:
        """Run it as its user would."""
        return self.runner.run(self.args)

    def result(self) -> tuple[Finished, Path]:
        """Run it plainly, and return the file with its output, for a later stage to read."""
        printed = self.runner.new_path()
        return self.runner.run(self.args, stdout=printed), self._output(printed)

    def timed(self, *flags: str) -> Finished:
        """Run it plainly, and measure its CPU time and its memory."""
        return self.runner.run([*self.args, *flags], is_metered=True)

    def output_of(self, run: Run) -> Path | None:
        """Return the output of the latest such run, which is kept only with `keeps_output`."""
        return self._output(self._printed[run]) if run in self._printed else None

    def _stdout(self, run: Run) -> Path | None:
        return self._printed.setdefault(run, self.runner.new_path()) if self.keeps_output else None

    def _output(self, printed: Path) -> Path:
        written = self.runner.own_folder / "output"
        # The compiler may be a stranger's, and could leave a link to a file outside its sandbox.
        return written if written.is_file() and not written.is_symlink() else printed

    def with_own_diagnostics(self) -> tuple[Finished, str] | None:
        """Run it with the user's own flags for dumps, if any, and name those flags."""
        return None

    def read_input(self) -> str | None:
        """Have the compiler print the input as it reads it, if it can."""
        return None

    def follow_passes(
        self,
        nesting: Nesting,
        *,
        verifies: bool = True,
        timeout: float | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> Finished | None:
        """Run it so as to see only which pass is running. Returns None if it cannot do that."""
        return None

    def complaint_about_arguments(self, failure: Finished) -> str | None:
        """For a run that failed before any pass, return its message if the flags are at fault."""
        return None
