"""A repository's page: its jobs, the health of its sweeps, and what they have found."""

from bot.report.page import page
from bot.service.job_page import Site
from bot.service.problem_pages import fixed_problems, open_problems
from bot.store.repos import current_name
from bot.store.requests import request_of
from bot.store.schedule import MOST_COUNTED, slots_after, slots_between
from workers.fleet.status import roles

_ROWS = 200
_LATEST_FIXED = 10
_SECONDS_TO_START_A_SWEEP = 120


def repository_page(site: Site, number: int) -> str:
    name, jobs, state = site.repo.name, site.jobs, site.state()
    running = [job for job in jobs.active_jobs() if request_of(job).repo.name == name]
    finished = filter(None, map(jobs.get, site.records.finished(name)))
    fixed, fixed_in_all = fixed_problems(site, state, slice(_LATEST_FIXED))
    # Those with a problem come first, then those that have had one.
    rows = sorted(
        state.records.items(),
        key=lambda row: (row[1].history.endswith("."), not row[1].history.strip("."), row[0]),
    )
    return page(
        "repository",
        title=current_name(site.repo),
        site=site.repo.site,
        link=site.access.repo_link,
        idle_roles=[role.name for role in roles(jobs.ledger) if not role.workers],
        **_sweeps(site),
        running=list(map(site.summary, sorted(running, key=lambda job: -job.created))),
        finished=list(map(site.summary, finished)),
        state=state,
        problems=open_problems(site, state),
        fixed=fixed,
        fixed_in_all=fixed_in_all,
        rows=rows[(number - 1) * _ROWS : number * _ROWS],
        total=len(rows),
        more=rows[number * _ROWS :] and site.access.repo_link(page=number + 1),
    )


def _sweeps(site: Site) -> dict[str, object]:
    """Gather what the page says of the sweeps themselves: the last, the next, and any trouble."""
    sweeps, outages = site.records.sweeps(site.repo.name), site.records.outages(site.repo.name)
    schedule, now, outage = sweeps.schedule(), site.records.now(), outages.current()
    latest = site.jobs.get(sweeps.latest_job() or "none")
    missed = slots_between(schedule, sweeps.last_slot(), now - _SECONDS_TO_START_A_SWEEP)
    return {
        "latest": latest and site.summary(latest),
        "next_sweep": schedule and next(slots_after(schedule, now), None),
        "missed": missed,
        "may_have_missed_more": len(missed) == MOST_COUNTED,
        "outage": outage,
        "outage_link": outage and site.jobs.get(outage.job) and site.access.job_link(outage.job),
        "outage_issue": outages.issue(),
        "is_unheard": bool(outages.unposted()),
    }
