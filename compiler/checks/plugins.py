"""Checks that other packages provide, through an entry point."""

from collections.abc import Iterable
from importlib.metadata import entry_points

from compiler.checks.base import Check
from compiler.config import CheckSettings
from compiler.ir.scanner import Op
from compiler.support.errors import PassblameError

GROUP = "passblame.checks"


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str, settings: CheckSettings) -> Check:
    try:
        check = entry_points(group=GROUP)[name].load()(settings)
    except Exception as error:
        raise _broken(name, error) from None
    if not isinstance(check, Check):
        raise PassblameError(f"the plugin '{name}' must name a subclass of compiler.checks.Check.")
    own_keys = check.keys

    def guarded_keys(op: Op) -> Iterable[str]:
        try:
            keys = own_keys(op) or ()
            return [keys] if isinstance(keys, str) else [str(key) for key in keys]
        except Exception as error:
            raise _broken(name, error) from None

    check.name = name
    check.keys = guarded_keys  # type: ignore[method-assign]
    return check


def _broken(name: str, error: Exception) -> PassblameError:
    return PassblameError(
        f"the plugin '{name}' failed with {type(error).__name__}: {error}. "
        "Fix it, or leave that check out."
    )
