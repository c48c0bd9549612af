"""A project's `.passblame.toml`."""

import difflib
import re
import shlex
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Annotated, Literal, get_args

import msgspec

from compiler.support.errors import PassblameError
from compiler.support.text import decode

CONFIG_NAME = ".passblame.toml"
_LARGEST = 1 << 20

Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 86400)]
Gigabytes = Annotated[float, msgspec.Meta(gt=0, le=1e6)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Text = Annotated[str, msgspec.Meta(min_length=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Recipe(Section, frozen=True):
    """How to build the compiler."""

    command: Text
    tool: Text
    artifacts: tuple[Text, ...] = ()
    env: dict[str, str] = {}
    mounts: tuple[Text, ...] = ()
    timeout: Seconds = 7200
    fetch: str | None = None
    incremental: bool = True

    def __post_init__(self) -> None:
        for path in map(PurePosixPath, (self.tool, *self.artifacts)):
            if path.is_absolute() or ".." in path.parts or not path.parts:
                raise ValueError(f"'{path}' must be a path inside the checkout")


class ReproducerSettings(Section, frozen=True):
    paths: tuple[Text, ...] = ()
    exclude: tuple[Text, ...] = ()
    args: tuple[str, ...] | None = None  # for a file that brings none
    timeout: Seconds | None = None
    run: Text | None = None  # finishes and runs a module
    tolerance: Annotated[float, msgspec.Meta(ge=0, le=1e9)] | None = None

    def __post_init__(self) -> None:
        if self.run is not None and not shlex.split(self.run):
            raise ValueError("run must name a program")


class CheckSettings(Section, frozen=True):
    """One `[checks.NAME]` table. What is None is left to the profile, and then to the check."""

    enabled: bool = True
    exempt: tuple[str, ...] | None = None
    also_exempt: tuple[str, ...] | None = None
    exempt_types: tuple[str, ...] | None = None
    compare: Literal["structure", "names", "fast", "full"] | None = None
    start: Text | None = msgspec.field(default=None, name="from")
    until: Text | None = None
    forbid_ops: tuple[Text, ...] = ()
    forbid_types: tuple[Text, ...] = ()

    @property
    def forbids(self) -> bool:
        return bool(self.forbid_ops or self.forbid_types)


class Driver(Section, frozen=True):
    """A compiler with a built-in pipeline: what makes it dump IR, if it lacks MLIR's flags."""

    args: tuple[str, ...] = ()
    env: dict[Text, str] = {}
    opt: Text | None = None  # the tool that runs one of its passes

    def __post_init__(self) -> None:
        for name in re.findall(r"\{dump[\w-]*\}", " ".join((*self.args, *self.env.values()))):
            if name not in ("{dump-file}", "{dump-folder}"):
                raise ValueError(f"'{name}' must be {{dump-file}} or {{dump-folder}}")

    @property
    def says_how_to_dump(self) -> bool:
        return bool(self.args or self.env) or self.opt is None

    @property
    def dumps_to_disk(self) -> bool:
        return any("{dump-" in word for word in (*self.args, *self.env.values()))


class Limits(Section, frozen=True):
    """The memory and the disk space that one run of the compiler may use."""

    memory_gb: Gigabytes | None = None  # by default, most of the machine's
    scratch_gb: Gigabytes = 8


class LitSettings(Section, frozen=True):
    substitutions: dict[Text, str] = {}
    features: tuple[Text, ...] = ()
    path: tuple[Text, ...] = ()  # more folders with tools


class BotSettings(Section, frozen=True):
    compare_on_push: bool = False
    triage_label: Text | None = None  # an issue is triaged when a maintainer applies it


class BisectSettings(Section, frozen=True):
    max_builds: Count = 30  # for a bisection that somebody asks for, or that a sweep starts
    automatic_builds: Count = 8  # for one that follows a comparison; 0 turns those off
    descend: bool = False  # go on inside a submodule that the culprit moved


class SweepSettings(Section, frozen=True):
    schedule: str | None = None  # cron, in UTC
    max_new_issues: Count = 5
    time: bool = True  # raise a compile that has become slower
    expect_same: bool = False  # raise a changed output too

    def __post_init__(self) -> None:
        if self.schedule is not None:
            from croniter import croniter

            if not croniter.is_valid(self.schedule):
                raise ValueError(f"'{self.schedule}' is not a cron schedule such as '0 3 * * *'")


class Config(Section, frozen=True):
    profile: Literal["npu"] | None = None
    build: Recipe | None = None
    driver: Driver | None = None
    limits: Limits = Limits()
    reproducers: ReproducerSettings = ReproducerSettings()
    checks: dict[str, CheckSettings] = {}
    lit: LitSettings = LitSettings()
    bot: BotSettings = BotSettings()
    bisect: BisectSettings = BisectSettings()
    sweep: SweepSettings = SweepSettings()


def parse_config(data: bytes, origin: str) -> Config:
    if len(data) > _LARGEST:
        raise PassblameError(f"{origin} is larger than 1 MiB.")
    try:
        return msgspec.toml.decode(decode(data), type=Config)
    except msgspec.ValidationError as error:
        raise PassblameError(f"{origin}: {_explain(str(error))}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise PassblameError(f"{origin} is not valid TOML: {error}") from None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return " Did you mean 'x'?" for the closest of the choices, or "" if none is close."""
    choice = nearest(word, choices)
    return f" Did you mean '{choice}'?" if choice else ""


def nearest(word: str, choices: Iterable[str]) -> str:
    return "".join(difflib.get_close_matches(word, list(choices), n=1))


def _explain(problem: str) -> str:
    """Reword msgspec's message in the terms of a TOML file."""
    problem, _, path = problem.partition(" - at `$.")
    path = path.rstrip("`")
    where = _in_table(path)
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = unknown.group(1)
        keys = (field.encode_name for field in _fields_at(path))
        return f"unknown key '{key}'{where}.{did_you_mean(key, keys)}"
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f"the key '{missing.group(1)}' is missing{where}."
    if invalid := re.fullmatch(r"Invalid enum value (.*)", problem, re.DOTALL):
        section, _, key = path.rpartition(".")
        valid = ", ".join(map(repr, _values_of(section, key)))
        return f"{key} = {invalid.group(1)}{_in_table(section)} is not valid. Use one of: {valid}."
    return f"{path.replace('[...]', '.*')}: {problem.replace('`', '').replace(' | null', '')}."


def _in_table(path: str) -> str:
    if path == "checks[...]":  # msgspec does not say which
        return " in one of the [checks.*] tables"
    return f" in [{path}]" if path else ""


def _values_of(section: str, key: str) -> list[str]:
    [kind] = (each.type for each in _fields_at(section) if each.encode_name == key)
    return [value for part in get_args(kind) for value in get_args(part)]  # of `Literal | None`


def _fields_at(path: str) -> tuple[msgspec.structs.FieldInfo, ...]:
    """Return the fields of the configuration table at a path such as `build`."""
    tables = {each.name: each.type for each in msgspec.structs.fields(Config)}
    kind = tables.get(path.removesuffix("[...]"), Config)
    section = next(it for it in (*get_args(kind), kind) if issubclass(it, Section))
    return msgspec.structs.fields(section)
