"""The last boundary between passes at which two runs still have the same IR."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from compiler.backends.flags import READABLE
from compiler.commands import arguments
from compiler.model.alignment import align
from compiler.questions.output import digest, digest_of_ir
from compiler.support.errors import OutOfTime
from compiler.watch.snapshots import Snapshots

PassBoundary = tuple[int, int]  # a position in the base, and one in the head


@dataclass
class Boundaries:
    base: Snapshots
    head: Snapshots
    timeout: float
    _digests: dict[Path, str] = field(default_factory=dict)

    @cached_property
    def all(self) -> list[PassBoundary]:
        """Each point between passes, as its position in the base and in the head, in order."""
        matches = align(self.base.passes, self.head.passes)
        matches[len(self.head.passes) + 1] = len(self.base.passes) + 1
        found = [(0, 0)]
        for position in range(1, len(self.head.passes) + 2):
            if position in matches:
                lacking = range(found[-1][0] + 1, matches[position])
                found += [(at, position - 1) for at in lacking]
            found.append((matches.get(position, found[-1][0]), position))
        return found[:-1]

    def last_same(self, end: int | None = None) -> int | None:
        """Return the last index into `all`, up to `end`, where base and head have equal IR."""
        deadline, is_noisy = time.monotonic() + self.timeout, self._is_noisy
        indices = range(len(self.all) - 1 if end is None else end, -1, -1)
        for _ in range(2):
            same = (at for at in indices if self.is_same(self.all[at], is_noisy, deadline))
            found = next(same, None)
            after = self.all[found + 1] if found is not None and found + 1 in indices else None
            if is_noisy or after is None or not self.is_same(after, is_noisy=True):
                break
            is_noisy = True
        return found

    def is_same(
        self, boundary: PassBoundary, is_noisy: bool = True, deadline: float = float("inf")
    ) -> bool:
        """Whether base and head have the same IR at this point between passes.

        With `is_noisy`, dumps that differ are printed again in custom form, and those are compared.
        """
        sides = list(zip((self.base, self.head), boundary, strict=True))
        old, new = (self._digest(side, side.dump(at).file, is_dump=True) for side, at in sides)
        is_partial = any(side.is_partial(at) for side, at in sides)
        if (old == new and not is_partial) or (old != new and not is_noisy):
            return old == new
        if time.monotonic() > deadline:
            raise OutOfTime
        printed = self.printed(boundary)
        if printed is None:
            return old == new
        return self._digest(self.base, printed[0]) == self._digest(self.head, printed[1])

    def printed(self, boundary: PassBoundary) -> tuple[Path, Path] | None:
        args = self.head.stages[-1].backend.args
        form = READABLE if arguments.prints_locations(args) else READABLE[1:]
        old, new = self.base.printed(boundary[0], form), self.head.printed(boundary[1], form)
        return (old, new) if old and new else None

    @cached_property
    def _is_noisy(self) -> bool:
        compilers = (side.stages[0].backend.runner.compiler for side in (self.base, self.head))
        versions = {each.llvm_version for each in compilers}
        return len(versions) > 1 or not self.is_same((0, 0), is_noisy=False)

    def _digest(self, side: Snapshots, file: Path, is_dump: bool = False) -> str:
        if file not in self._digests:
            backend = side.stages[-1].backend
            text = file.read_bytes().decode("latin-1") if is_dump else ""
            self._digests[file] = digest_of_ir(backend, text) if is_dump else digest(backend, file)
        return self._digests[file]
