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
    has_opt_tool_beside = True
    dump_settings: str | None = None  # what a project has set, where it chooses the dumps itself

    def __init__(self, runner: Runner, typed_args: Sequence[str]) -> None:
        self.runner = runner
        self.typed_args = typed_args
        self.keeps_output = False
        self._printed: dict[Run, Path] = {}

    @cached_property
    def args(self) -> list[str]:
        """The user's compiler arguments, without flags that write files or hide a failure."""
        runner = self.runner
        args = [*runner.compiler.own_args, *arguments.without_side_effects(self.typed_args)]
        # A driver may insist on its output, which must not land among the user's files.
        output = str(runner.own_folder / "output")
        args += ["-o", output] if arguments.find_flag(self.typed_args, "o") else []
        return [word.replace("{output}", output) for word in args]

    @property
    def opt_tool(self) -> "OptTool | None":
        """This backend if it is an `opt` tool, which runs passes of our choice; else None."""
        return None

    @abstractmethod
    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        """List the ways to make the compiler dump IR, from the cheapest to the most reliable."""

    @abstractmethod
    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        """Run the compiler with IR dumps, and pass every dump and message to the listener."""

    def plain(self, *, one_thread: bool = False) -> Finished:
        """Run the compiler with the user's own arguments, and no dumps."""
        return self.runner.run(self.args)

    def result(
        self, with_whole_file_flags: bool = False, source: Path | None = None
    ) -> tuple[Finished, Path]:
        """Run the compiler without dumps. Return how it ended, and the file with its output."""
        printed = self.runner.new_path()
        flags = arguments.whole_file_flags(self.typed_args) * with_whole_file_flags
        return self.runner.run([*self.args, *flags], source, stdout=printed), self._output(printed)

    def timed(self, *flags: str) -> Finished:
        """Run the compiler without dumps, and measure its CPU time and peak memory."""
        return self.runner.run([*self.args, *flags], is_metered=True)

    def output_of(self, run: Run) -> Path | None:
        """Return the output of the last run with or without dumps, if `keeps_output` is set."""
        return self._output(self._printed[run]) if run in self._printed else None

    def _stdout(self, run: Run) -> Path | None:
        return self._printed.setdefault(run, self.runner.new_path()) if self.keeps_output else None

    def _output(self, printed: Path) -> Path:
        written = self.runner.own_folder / "output"
        # The compiler may be a stranger's, and could leave a link to a file outside its sandbox.
        return written if written.is_file() and not written.is_symlink() else printed

    def with_own_diagnostics(self) -> tuple[Finished, str] | None:
        """Run the compiler with the user's own dump flags. Return how it ended, and those flags."""
        return None

    def with_verifier(self) -> "Backend":
        """Return this compile without a flag that turns the verifier off, if it can be dropped."""
        return self

    def read_input(self) -> str | None:
        """Return the input as the compiler prints it before any pass, or None if it cannot."""
        return None

    def follow_passes(
        self,
        nesting: Nesting,
        *,
        verifies: bool = True,
        timeout: float | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> Finished | None:
        """Run the compiler, printing only pass names into `nesting`. None if it cannot do that."""
        return None

    def complaint_about_arguments(self, failure: Finished) -> str | None:
        """If a run failed because of its flags and not its input, return the error message."""
        return None
