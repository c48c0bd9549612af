"""Measures the service under a burst of comments, and on one comment with cached builds.

Run it from the repository's root: python -m benchmarks.burst [--comments 2000 --mix cheap]
"""

import argparse
import math
import multiprocessing
import random
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bot.github.events.comments import MARKER
from bot.store.requests import job_id
from tests.bot.service.conversation import BUG, UNDER_WAY, ask, open_fix, pasted, text_of
from tests.bot.service.fleet import Fleet
from tests.bot.service.memory import families, unbounded_keys
from tests.helpers import Project

PULL_REQUESTS = 20


def command(number):
    """No two comments share the runs of their reproducer."""
    return pasted("/passblame compare", BUG.replace("@handlers", f"@handlers_{number}"))


# Each kind of comment: its text for a number, and how its answer starts.
KINDS = {
    "compare of its own reproducer": (command, "**Fixed:**"),
    "trace of a shared reproducer": (lambda _: pasted("/passblame trace", BUG), "**Clean:**"),
    "help": (lambda _: "/passblame help", "| Command |"),
}
MIXES = {"full": (1, 0, 0), "cheap": (1, 1, 8)}  # the shares of those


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


def report_memory(client, before, count):
    info = client.info("memory")
    megabytes = (before, info["used_memory_peak"], info["used_memory"])
    print(
        "Redis's used_memory: {:.1f} MB before, {:.1f} MB at the peak, {:.1f} MB after".format(
            *(each / 1e6 for each in megabytes)
        )
    )
    print(f"left for each comment: {(info['used_memory'] - before) / count / 1e3:.1f} kB")
    for family, keys in sorted(families(client).items()):
        size = sum(client.memory_usage(key, samples=0) or 0 for key in keys)
        expiring = sum(client.ttl(key) != -1 for key in keys)
        print(f"  {family:24}{len(keys):6} keys, {expiring:5} with an expiry, {size / 1e3:8.1f} kB")
    unbounded = unbounded_keys(client)
    assert not unbounded, unbounded
    print("every key has an expiry, or a size that does not depend on the number of jobs")


def burst(fleet, pulls, count, connections, mix):
    webhooks, client = fleet.github.webhooks, fleet.redis_client()
    shares = [kind for kind, share in zip(KINDS, MIXES[mix], strict=True) for _ in range(share)]
    kinds = [shares[number % len(shares)] for number in range(count)]
    print("mix:", ", ".join(f"{times} x {kind}" for kind, times in Counter(kinds).items()))
    before = client.info("memory")["used_memory"]
    # Making and validating a payload is the stand-in's work, so it is done before the clock starts.
    url, webhooks.url = webhooks.url, None
    dice = random.Random(0)
    comments = [dice.choice(pulls).say(KINDS[kind][0](at)) for at, kind in enumerate(kinds)]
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
    assert len(replies()) == count
    for comment, kind in zip(comments, kinds, strict=True):
        marker = f"{MARKER}{job_id(comment.issue.repository.full_name, comment.id, 0)} "
        [reply] = (each for each in comment.issue.replies if each.body.startswith(marker))
        assert text_of(reply).startswith(KINDS[kind][1]), reply.body
    print(f"all {count} answered exactly once, the last after {seconds:.0f} s")
    report_memory(client, before, count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--comments", type=int, default=200)
    parser.add_argument("--connections", type=int, default=20)
    parser.add_argument("--mix", choices=MIXES, default="full")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, Fleet(Path(name)) as fleet:
        fleet.start("publish schedule", "build run", "build run")
        first = open_fix(fleet, Project(Path(name) / "project"))
        ask(first, "/passblame compare")  # fills the caches
        one_at_a_time(fleet, first, 20)
        pulls = [
            first.repository.open_pull() for _ in range(max(PULL_REQUESTS, options.comments // 10))
        ]
        fleet.settle()
        burst(fleet, pulls, options.comments, options.connections, options.mix)


if __name__ == "__main__":
    main()
