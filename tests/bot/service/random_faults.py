"""Breaks a fleet at seeded random moments, and counts the faults that took effect."""

import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress

import redis

# For each write, the chance of a 502 before it takes effect, and again after. Issues are rare.
CHANCES = {
    "issues/create-comment": 0.3,
    "issues/update-comment": 0.3,
    "checks/create": 0.3,
    "checks/update": 0.3,
    "issues/create": 0.6,
    "issues/update": 0.5,
}
KILLS = ("killed a worker", "killed the publisher", "killed Redis")
DOUBLED = "doubled a delivery"
KINDS = (*KILLS, DOUBLED, *(f"502 {when} {op}" for op in CHANCES for when in ("before", "after")))
SECONDS_BETWEEN_KILLS = 2
LONGEST_DOWNTIME = 1
TURN = 0.25


class Faults:
    """The seed fixes each choice, but not what the fleet is doing just then."""

    def __init__(self, fleet, seed):
        self.fleet, self.seed, self.random = fleet, seed, random.Random(seed)
        self.counts, self.lock = Counter(), threading.Lock()
        self.victims = []
        self.next_kill = time.monotonic() + SECONDS_BETWEEN_KILLS
        self.down = {}  # each killed process, and when it comes back
        for operation in CHANCES:
            for when in ("before", "after"):
                self._refuse_at_random(when, operation)

    def turn(self):
        now = time.monotonic()
        self._restart(due=now)
        if now >= self.next_kill and self._kill():
            self.next_kill += self.random.expovariate(1 / SECONDS_BETWEEN_KILLS)
        self._double_a_delivery()
        self.pass_time()

    def pass_time(self):
        with suppress(redis.RedisError):
            if self.fleet.redis not in self.down:
                self.fleet.hurry()
        time.sleep(TURN)

    def end(self):
        self._restart(due=float("inf"))
        self.fleet.redis.wait_until(self.fleet.redis_answers)

    def takeovers(self):
        """Shows that the kills met work, and how near any came to being given up."""
        logs = "".join(worker.log.read_text() for worker in self.fleet.workers)
        return dict(sorted(Counter(map(int, re.findall(r'"lapses": ?(\d+)', logs))).items()))

    def _count(self, kind):
        with self.lock:
            self.counts[kind] += 1

    def _refuse_at_random(self, when, operation):
        github, dice = self.fleet.github, random.Random(f"{self.seed} {when} {operation}")

        def hook():
            github.hooks[when, operation].append(hook)
            if dice.random() < CHANCES[operation]:
                self._count(f"502 {when} {operation}")
                github.refuse(502)

        github.hooks[when, operation].append(hook)

    def _kill(self):
        """False while the next victim is still starting, since that would interrupt nothing."""
        if not self.victims:  # in rounds, so that each kind has its share
            publisher, *workers = self.fleet.workers
            processes = (self.random.choice(workers), publisher, self.fleet.redis)
            self.victims = self.random.sample(list(zip(KILLS, processes, strict=True)), len(KILLS))
        kind, process = self.victims[-1]
        if process in self.down:
            return False
        is_redis = process is self.fleet.redis
        if not (self.fleet.redis_answers() if is_redis else process.events("ready")):
            return False
        self.victims.pop()
        process.kill()
        self._count(kind)
        self.down[process] = time.monotonic() + self.random.uniform(0, LONGEST_DOWNTIME)
        return True

    def _restart(self, due):
        for process in self.fleet.processes:
            assert process in self.down or process.popen.poll() is None, process.log.read_text()
        for process in [each for each, at in self.down.items() if at <= due]:
            del self.down[process]
            process.start()

    def _double_a_delivery(self):
        """Only one that asks for a job, and only if it arrives both times."""
        webhooks = self.fleet.github.webhooks
        recent = [each for each in webhooks.deliveries[-200:] if each.status == 202]
        firsts = [each for each in recent if not each.redelivery]
        dice = random.Random(f"{self.seed} {len(webhooks.deliveries)}")
        if firsts and dice.random() < 0.5 and webhooks.redeliver(dice.choice(firsts)).status == 202:
            self._count(DOUBLED)
