"""Measures a sweep of many small reproducers beside a plain loop over the compiler.

Run it from the repository's root: python -m benchmarks.sweep
"""

import argparse
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from bot.store.sweeps import SweepRecords
from tests.bot.service.conversation import config
from tests.bot.service.fleet import Fleet
from tests.helpers import CORPUS, PASSBLAME, Project, corpus_case, corpus_test, wait_until

CORES = 2
# The corpus cases that compile on MLIR 22, most of them with a finding.
CASES = [
    folder.name
    for folder in sorted((CORPUS / "invariants").iterdir())
    if '"mlir-opt-22"' in (folder / "case.json").read_text()
]


def make_project(folder, count):
    project = Project(folder)
    names = [CASES[number % len(CASES)] for number in range(count)]
    files = {f"tests/{n}.mlir": f"{corpus_test(name)}// {n}\n" for n, name in enumerate(names)}
    # The tool is the compiler itself, as in the plain loop, with no shell around it.
    build = {"build.sh": "mkdir -p build && cp /usr/bin/mlir-opt-22 build/opt"}
    project.commit(
        22,
        files
        | build
        | config(
            '[sweep]\nschedule = "0 0 1 1 *"', env={"LD_LIBRARY_PATH": "/usr/lib/llvm-22/lib"}
        ),
    )
    return project, [
        (folder / name, corpus_case(case)[1]) for name, case in zip(files, names, strict=True)
    ]


def plain_loop(runs):
    def compile_one(run):
        subprocess.run(["mlir-opt-22", *run], stdout=subprocess.DEVNULL, check=True)

    started = time.monotonic()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(compile_one, runs))
    return time.monotonic() - started


def peak_memory(is_done, roots):
    """Until `is_done`: the largest resident size of any one of passblame's own processes."""
    peak = 0
    while not is_done():
        for root in map(psutil.Process, roots):
            for process in (root, *root.children()):
                try:
                    is_ours = "passblame" in " ".join(process.cmdline()[:2])
                    peak = max(peak, process.memory_info().rss * is_ours)
                except psutil.Error:
                    continue
        time.sleep(0.5)
    return peak


def command_line(project, folder, count):
    command = [PASSBLAME, "sweep", "--repo", project.folder, "--jobs", str(CORES)]
    env = {**os.environ, "PASSBLAME_HOME": str(folder / "home")}
    started = time.monotonic()
    process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    output = process.stdout.read()
    usage = os.wait4(process.pid, 0)[2]
    assert f"ran {count} reproducers".encode() in output and b"Not run" not in output, output
    return time.monotonic() - started, usage.ru_maxrss * 1024


def two_workers(project, folder, count):
    with Fleet(folder / "fleet") as fleet:
        fleet.start("publish", "build run", "build run")
        fleet.github.create_repository(project.folder)
        fleet.start_worker("schedule", wait=False)
        wait_until(lambda: fleet.metrics().get('jobs_total{state="accepted"}'))
        started = time.monotonic()
        roots = [worker.popen.pid for worker in fleet.workers]
        peak = peak_memory(lambda: not fleet.metrics()["active_jobs"], roots)
        seconds = time.monotonic() - started
        fleet.settle()
        state = SweepRecords(fleet.redis_client(), next(iter(fleet.github.repositories))).state()
        assert sum(record.history in ".w" for record in state.records.values()) == count
        return seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--only", choices=["workers", "command"])
    options = parser.parse_args()
    ways = {"workers": two_workers, "command": command_line}
    print(
        "| reproducers | sweep by | seconds | plain loop | ratio | peak MB |\n" + "|---" * 6 + "|"
    )
    for count in options.counts:
        with tempfile.TemporaryDirectory() as name:
            project, runs = make_project(Path(name) / "project", count)
            # A loop's time is proportional to its length, so a thousand runs stand for more.
            plain = plain_loop(runs[:1000]) * count / len(runs[:1000])
            for way in [options.only] if options.only else ways:
                seconds, peak = ways[way](project, Path(name), count)
                figures = f"{seconds:.0f} | {plain:.0f} | {seconds / plain:.2f} | {peak / 1e6:.0f}"
                print(f"| {count:,} | {way} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
