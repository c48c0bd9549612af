"""A driver that dumps IR through the flags and variables that its project names in `[driver]`."""

from collections.abc import Sequence
from pathlib import Path

from compiler.backends.backend import Backend, Ended
from compiler.backends.log import read_folder, read_stream
from compiler.backends.runner import Runner
from compiler.config import Driver
from compiler.dumps import tree
from compiler.dumps.events import Dump, Dumping, Listener, LostDumps
from compiler.dumps.log import LogReader
from compiler.host.process import Finished


class ConfiguredDriver(Backend):
    advice_on_lost_dumps = (
        "It was run as the profile or [driver] says: see that this fits it, and its build."
    )

    def __init__(self, runner: Runner, typed_args: Sequence[str], settings: Driver) -> None:
        super().__init__(runner, typed_args)
        self.has_dumped = False
        self._settings = settings
        self.dump_settings = " ".join([*settings.args, *settings.env.values()])

    def dumpings(self, preferred: str, needs_ir: bool) -> list[Dumping]:
        return [Dumping.DRIVER_FILES if self._settings.dumps_to_disk else Dumping.DRIVER_STREAM]

    def plain(self, *, one_thread: bool = False) -> Finished:
        return self.runner.run(self.args, merge_stdout=True)

    def watch(self, dumping: Dumping, listener: Listener, timeout: float) -> Ended:
        settings, folder = self._settings, self.runner.new_folder()
        (folder / "tree").mkdir()
        places = {"{dump-file}": folder / "dumps.mlir", "{dump-folder}": folder / "tree"}

        def on_dump(dump: Dump) -> None:
            self.has_dumped = True
            listener.on_dump(dump)

        reader = LogReader(on_dump, listener.on_text)
        args = [*self.args, *(_filled(word, places) for word in settings.args)]
        env = {name: _filled(value, places) for name, value in settings.env.items()}
        feed = None if dumping.in_files else lambda data: reader.feed(data.decode("latin-1"))
        finished = self.runner.run(
            args, timeout=timeout, env=env, on_output=feed, merge_stdout=True, writable=[folder]
        )
        if not dumping.in_files:
            reader.flush()
            return Ended(finished)
        files = tree.list_files(folder)
        try:
            if ("dumps.mlir",) in files:
                with tree.open_below(folder, ("dumps.mlir",)) as stream:
                    read_stream(stream, reader)
            elif files and not (folder / "tree").is_symlink():
                read_folder(folder / "tree", on_dump, listener.on_text)
        except OSError as error:
            raise LostDumps(f"a dump cannot be read: {error.strerror}") from None
        times = (folder.joinpath(*path).lstat().st_mtime for path in files)
        return Ended(finished, last_dump_time=max(times, default=None))


def _filled(word: str, places: dict[str, Path]) -> str:
    for placeholder, path in places.items():
        word = word.replace(placeholder, str(path))
    return word
