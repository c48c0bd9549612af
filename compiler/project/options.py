"""The options that a project's configuration gives its traces."""

from collections.abc import Sequence

from compiler.checks import select
from compiler.config import Config
from compiler.project.profiles import with_profile
from compiler.trace.options import DEFAULT_TIMEOUT, TraceOptions


def options_of(config: Config, checks: Sequence[str] | None, diffs: bool) -> TraceOptions:
    """The project's options. A misspelt check is refused here, before it can cost a build."""
    config = with_profile(config)
    select(checks or None, config.checks)
    return TraceOptions(
        checks=tuple(checks) if checks else None,
        settings=config.checks,
        timeout=config.reproducers.timeout or DEFAULT_TIMEOUT,
        driver=config.driver,
        opt_tool=config.driver.opt if config.driver else None,
        limits=config.limits,
        diffs=diffs,
    )
