"""What `passblame doctor` and the operator's page say about the service as a whole."""

from collections.abc import Iterator
from typing import Literal

from bot.store.records import Records
from workers.fleet.failed_builds import failures_of_the_day
from workers.fleet.jobs import Jobs
from workers.fleet.status import roles

Severity = Literal["ok", "warning", "FAILED"]


def worker_findings(jobs: Jobs) -> Iterator[tuple[Severity, str, str]]:
    for role in roles(jobs.ledger):
        text = f"{role.workers} alive, {role.running} running, {role.waiting} waiting"
        if role.waiting:
            text += f", the oldest for {role.oldest_wait} s"
        if role.workers:
            yield "ok", f"{role.name} workers", text
        else:
            text += f". Start `passblame worker --role {role.name}`."
            yield "FAILED" if role.waiting else "warning", f"{role.name} workers", text


def findings(jobs: Jobs) -> Iterator[tuple[Severity, str, str]]:
    yield from worker_findings(jobs)
    if failures := failures_of_the_day(jobs.ledger):
        last = failures[0]
        latest = f"{last.sha[:10]} of {last.repository}: {last.error}"
        yield "warning", "builds", f"{len(failures)} failed in the last day. The latest is {latest}"
    stopped, unheard = Records(jobs).troubled_sweeps()
    for name in stopped:
        yield "warning", "sweeps", f"the default branch of {name} cannot be swept."
    for name in unheard:
        yield "warning", "sweeps", f"{name} has Issues turned off, so findings are not posted."
