"""Settings that git gets through its environment, so that no file ever holds a token."""

import base64
from collections.abc import Sequence
from urllib.parse import urlsplit

Setting = tuple[str, str]


def token_setting(url: str, token: str) -> Setting:
    """Return the setting with which git sends a token to the host of this URL, and to no other."""
    secret, host = base64.b64encode(f"x-access-token:{token}".encode()).decode(), urlsplit(url)
    return f"http.{host.scheme}://{host.netloc}/.extraheader", f"Authorization: Basic {secret}"


def settings_as_environment(settings: Sequence[Setting]) -> dict[str, str]:
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return env
