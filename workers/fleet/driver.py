"""Drive flows on the fleet, with two handlers: one advances a job, one performs a step."""

from typing import cast

import msgspec
import structlog

from compiler.build.revision import Build, Revision
from compiler.support.progress import silent
from workers.fleet import redis_keys as keys
from workers.fleet.base_runs import StoreRunCache
from workers.fleet.failed_builds import note_failure, share_log
from workers.fleet.jobs import NOTIFY, JobProgress, Jobs
from workers.fleet.ledger import Item, Queue
from workers.fleet.machine import FleetMachine
from workers.fleet.worker import Handler, Later
from workers.flows.bisect.model import SearchSoFar
from workers.flows.catalog import decide
from workers.flows.observations import Observations, Pending
from workers.steps import (
    BatchStep,
    BuildStep,
    FirstPassStep,
    GitStep,
    Postponed,
    ReduceStep,
    Step,
    in_turns,
    repository_of,
    runs_in,
)

# Asking a flow costs as much as its steps are many, so a large wave drains first.
_FEW_STEPS = 16
_PROGRESS_SECONDS = 10
_SECONDS_FOR_THE_NEXT_JOB = 60


class FlowDriver:
    def __init__(self, jobs: Jobs, machine: FleetMachine) -> None:
        self._jobs = jobs
        self._machine = machine
        self._redis = jobs.redis
        self._ledger = jobs.ledger

    def handlers(self) -> dict[str, Handler]:
        return {
            "advance": Handler(self.advance, lambda item, why: self._jobs.fail(item.subject, why)),
            "step": Handler(
                self.perform,
                self._fail_waiters,
                is_wanted=lambda item: bool(self._waiters(item.subject)),
                patience=_patience,
            ),
            "rebuild": Handler(self._machine.rebuild, self._machine.refuse),
        }

    def advance(self, item: Item) -> None:
        job_id = item.subject
        structlog.contextvars.bind_contextvars(job=job_id)
        spec = self._jobs.spec(job_id)
        if spec is None:
            return
        observed = self._jobs.observations(job_id)
        try:
            report = decide(spec, Observations(observed), StoreRunCache(self._jobs.large.store))
            self._jobs.finish(job_id, report)
            return
        except Pending as pending:
            turns, search = in_turns(pending.steps), pending.search
        steps = turns[0]  # the job advances again when these are done
        self._jobs.await_steps(job_id, steps)
        for key, step in steps.items():
            is_new_waiter = self._jobs.add_waiter(job_id, key)
            if is_new_waiter or not self._ledger.has("step", key):
                # Builds start here too: one that the store has must not queue behind real ones.
                queue: Queue = "source" if isinstance(step, GitStep) else "run"
                payload = msgspec.json.encode(step)
                self._ledger.submit(queue, "step", key, payload, repository=repository_of(step))
        left = [step for turn in turns for step in turn.values()]
        self._tell_progress(job_id, left, len(observed), search)

    def perform(self, item: Item) -> None:
        key = item.subject
        waiters = self._waiters(key)
        structlog.contextvars.bind_contextvars(job=",".join(waiters))
        if not waiters:
            return
        step = msgspec.json.decode(item.payload, type=Step)
        if isinstance(step, BuildStep) and item.queue != "build" and not self._machine.has(step):
            raise Later(queue="build")
        observation = self._machine.perform(step, silent)
        if not isinstance(observation, Postponed):
            self._ledger.count("steps", item.queue)
        source = step.source if isinstance(step, BuildStep) else None
        if isinstance(source, Revision) and isinstance(observation, Build) and observation.error:
            note_failure(self._ledger, source, observation.error)
            share_log(self._jobs, observation)
        for job_id in self._waiters(key):
            left = self._jobs.observe(job_id, key, observation)
            if (
                left <= (0 if isinstance(step, BatchStep | FirstPassStep) else _FEW_STEPS)
                or left % 100 == 0
            ):
                self._ledger.submit("flow", "advance", job_id)
            self._redis.srem(keys.WAITERS + key, job_id)

    def _waiters(self, key: str) -> list[str]:
        """List the jobs that still wait for the step with this key, and forget the others."""
        waiters = []
        for job_id in map(bytes.decode, cast(set[bytes], self._redis.smembers(keys.WAITERS + key))):
            is_active = self._jobs.is_active(job_id)
            if is_active and not self._jobs.has_observed(job_id, key):
                waiters.append(job_id)
                continue
            if is_active:  # whoever stored the result may have died before saying so
                self._ledger.submit("flow", "advance", job_id)
            self._redis.srem(keys.WAITERS + key, job_id)
        return waiters

    def _fail_waiters(self, item: Item, reason: str) -> None:
        what = "a build" if item.queue == "build" else "a run"
        for job_id in self._waiters(item.subject):
            self._jobs.fail(job_id, f"{what} keeps failing: {reason}")
        self._redis.delete(keys.WAITERS + item.subject)

    def _tell_progress(
        self, job_id: str, steps: list[Step], done: int, search: SearchSoFar | None
    ) -> None:
        sources = (step.source for step in steps if isinstance(step, BuildStep))
        progress = JobProgress(
            building=[source.sha for source in sources if isinstance(source, Revision)],
            runs_left=sum(map(runs_in, steps)),
            steps_done=done,
            is_reducing=any(isinstance(step, ReduceStep) for step in steps),
            search=search,
        )
        self._jobs.set_field(job_id, "progress", msgspec.json.encode(progress))
        # GitHub caps edits. The delay lets a short job go straight to its report.
        self._ledger.submit("publish", NOTIFY, job_id, delay=_PROGRESS_SECONDS)


def _patience(item: Item) -> float:
    """A push cancels a job, but the next job needs the same base, which may be half built."""
    step = msgspec.json.decode(item.payload, type=Step)
    source = step.source if isinstance(step, BuildStep) else None
    return _SECONDS_FOR_THE_NEXT_JOB if isinstance(source, Revision) and source.trusted else 0
