"""Which keys in Redis may stay for good."""

from collections import defaultdict

from workers.fleet import redis_keys as keys
from workers.fleet.broker import MOST_WAITING

# There is one of each for the service, a queue, a repository or a problem that a sweep found.
LASTING = (
    *(keys.COUNTERS, keys.FAILED_BUILDS, keys.DELIVERIES_CHECKED, keys.WORKERS),
    *(keys.HANDLES, keys.REPO, keys.REPOS, keys.SCHEDULES, keys.SLOTS, keys.LATEST_SWEEPS),
    *(keys.SWEEP, keys.SWEPT_BY, keys.WATCHED, keys.PROBLEM, keys.ABOUT),
    *(keys.OUTAGE, keys.OUTAGE_ISSUE, keys.UNPOSTED),
    "_kombu.binding",
)
# Senders look before they send, so several at once can pass the cap by a few each.
MOST_WAKE_UPS = 4 * MOST_WAITING


def families(client):
    found = defaultdict(list)
    for key in client.scan_iter(count=1000):
        found[":".join(key.decode().split(":")[:2])].append(key.decode())
    return found


def unbounded_keys(client):
    """Of a fleet that has no job left. The scheduler's own work comes and goes."""

    def is_bounded(key):
        if key.startswith(keys.WAKE_UPS):
            return client.llen(key) <= MOST_WAKE_UPS
        if key.startswith(keys.QUEUE):
            return all(
                map(is_bounded, (keys.WORK + it.decode() for it in client.zrange(key, 0, -1)))
            )
        periodic = tuple(keys.WORK + kind for kind in ("discover", "catch-up", "read-schedule"))
        return key.startswith(LASTING + periodic) or client.ttl(key) != -1

    return [key for family in families(client).values() for key in family if not is_bounded(key)]
