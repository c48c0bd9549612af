"""The options that a project's configuration gives its traces."""

import posixpath
import re
import shlex
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from compiler.checks import select
from compiler.commands.options import DEFAULT_TIMEOUT, RunSettings, TraceOptions
from compiler.config import Config
from compiler.project.profiles import with_profile

_IN_PROJECT = re.compile(r"\.?\w")


def options_of(config: Config, checks: Sequence[str] | None, diffs: bool) -> TraceOptions:
    """Turn a project's configuration into trace options. Raises on an unknown check's name."""
    config = with_profile(config)
    select(checks or None, config.checks)
    run = config.reproducers.run
    return TraceOptions(
        checks=tuple(checks) if checks else None,
        settings=config.checks,
        timeout=config.reproducers.timeout or DEFAULT_TIMEOUT,
        driver=config.driver,
        opt_tool=config.driver.opt if config.driver else None,
        limits=config.limits,
        diffs=diffs,
        run=RunSettings(command=tuple(shlex.split(run))) if run else None,
        tolerance=config.reproducers.tolerance,
    )


def with_scripts(options: TraceOptions, read: Callable[[str], bytes | None]) -> TraceOptions:
    """Add to the options the contents of the scripts that the configured `run` command names."""
    if options.run is None or options.run.is_asked_for:
        return options
    paths = filter(_IN_PROJECT.match, map(posixpath.normpath, options.run.command))
    scripts = {path: text for path in paths if (text := read(path)) is not None}
    return replace(options, run=replace(options.run, scripts=scripts))
