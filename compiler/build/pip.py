"""Ask pip, with the user's own index and settings, for a package's releases."""

import re
import sys
from pathlib import Path

from msgspec import Struct
from packaging.version import InvalidVersion, Version

from compiler.config import did_you_mean
from compiler.host.process import Command, Finished, run_directly
from compiler.support.errors import PassblameError
from compiler.support.progress import Progress, silent
from compiler.support.text import shorten

_SECONDS = 3600
# These would send a package to the user's own environment, or refuse any other place.
_OVERRIDDEN = {
    "PIP_USER": "0",
    "PIP_REQUIRE_VIRTUALENV": "0",
    "PIP_QUIET": "0",
    "PIP_NO_INPUT": "1",
}
# An index cannot be searched, so a misspelt name is held against these.
_COMPILERS = (
    *("circt", "heir-py", "iree-base-compiler", "iree-base-runtime", "iree-turbine", "jax"),
    *("jaxlib", "openvino", "pennylane-catalyst", "tensorflow", "torch", "torch-mlir", "triton"),
)


class Wheels(Struct, frozen=True, kw_only=True):
    """Which wheels are wanted, and where else to look for them."""

    packages: tuple[str, ...]  # they share their version numbers, and the first names a release
    python: str  # the program that is to run them
    python_version: str
    platform: str | None = None
    find_links: tuple[str, ...] = ()
    pre: bool = False
    others: tuple[str, ...] = ()  # requirements to install beside each release


def versions(wheels: Wheels) -> list[str]:
    """List the releases, oldest first, that are not yanked and have a wheel of every package."""
    first, *others = (_versions_of(package, wheels) for package in wheels.packages)
    if shared := [each for each in first if all(each in other for other in others)]:
        return sorted(shared, key=Version)
    raise PassblameError(f"{' and '.join(wheels.packages)} have no version number in common.")


def among(wanted: str, known: list[str], wheels: Wheels) -> str:
    """Return a version as the index spells it. Raises, with the nearest ones, if it lacks it."""
    try:
        version = Version(wanted.rpartition("==")[2])
    except InvalidVersion:
        nearest = known[-3:]
    else:
        if found := next((each for each in known if Version(each) == version), None):
            return found
        older = sum(Version(each) < version for each in known)
        nearest = known[max(older - 2, 0) : older + 2]
    raise PassblameError(
        f"{wheels.packages[0]} has no release '{wanted}' with {_a_wheel(wheels)}. "
        f"The nearest are {', '.join(nearest)}."
    )


def install(wheels: Wheels, version: str, folder: Path, progress: Progress) -> Finished:
    wanted = [*(f"{package}=={version}" for package in wheels.packages), *wheels.others]
    args = ["install", "--no-compile", "--no-warn-conflicts", "--target", str(folder)]
    return _pip(wheels, args, wanted, progress)


def complaint(finished: Finished) -> str:
    said = re.findall(r"(?m)^(?:ERROR: |WARNING: (?=Retrying))(.*)", finished.output)
    return shorten(next(iter(said), finished.output.strip() or "pip does not end"), 300)


def _versions_of(package: str, wheels: Wheels) -> list[str]:
    finished = _pip(wheels, ["index", "versions", *["--pre"] * wheels.pre], [package], silent)
    if listed := re.search(r"(?m)^Available versions: (.*)", finished.output):
        return listed.group(1).strip().split(", ")
    if not (said := complaint(finished)).startswith("No matching distribution"):
        raise PassblameError(f"pip cannot list the releases of '{package}': {said}")
    hint = "" if package in _COMPILERS else did_you_mean(package, _COMPILERS)
    raise PassblameError(
        f"your index has no release of '{package}' with {_a_wheel(wheels)}."
        + (hint or " Nightly builds need --pre, and often --find-links.")
    )


def _a_wheel(wheels: Wheels) -> str:
    platform = f" on {wheels.platform}" if wheels.platform else ""
    return f"a wheel for Python {wheels.python_version}{platform}"


def _pip(wheels: Wheels, args: list[str], wanted: list[str], progress: Progress) -> Finished:
    # Building from source would run a package's own code, and could take hours.
    args = [*args, "--only-binary=:all:", *(f"--find-links={each}" for each in wheels.find_links)]
    if wheels.platform:  # that Python may be unable to run our pip
        args += [f"--platform={wheels.platform}", f"--python-version={wheels.python_version}"]
    else:
        args.insert(0, f"--python={wheels.python}")

    def tell(data: bytes) -> None:
        if steps := re.findall(rb"(?m)^ *((?:Downloading|Installing) .*)", data):
            progress(steps[-1].decode("utf-8", "replace"))

    argv = [sys.executable, "-I", "-m", "pip", "--disable-pip-version-check", *args, "--", *wanted]
    return run_directly(Command(argv, _SECONDS, _OVERRIDDEN, merge_stdout=True, on_output=tell))
