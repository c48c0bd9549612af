"""The checks that run at every pass boundary, one to a file."""

from collections.abc import Mapping, Sequence

from compiler.checks.base import Check
from compiler.checks.duplicate_location import DuplicateLocation
from compiler.checks.rank_zero import RankZero
from compiler.checks.zero_dim import ZeroDim
from compiler.config import CheckSettings, did_you_mean
from compiler.errors import PassblameError

CHECKS: dict[str, type[Check]] = {
    check.name: check for check in (ZeroDim, DuplicateLocation, RankZero)
}
DEFAULT_CHECKS = (ZeroDim.name, DuplicateLocation.name)


def select(names: Sequence[str] | None, settings: Mapping[str, CheckSettings]) -> list[Check]:
    """The named checks; without names, the default ones as the project's settings change them."""
    for name in (*(names or ()), *settings):
        if name not in CHECKS and name != "none":
            raise PassblameError(
                f"there is no check '{name}'.{did_you_mean(name, CHECKS)} "
                f"The checks are {', '.join(CHECKS)} and none."
            )
    if names is None:
        wanted = dict.fromkeys(DEFAULT_CHECKS, True)
        wanted |= {name: each.enabled for name, each in settings.items()}
        names = [name for name, enabled in wanted.items() if enabled]
    chosen = (name for name in dict.fromkeys(names) if name != "none")
    return [CHECKS[name](settings.get(name, CheckSettings())) for name in chosen]
