"""Measures the service under a burst of comments, and on one comment with cached builds.

Run it from the repository's root: python -m benchmarks.burst
"""

import argparse
import math
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.helpers import Project
from tests.service.conversation import BUG, UNDER_WAY, ask, open_fix, pasted, text_of
from tests.service.fleet import Fleet

PULL_REQUESTS = 20


def command(number):
    """No two comments share the runs of their reproducer."""
    return pasted("/passblame compare", BUG.replace("@handlers", f"@handlers_{number}"))


def spread(seconds, unit, scale):
    ordered = sorted(scale * each for each in seconds)
    p99 = ordered[math.ceil(0.99 * len(ordered)) - 1]
    figures = {"median": statistics.median(ordered), "p99": p99, "max": ordered[-1]}
    return ", ".join(f"{name} {value:.3g} {unit}" for name, value in figures.items())


def one_at_a_time(fleet, pull, count):
    seconds = []
    for number in range(count):
        fleet.settle()
        started = time.monotonic()
        assert ask(pull, command(f"alone_{number}")).startswith("**Fixed:**")
        seconds.append(time.monotonic() - started)
    print(f"comment to report, {count} in turn: {spread(seconds, 's', 1)}")


def send_from_another_process(webhooks, comments, connections):
    """This one serves the stand-in's API, which would hold the interpreter while the clock runs."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()

    def send():
        with ThreadPoolExecutor(connections) as pool:
            results.put(list(pool.map(webhooks.redeliver, (each.delivery for each in comments))))

    sender = context.Process(target=send)
    sender.start()
    deliveries = results.get(timeout=120)
    sender.join()
    return deliveries


def burst(fleet, pulls, count, connections):
    webhooks = fleet.github.webhooks
    # Making and validating a payload is the stand-in's work, so it is done before the clock starts.
    url, webhooks.url = webhooks.url, None
    comments = [pulls[number % len(pulls)].say(command(number)) for number in range(count)]
    webhooks.deliveries.clear()
    webhooks.url = url

    started = time.monotonic()
    deliveries = send_from_another_process(webhooks, comments, connections)
    print(f"{count} webhooks over {connections} connections: {time.monotonic() - started:.2f} s")
    print(f"webhook: {spread([each.seconds for each in deliveries], 'ms', 1000)}", flush=True)
    assert {each.status for each in deliveries} == {202}

    def replies():
        return [text_of(reply) for pull in pulls for reply in pull.replies]

    while sum(not text.startswith(UNDER_WAY) for text in replies()) < count:
        assert time.monotonic() < started + 1800, "some comments were never answered"
        time.sleep(0.2)
    seconds = time.monotonic() - started
    fleet.settle()
    assert all(text.startswith("**Fixed:**") for text in replies())
    for pull in pulls:
        markers = {reply.body.partition("\n")[0] for reply in pull.replies}
        assert len(markers) == len(pull.replies) == len(pull.comments) / 2
    print(f"all {count} answered exactly once, the last after {seconds:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comments", type=int, default=200)
    parser.add_argument("--connections", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Fleet(Path(name)) as fleet:
        fleet.start("publish schedule", "build run", "build run")
        first = open_fix(fleet, Project(Path(name) / "project"))
        ask(first, "/passblame compare")  # fills the caches
        one_at_a_time(fleet, first, 20)
        pulls = [first.repository.open_pull() for _ in range(PULL_REQUESTS)]
        fleet.settle()
        burst(fleet, pulls, options.comments, options.connections)


if __name__ == "__main__":
    main()
