"""The part of a pipeline to which a project limits a check."""

from fnmatch import fnmatchcase

from compiler.config import CheckSettings


class Stretch:
    """From after the first run of one pass, to before the next run of another."""

    def __init__(self, settings: CheckSettings) -> None:
        self._settings = settings
        self.has_begun = settings.start is None
        self.has_ended = False

    def advance(self, pass_name: str) -> None:
        """Move to the boundary after this pass."""
        start, until = self._settings.start, self._settings.until
        if self.has_begun:
            self.has_ended |= until is not None and fnmatchcase(pass_name, until)
        else:
            self.has_begun = fnmatchcase(pass_name, start or "")

    @property
    def missing(self) -> str | None:
        """The pass that was to begin or end it, if that has not run."""
        if not self.has_begun:
            return self._settings.start
        return None if self.has_ended else self._settings.until
