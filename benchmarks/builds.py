"""Counts the builds that each kind of job waits for: C from an empty folder, i incremental.

Run it from the repository's root: python -m benchmarks.builds
"""

import os
import tempfile
from functools import partial
from pathlib import Path

from tests.bot.service.fleet import Fleet
from tests.support import build_counts
from tests.support.build_counts import COMMITS, WANTED, Bot, BuildCounter, CommandLine

BISECTIONS = {f"a bisection of {COMMITS} commits": True, "the same with no `--old`": False}


def counts(folder, logs, user_of):
    """The worst count of each job."""
    found = {}
    for name, count in build_counts.comparisons(
        folder / "day", BuildCounter(logs / "day"), user_of
    ):
        found[name] = max(found.get(name, count), count, key=lambda it: (it.clean, it.incremental))
    for name, has_old_end in BISECTIONS.items():
        own = str(has_old_end)
        found[name] = build_counts.bisection(
            folder / own, BuildCounter(logs / own), user_of, has_old_end
        )
    return found


def is_met(name, count):
    if name in BISECTIONS:
        return count.clean <= 3 and count.clean_in_turn <= 2
    return count.clean <= WANTED[name].clean and count.incremental <= WANTED[name].incremental


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["PASSBLAME_HOME"] = str(folder / "home")
        local = counts(folder / "local", folder / "logs", CommandLine)
        with Fleet(folder / "fleet") as fleet:
            fleet.start("publish", "build run", "build run")
            served = counts(folder / "served", fleet.mounts, partial(Bot, fleet))
    print("| job | command line | bot, two workers | at most |\n|---|---|---|---|")
    for name in local:
        target = WANTED.get(name, "3C, 2 of them in turn")
        verdict = "met" if is_met(name, local[name]) and is_met(name, served[name]) else "MISSED"
        print(f"| {name} | {local[name]} | {served[name]} | {target}: {verdict} |")


if __name__ == "__main__":
    main()
