"""`make demo-bot`: plays the stories against the whole service, and prints the comments."""

import subprocess
import tempfile
from pathlib import Path

from tests.bot.service.fleet import Fleet
from tests.bot.service.stories import duplicate_locations, zero_sized_dimension
from tests.helpers import ROOT


def main():
    with tempfile.TemporaryDirectory() as name, Fleet(Path(name)) as fleet:
        source = Path(name) / "quantc"
        subprocess.run([ROOT / "examples/quantc/make-repo.sh", source], check=True)
        print("Starting Redis, the service, a publisher, two workers and a stand-in for GitHub.")
        fleet.start("publish schedule", "build run", "build run")
        print("The first report waits for two builds of the example compiler.", flush=True)
        repository = fleet.github.create_repository(source, main="pr-base")
        for story in (zero_sized_dimension, duplicate_locations):
            print(f"\n{'=' * 100}\n{story.__doc__}\n{'=' * 100}", flush=True)
            for command, reply in story(repository):
                asked = f"\n--- maintainer\n{command}\n" if command else ""
                print(f"{asked}\n--- passblame\n{reply}", flush=True)


if __name__ == "__main__":
    main()
