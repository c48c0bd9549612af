"""Passes that run inside another, as `canonicalize` does in `inline`, and print dumps too."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Self

from compiler.checks.base import Check
from compiler.dumps.events import Dump
from compiler.ir.scanner import identify

INNER_PASSES = ("canonicalize", "Canonicalizer", "CanonicalizerPass")


def is_inliner(dump: Dump) -> bool:
    return dump.pass_name in ("inline", "Inliner", "InlinerPass")


class Inlining(AbstractContextManager["Inlining"]):
    """The dumps since an inliner began, held until one shows whether they ran inside it."""

    def __init__(self, start: Dump) -> None:
        self.start = start
        self.last: Dump | None = None
        self.failed: Dump | None = None
        self.only_canonicalizes = True
        self._op_name = identify(start.text)[0]
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def holds(self, dump: Dump) -> bool:
        if is_inliner(dump) or (dump.scope or identify(dump.text))[0] == self._op_name:
            return False
        pickle.dump(dump, self._file)
        self._count += 1
        self.last = dump
        self.failed = self.failed or (dump if dump.failed else None)
        self.only_canonicalizes &= dump.pass_name in INNER_PASSES
        return True

    def held(self) -> Iterator[Dump]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


class InnerCulprits:
    """Finds which of the passes that run inside a blamed one first violates each check."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.by_check: dict[str, str] = {}
        self._checks = checks
        self._before: list[Dump] = []

    def add(self, dump: Dump) -> None:
        if dump.is_before:
            self._before.append(dump)
            return
        before = self._before.pop() if self._before else None
        if before is None or dump.failed or before.text == dump.text:
            return
        for check in self._checks:
            is_sought = check.name not in self.by_check
            if is_sought and check.count_in(dump.text) and not check.count_in(before.text):
                self.by_check[check.name] = dump.pass_name
