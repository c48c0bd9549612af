import subprocess

import pytest
from hypothesis import settings

from compiler.host.locks import locked
from tests.helpers import ROOT, Project, share_templates

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # Start the long tests first, or the run ends with one core on them.
    longest = [item for item in items if item.get_closest_marker("long")]
    others = [item for item in items if item not in longest]
    # Each process is handed two tests at the start.
    for index, item in enumerate(longest):
        others.insert(2 * index, item)
    items[:] = others


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test sees another's results, or the user's."""
    share_templates(tmp_path / "home")
    monkeypatch.setenv("PASSBLAME_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory, worker_id):
    """One folder for all of pytest's processes."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture
def quantc(shared_folder, home, monkeypatch):
    """The example's repository. Its builds are slow, so all tests share them."""
    repository = shared_folder / "quantc"
    with locked(shared_folder / "quantc.lock"):
        if not repository.exists():
            subprocess.run([ROOT / "examples/quantc/make-repo.sh", repository], check=True)
    monkeypatch.setenv("PASSBLAME_HOME", str(shared_folder / "quantc-home"))
    return repository


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")
