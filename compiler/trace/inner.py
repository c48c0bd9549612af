"""Which of the passes that run inside another first showed a violation."""

from collections.abc import Sequence

from compiler.checks.base import Check
from compiler.dumps.header import Dump


class InnerCulprits:
    """The outer pass gets the blame. This only adds through which of its own it acted."""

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
