from contextlib import ExitStack

import pytest

from tests.bot.service.fleet import FORKED, Fleet

# Tests kill processes and never the machine, so Redis need not wait for the disk.
QUICK = {"program": [FORKED], "fsync": "no"}


@pytest.fixture(scope="package")
def shared_fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet"), **QUICK) as fleet:
        yield fleet.start("publish schedule", "build run", "build run")


@pytest.fixture
def fleet(shared_fleet):
    """An App, a publisher and two workers, for the tests that break none of them."""
    yield shared_fleet
    print(shared_fleet.logs())
    shared_fleet.github.hooks.clear()
    violations, shared_fleet.github.violations = shared_fleet.github.violations, []
    assert not violations


@pytest.fixture
def new_fleet(tmp_path):
    """Makes a fleet, not yet started, that a test may break."""
    with ExitStack() as stack:

        def make(**options):
            defaults = QUICK | {"PASSBLAME_LEASE_SECONDS": 3}
            fleet = Fleet(tmp_path / "fleet", **defaults | options)
            stack.enter_context(fleet)
            stack.callback(lambda: print(fleet.logs()))
            return fleet

        yield make


@pytest.fixture
def sweeping(new_fleet):
    fleet = new_fleet(PASSBLAME_CATCH_UP_SECONDS=2, PASSBLAME_LEASE_SECONDS=20)
    fleet.env |= {"PASSBLAME_PUBLIC_URL": fleet.url, "PASSBLAME_OPERATOR_TOKEN": "operators-own"}
    return fleet.start("", "schedule")
