"""The checks that run at every pass boundary, one to a file."""

from collections.abc import Mapping, Sequence

from compiler.checks.base import Check
from compiler.checks.duplicate_location import DuplicateLocation
from compiler.checks.forbidden import Forbidden
from compiler.checks.rank_zero import RankZero
from compiler.checks.unknown_location import UnknownLocation
from compiler.checks.zero_dim import ZeroDim
from compiler.config import CheckSettings, did_you_mean
from compiler.support.errors import PassblameError

__all__ = ["CHECKS", "DEFAULT", "Check", "select", "traits_of"]

CHECKS: dict[str, type[Check]] = {
    check.name: check for check in (ZeroDim, DuplicateLocation, RankZero, UnknownLocation)
}
DEFAULT = (ZeroDim.name, DuplicateLocation.name)


def traits_of(name: str) -> type[Check]:
    """Return the class whose attributes say how reports and tests treat a check's findings."""
    return CHECKS.get(name, Check)


def select(names: Sequence[str] | None, settings: Mapping[str, CheckSettings]) -> list[Check]:
    """Create the named checks. With None, create the default ones and those configured."""
    configured = {name: _make(name, settings) for name in settings}
    named = {*settings, *(names or ())}
    if names is None:
        wanted = dict.fromkeys(DEFAULT, True)
        wanted |= {name: each.enabled for name, each in settings.items()}
        names = [name for name, enabled in wanted.items() if enabled]
    chosen = (name for name in dict.fromkeys(names) if name != "none")
    selected = [configured.get(name) or _make(name, settings) for name in chosen]
    for check in selected:
        check.is_named = check.name in named
    return selected


def _make(name: str, settings: Mapping[str, CheckSettings]) -> Check:
    own = settings.get(name, CheckSettings())
    if own.forbids and name in (*CHECKS, "none"):
        raise PassblameError(f"'{name}' is built in. Give what you forbid a table of its own.")
    if own.forbids:
        return Forbidden(name, own)
    if name in CHECKS:
        return CHECKS[name](own)
    # Looking through the installed packages takes as long as a small trace.
    from compiler.checks.plugins import load_plugin, plugin_names

    if name in plugin_names():
        return load_plugin(name, own)
    known = [*CHECKS, *plugin_names(), *(other for other in settings if settings[other].forbids)]
    own_table = " A check of your own needs `forbid-ops` or `forbid-types`." * (name in settings)
    raise PassblameError(
        f"there is no check '{name}'.{did_you_mean(name, known)} "
        f"The checks are {', '.join(known)} and none.{own_table}"
    )
