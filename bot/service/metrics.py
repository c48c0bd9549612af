"""`/metrics`. The fleet's counters are in Redis, so one scrape covers every worker."""

from collections.abc import Iterator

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
        for name, (label, meaning) in _COUNTERS.items():
            family = CounterMetricFamily(f"passblame_{name}", meaning, labels=[label])
            for value, count in self._jobs.ledger.counts(name).items():
                family.add_metric([value], count)
            yield family
        depth = GaugeMetricFamily("passblame_queue_items", "Waiting or running", labels=["queue"])
        for queue in QUEUES:
            depth.add_metric([queue], self._jobs.ledger.size(queue))
        yield depth
        yield GaugeMetricFamily(
            "passblame_active_jobs", "Unfinished jobs", len(self._jobs.active())
        )
