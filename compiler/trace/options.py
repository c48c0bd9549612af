"""What a trace is asked to do."""

from typing import Literal

import msgspec

from compiler.config import CheckSettings

DEFAULT_TIMEOUT = 120.0


class TraceOptions(msgspec.Struct, frozen=True, kw_only=True):
    checks: tuple[str, ...] | None = None
    settings: dict[str, CheckSettings] = {}
    timeout: float = DEFAULT_TIMEOUT
    first: bool = False
    dumps: Literal["auto", "files", "stream"] = "auto"
    plain_runs: int = 1  # to confirm with; more find a flaky failure
    evidence: bool = True  # replay the guilty pass, and keep the IR from before it
