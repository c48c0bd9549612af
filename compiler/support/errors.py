"""The errors that a user sees as a short message."""


class PassblameError(Exception):
    """Bad input, or work that cannot be done. The text names the cause and the way out."""


class Cancelled(BaseException):
    """The work was called off. Like KeyboardInterrupt, it passes through error handlers."""


class LimitExceeded(PassblameError):
    """A compiler was stopped for what it used."""

    where = ""  # such as " in or after cse"

    def __init__(self, reason: str, setting: str | None = None) -> None:
        super().__init__(reason)
        self.reason, self.setting = reason, setting

    def __str__(self) -> str:
        remedy = self.setting and f" If it needs that, raise `{self.setting}` under [limits]."
        return f"the compiler was stopped{self.where}: it {self.reason}.{remedy or ''}"


class NoEvidence(PassblameError):
    """The machine cut a run short, so it shows nothing. Another try may do better."""


class OutOfMemory(PassblameError):
    """A compiler met a limit of memory. If it always does so in one pass, that pass is at fault."""

    limit: float | None = None  # in bytes, if it is one of passblame's own


class MemoryLimitExceeded(LimitExceeded, OutOfMemory):
    def __init__(self, reason: str, limit: float, setting: str | None = None) -> None:
        super().__init__(reason, setting)
        self.limit = limit


class AllocationFailed(NoEvidence, OutOfMemory):
    """The system refused a compiler more memory."""


class OutOfTime(PassblameError):
    """A trace has used all the time that its timeout allows it."""


class BadArguments(PassblameError):
    """A compiler does not take the flags or the passes that it was given."""
