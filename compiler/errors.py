"""The errors that a user sees as a short message."""


class PassblameError(Exception):
    """Bad input, or work that cannot be done. The text names the cause and the way out."""


class Cancelled(BaseException):
    """The work was called off. Like KeyboardInterrupt, it passes through error handlers."""
