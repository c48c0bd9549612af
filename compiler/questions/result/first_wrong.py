"""Search the IR after each pass for the first that gives a wrong result. Some cannot be run."""

from collections.abc import Callable
from dataclasses import dataclass, field

from compiler.backends.executor import CannotRun
from compiler.model.trace import Note, Pass, Printed
from compiler.watch.snapshots import Snapshots

_SECONDS_FOR_EVERY_PASS, _MOST_PROBES = 10.0, 40
_RERUNS_OF_THE_RIGHT, _RERUNS_OF_THE_WRONG, _TRIES_FOR_THE_WRONG = 2, 3, 12
# A result that is wrong in one run of four then passes for right once in a thousand times.
_RERUNS_IN_DOUBT = 24


class NoBlame(Exception):
    def __init__(self, code: str, detail: str = "") -> None:
        self.note = Note(code, detail)


@dataclass
class WrongResultSearch:
    snapshots: Snapshots
    run_at: Callable[[int], Printed]
    is_right: Callable[[Printed], bool]
    start: int  # a position that is known to be right
    seconds: float  # that one run takes
    last_right: int = 0  # the last position that the search found to be right
    comes_and_goes: bool = False  # IR that gave a wrong result has also given the right one
    _wrong: dict[int, list[Printed]] = field(default_factory=dict)
    _tried: set[int] = field(default_factory=set)

    def first_wrong(self, final: Printed | None) -> tuple[list[Pass], list[Printed]]:
        """Find the passes between the last IR that runs right and the first that runs wrong.

        Returns them with the wrong results. `final` is the whole command's, if it could be run.
        """
        positions = [at for at in self.snapshots.changes if at > self.start]
        good, bad = self._narrowed(positions)
        self.last_right = good
        suspects = [self.snapshots.pass_at(at) for at in positions if good < at <= bad]
        if bad not in self._wrong:
            if final is None:
                raise NoBlame("not-run-after", self.snapshots.passes[good - 1] if good else "")
            return suspects, [final]
        # A hang is not waited for again. Anything else must show twice.
        again = (self._is_right_at(bad) is False for _ in range(_TRIES_FOR_THE_WRONG))
        if self._wrong[bad][0].ending != "hang" and not self._wrong[bad][1:] and not any(again):
            raise NoBlame("wrong-only-once")
        return suspects, self._wrong[bad]

    def _narrowed(self, positions: list[int]) -> tuple[int, int]:
        right = [self.start]
        # Passes can hide what an earlier one did, so each is tried in turn where that is cheap.
        is_cheap = len(positions) * self.seconds < _SECONDS_FOR_EVERY_PASS
        while True:
            bad = min(self._wrong, default=len(self.snapshots.passes) + 1)
            good = max(at for at in right if at < bad)
            untried = [at for at in positions if good < at < bad and at not in self._tried]
            if untried and (is_cheap or len(self._tried) < _MOST_PROBES):
                position = untried[0 if is_cheap else len(untried) // 2]
                right += [position] if self._is_right_at(position) else []
                continue
            count = _RERUNS_OF_THE_RIGHT if self._is_always_wrong(bad) else _RERUNS_IN_DOUBT
            reruns = (self._is_right_at(good) for _ in range(count))
            if good == self.start or False not in reruns:
                return good, bad

    def _is_always_wrong(self, position: int) -> bool:
        if position in self._wrong and self._wrong[position][0].ending != "hang":
            reruns = (self._is_right_at(position) for _ in range(_RERUNS_OF_THE_WRONG))
            self.comes_and_goes = self.comes_and_goes or any(reruns)
        return not self.comes_and_goes

    def _is_right_at(self, position: int) -> bool | None:
        self._tried.add(position)
        try:
            result = self.run_at(position)
        except CannotRun:
            return None
        if not (is_right := self.is_right(result)):
            self._wrong.setdefault(position, []).append(result)
        return is_right
