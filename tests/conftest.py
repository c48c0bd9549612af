import pytest


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees another's caches, or the user's."""
    monkeypatch.setenv("PASSBLAME_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
