"""Measures what one comparison of many tests leaves in Redis, and in the artifact store.

Run it from the repository's root: python -m benchmarks.retention [TESTS]
"""

import sys
import tempfile
from pathlib import Path

from tests.bot.service.conversation import open_fix, report_for
from tests.bot.service.fleet import Fleet
from tests.helpers import Project

KEPT = 100 * 30  # a hundred comparisons a day, for the default retention
TEST = "// RUN: opt %s --cse\nfunc.func @f{}(%a: i32) -> i32 {{ return %a : i32 }}\n"


def main():
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    tests = {f"tests/conversion-of-op-{it}.mlir": TEST.format(it) for it in range(count - 1)}
    with tempfile.TemporaryDirectory() as name, Fleet(Path(name, "fleet")) as fleet:
        project, client = Project(Path(name, "project")), fleet.start("").redis_client()
        pull = open_fix(fleet, project, tests)
        # The second one also holds what the first has said.
        for _ in range(2):
            pull.push(project.commit())
            assert report_for(pull.say("/passblame compare"), 3600).startswith("**Fixed:**")
        fleet.settle()
        in_redis = sum(client.memory_usage(key, samples=0) or 0 for key in client.scan_iter()) / 2
        stored = sum(file.stat().st_size for file in fleet.artifacts.glob("record-*")) / 2
    for place, size in (("Redis", in_redis), ("the store", stored)):
        print(f"{place}: {size / 1e3:.1f} kB each, {size * KEPT / 1e6:.0f} MB for {KEPT:,}")


if __name__ == "__main__":
    main()
