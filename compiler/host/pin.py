"""This stands apart from git's code, which `passblame trace` must not have to load."""

from msgspec import Struct


class Pin(Struct, frozen=True):
    """A submodule at another commit than the project records."""

    path: str
    sha: str
