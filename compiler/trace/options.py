"""What a trace is asked to do."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from compiler.checks import select
from compiler.config import CheckSettings, Config, Driver, Limits
from compiler.profiles import with_profile

DEFAULT_TIMEOUT = 120.0


class TraceOptions(msgspec.Struct, frozen=True, kw_only=True):
    checks: tuple[str, ...] | None = None
    settings: dict[str, CheckSettings] = {}
    timeout: float = DEFAULT_TIMEOUT
    driver: Driver | None = None
    limits: Limits = Limits()
    first: bool = False
    dumps: Literal["auto", "files", "stream"] = "auto"
    plain_runs: int = 1  # to confirm with; more find a flaky failure
    evidence: bool = True  # replay the guilty pass, and keep the IR from before it
    patterns: bool = False  # also name the pattern, and the earlier passes that the problem needs
    diffs: bool = False  # keep what each pass changed, for a page


def options_of(config: Config, checks: Sequence[str] | None, diffs: bool) -> TraceOptions:
    """The project's options. A misspelt check is refused here, before it can cost a build."""
    config = with_profile(config)
    select(checks or None, config.checks)
    return TraceOptions(
        checks=tuple(checks) if checks else None,
        settings=config.checks,
        timeout=config.reproducers.timeout or DEFAULT_TIMEOUT,
        driver=config.driver,
        limits=config.limits,
        diffs=diffs,
    )
