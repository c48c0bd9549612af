"""`/metrics`. The fleet's counters are in Redis, so one scrape covers every worker."""

from collections.abc import Iterator
from typing import cast

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from workers.fleet.jobs import Jobs
from workers.fleet.ledger import QUEUES

_COUNTERS = {
    "jobs": ("state", "Jobs that have reached a state"),
    "steps": ("queue", "Steps performed"),
    "errors": ("kind", "Attempts at work that failed"),
}


class Metrics(Collector):
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._registry = registry = CollectorRegistry()
        self.webhooks = Counter("passblame_webhooks", "Deliveries", ["status"], registry=registry)
        self.webhook_seconds = Histogram(
            "passblame_webhook_seconds", "Time to answer a delivery", registry=registry
        )
        registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        counts = cast(dict[bytes, bytes], self._jobs.redis.hgetall("pb:counters"))
        for name, (label, meaning) in _COUNTERS.items():
            family = CounterMetricFamily(f"passblame_{name}", meaning, labels=[label])
            for key, count in counts.items():
                group, _, value = key.decode().partition(":")
                if group == name:
                    family.add_metric([value], int(count))
            yield family
        depth = GaugeMetricFamily("passblame_queue_items", "Waiting or running", labels=["queue"])
        for queue in QUEUES:
            depth.add_metric([queue], self._jobs.ledger.size(queue))
        yield depth
        yield GaugeMetricFamily(
            "passblame_active_jobs", "Unfinished jobs", len(self._jobs.active())
        )
