"""The service's settings, from the environment."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from compiler.host.home import cache_folder
from compiler.support.errors import PassblameError


def _text(name: str, default: str = "") -> str:
    return os.environ.get(f"PASSBLAME_{name}", "").strip() or default


def _number(name: str, default: float) -> float:
    try:
        value = float(_text(name, str(default)))
    except ValueError:
        value = 0
    if not 0 < value < math.inf:
        raise PassblameError(f"PASSBLAME_{name} must be a positive number, not '{_text(name)}'.")
    return value


@dataclass(frozen=True)
class Settings:
    redis_url: str = field(repr=False)
    webhook_secret: str = field(repr=False)
    github_url: str
    github_token: str = field(repr=False)
    app_id: str
    app_key_file: str
    repositories: list[str]
    public_url: str
    operator_token: str = field(repr=False)
    artifacts_url: str
    artifacts_capacity: int
    allowed_mounts: list[Path]
    is_sandboxed: bool
    sandbox_memory: int
    lease: float
    catch_up: float
    retention: int

    @classmethod
    def read(cls) -> "Settings":
        redis_url = _text("REDIS_URL", "redis://127.0.0.1:6379/0")
        if not redis_url.startswith(("redis://", "rediss://", "unix://")):
            raise PassblameError("PASSBLAME_REDIS_URL must look like redis://HOST:PORT/0.")
        artifacts = _text("ARTIFACTS_URL") or str(cache_folder("artifacts"))
        key_file = _text("APP_KEY_FILE")
        return cls(
            redis_url=redis_url,
            webhook_secret=_text("WEBHOOK_SECRET"),
            github_url=_text("GITHUB_URL", "https://api.github.com").rstrip("/"),
            github_token=_text("GITHUB_TOKEN"),
            app_id=_text("APP_ID"),
            # Workers leave the folder that they were started in.
            app_key_file=key_file and str(Path(key_file).absolute()),
            repositories=_text("REPOSITORIES").replace(",", " ").split(),
            public_url=_text("PUBLIC_URL").rstrip("/"),
            operator_token=_text("OPERATOR_TOKEN"),
            artifacts_url=artifacts if "://" in artifacts else str(Path(artifacts).absolute()),
            artifacts_capacity=int(_number("ARTIFACTS_MAX_GB", 50) * (1 << 30)),
            allowed_mounts=[Path(p).resolve() for p in _text("ALLOWED_MOUNTS").split(":") if p],
            is_sandboxed=_text("SANDBOX") != "off",
            sandbox_memory=int(_number("SANDBOX_MEMORY_GB", 16) * (1 << 30)),
            lease=_number("LEASE_SECONDS", 20),
            catch_up=_number("CATCH_UP_SECONDS", 300),
            retention=math.ceil(_number("RETENTION_DAYS", 30) * 86400),
        )
