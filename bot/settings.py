"""The service's settings. Each field is read from the variable PASSBLAME_ + its name."""

import math
import os
import re
from pathlib import Path

import msgspec

from compiler.host.home import cache_folder
from compiler.support.errors import PassblameError
from workers.fleet.broker import checked_url


class Positive(float):
    """A finite number over zero, in any of Python's spellings: JSON's would refuse `.5`."""

    def __init__(self, _: object) -> None:
        if not 0 < self < math.inf:
            raise ValueError


class Settings(msgspec.Struct, rename=lambda name: f"PASSBLAME_{name.upper()}"):
    redis_url: str = "redis://127.0.0.1:6379/0"
    redis_password: str = ""
    webhook_secret: str = ""
    github_url: str = "https://api.github.com"
    github_token: str = ""
    app_id: str = ""
    app_key_file: str = ""
    repositories: str = ""
    public_url: str = ""
    operator_token: str = ""
    artifacts_url: str = ""
    artifacts_max_gb: Positive = Positive(50)
    allowed_mounts: str = ""
    sandbox: str = "on"
    sandbox_memory_gb: Positive = Positive(16)
    lease_seconds: Positive = Positive(20)
    catch_up_seconds: Positive = Positive(300)
    retention_days: Positive = Positive(30)
    writes_per_hour: Positive = Positive(500)

    @classmethod
    def read(cls) -> "Settings":
        given = {name: value.strip() for name, value in os.environ.items() if value.strip()}
        try:
            return msgspec.convert(given, cls, dec_hook=lambda kind, value: kind(value))
        except msgspec.ValidationError as error:
            name = re.findall(r"PASSBLAME_\w+", str(error))[-1]
            raise PassblameError(
                f"{name} must be a positive number, not '{given[name]}'."
            ) from None

    def __post_init__(self) -> None:
        self.redis_url = checked_url(self.redis_url, self.redis_password)
        self.github_url, self.public_url = self.github_url.rstrip("/"), self.public_url.rstrip("/")
        # Workers leave the folder that they were started in.
        self.app_key_file = self.app_key_file and str(Path(self.app_key_file).absolute())
        if "://" not in self.artifacts_url:
            folder = Path(self.artifacts_url or cache_folder("artifacts"))
            self.artifacts_url = str(folder.absolute())
        self.allowed_mounts = ":".join(map(str, self.mounts))

    def __repr__(self) -> str:
        return "Settings(...)"  # they hold secrets

    @property
    def repository_names(self) -> list[str]:
        return self.repositories.replace(",", " ").split()

    @property
    def mounts(self) -> list[Path]:
        return [Path(each).resolve() for each in self.allowed_mounts.split(":") if each]

    @property
    def artifacts_capacity(self) -> int:
        return int(self.artifacts_max_gb * (1 << 30))

    @property
    def retention(self) -> int:
        return math.ceil(self.retention_days * 86400)
