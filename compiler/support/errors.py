"""The errors that a user sees as a short message."""


class PassblameError(Exception):
    """Bad input, or work that cannot be done. The text names the cause and the way out."""


class Cancelled(BaseException):
    """The work was called off. Like KeyboardInterrupt, it passes through error handlers."""


class LimitExceeded(PassblameError):
    """A compiler was stopped for what it used."""

    def __init__(self, reason: str, setting: str | None = None, where: str = "") -> None:
        remedy = f" If it needs that, raise `{setting}` under [limits]." if setting else ""
        super().__init__(f"the compiler was stopped{where}: it {reason}.{remedy}")
        self.reason, self.setting = reason, setting


class NoEvidence(PassblameError):
    """The machine cut a run short, so it shows nothing. Another try may do better."""


class OutOfTime(PassblameError):
    """A trace has used all the time that its timeout allows it."""


class BadArguments(PassblameError):
    """A compiler does not take the flags or the passes that it was given."""
