"""What `lit` says of one test, with one compiler."""

from typing import Literal

from msgspec import Struct


class LitResult(Struct, frozen=True, tag="lit"):
    status: Literal["green", "red", "not-run"]
    detail: str = ""
    is_unsupported: bool = False  # the test or its suite says that it is not to be run here
    is_excluded: bool = False  # its suite says that it is no test
    # The project's LIT configuration loads, and takes such files. None where that is not known.
    is_configured: bool | None = None
    is_xfail: bool = False  # it is marked XFAIL, and does fail
    lacks_feature: bool = False  # the compiler does not know a pass, option, op or tool of it
    run_line: int | None = None  # the RUN line that fails
    line: int | None = None  # the line that the error points at, such as a CHECK line
    text: str = ""  # of that line

    def gets_further_than(self, other: "LitResult | None") -> bool:
        """Whether this run passes, or at least passes the RUN line at which the other fails."""
        line = other.run_line if other else None
        return self.status == "green" or bool(line and self.run_line and self.run_line > line)

    def has_lost_configuration(self, earlier: "LitResult | None") -> bool:
        """Whether the project's own lit would run this test no more, though it did `earlier`."""
        return self.is_configured is False and bool(earlier and earlier.is_configured)
