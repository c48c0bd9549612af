"""Ops or types that a project's configuration forbids. The key is the op's name, or the type."""

from collections.abc import Iterable

from compiler.checks.base import Check, matcher
from compiler.config import CheckSettings
from compiler.ir.scanner import Op


class Forbidden(Check):
    def __init__(self, name: str, settings: CheckSettings) -> None:
        super().__init__(settings)
        self.name = name
        self._is_forbidden_op = matcher(settings.forbid_ops)
        self._is_forbidden_type = matcher(settings.forbid_types)

    def keys(self, op: Op) -> Iterable[str]:
        if self._is_forbidden_op(op.name):
            yield op.name
        for type_ in op.value_types() if self.settings.forbid_types else ():
            if self._is_forbidden_type(type_) and not self.is_exempt_type(type_):
                yield type_
