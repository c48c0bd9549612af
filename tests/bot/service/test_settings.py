"""The service's settings, and the rule that Redis's keys live in one place."""

import os
import re

import pytest

from bot.settings import Settings
from compiler.support.errors import PassblameError
from tests.helpers import ROOT


@pytest.fixture
def read(monkeypatch):
    for name in os.environ.keys() - {"PASSBLAME_HOME"}:
        if name.startswith("PASSBLAME_"):
            monkeypatch.delenv(name)

    def with_variables(**given):
        for name, value in given.items():
            monkeypatch.setenv(f"PASSBLAME_{name}", value)
        return Settings.read()

    return with_variables


def test_settings_are_tidied_and_survive_a_change_of_folder(read, tmp_path, monkeypatch):
    settings = read(
        RETENTION_DAYS=" .5 ",
        LEASE_SECONDS=" ",
        GITHUB_TOKEN="the-token",
        PUBLIC_URL="https://bot.example.invalid/",
        REPOSITORIES="a/b, c/d",
        ALLOWED_MOUNTS="llvm::sdk",
        ARTIFACTS_URL="store",
    )
    monkeypatch.chdir("/")

    assert (settings.retention, settings.lease_seconds) == (43200, 20)
    assert settings.public_url == "https://bot.example.invalid"
    assert settings.repository_names == ["a/b", "c/d"]
    assert settings.mounts == [tmp_path / "llvm", tmp_path / "sdk"]
    assert settings.artifacts_url == str(tmp_path / "store")
    assert "the-token" not in repr(settings)


@pytest.mark.parametrize("value", ["0", "-1", "inf", "nan", "PASSBLAME_SOON"])
def test_a_bad_number_is_named(read, value):
    message = f"PASSBLAME_LEASE_SECONDS must be a positive number, not '{value}'."
    with pytest.raises(PassblameError, match=re.escape(message)):
        read(LEASE_SECONDS=value)


def test_a_bad_redis_address_is_named(read):
    with pytest.raises(PassblameError, match=r"^PASSBLAME_REDIS_URL must look like redis://"):
        read(REDIS_URL="localhost")


def files_with(pattern, *packages):
    files = (file for package in packages for file in (ROOT / package).rglob("*.py"))
    return {str(f.relative_to(ROOT)) for f in files if re.search(pattern, f.read_text())}


def test_one_file_names_the_keys_and_only_the_store_holds_a_client():
    assert files_with("pb:", "bot", "workers") == {"workers/fleet/redis_keys.py"}
    assert {name.rpartition("/")[0] for name in files_with(r"\._?redis\b", "bot")} == {"bot/store"}
