"""`/metrics`. The fleet's counters are in Redis, so one scrape covers every worker."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from bot.store.records import Records
from workers.fleet.jobs import Jobs
from workers.fleet.ledger import QUEUES
from workers.fleet.status import roles

_COUNTERS = {
    "jobs": ("state", "Jobs that have reached a state"),
    "steps": ("queue", "Steps performed"),
    "errors": ("kind", "Attempts at work that failed"),
    "failed_builds": ("of", "Builds that failed, of a branch or of a pull request"),
    "writes_put_off": ("priority", "Comments that gave way to reports"),
}
_OF_ROLES = {
    "workers": ("workers", "Workers that are alive"),
    "running_items": ("running", "Work that a worker is doing"),
    "waiting_items": ("waiting", "Work that waits for a worker"),
    "oldest_wait_seconds": ("oldest_wait", "The longest that any of it has waited"),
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
        found = roles(self._jobs.ledger)
        for name, (field, meaning) in _OF_ROLES.items():
            gauge = GaugeMetricFamily(f"passblame_{name}", meaning, labels=["role"])
            for role in found:
                gauge.add_metric([role.name], getattr(role, field))
            yield gauge
        stopped, unheard = Records(self._jobs).troubled_sweeps()
        yield GaugeMetricFamily("passblame_stopped_sweeps", "Branches not swept", len(stopped))
        yield GaugeMetricFamily("passblame_unheard_sweeps", "Those with Issues off", len(unheard))
        active = len(self._jobs.active())
        yield GaugeMetricFamily("passblame_active_jobs", "Unfinished jobs", active)
