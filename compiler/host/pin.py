"""A submodule's pin. It stands apart from git's code, which `passblame trace` need not load."""

from msgspec import Struct


class Pin(Struct, frozen=True):
    """A submodule at another commit than the project records."""

    path: str
    sha: str
