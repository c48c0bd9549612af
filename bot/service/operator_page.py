"""The service's front page: its health, and the way to each repository's page."""

from bot.report.page import page
from bot.service.access import admit, is_operator
from bot.service.checkup import findings, worker_findings
from bot.settings import Settings
from bot.store.records import Records
from bot.store.repos import current_name
from workers.fleet.jobs import Jobs


def operator_page(settings: Settings, jobs: Jobs, key: str) -> str:
    """Render it. Without the operator's token, it says nothing of any private repository."""
    records, is_whole = Records(jobs), is_operator(settings, key)
    repositories = []
    for repo in filter(None, map(records.repo, records.repos())):
        if access := admit(settings, records.grants, repo, key if is_whole else ""):
            has_stopped = records.outages(repo.name).current() is not None
            repositories.append((current_name(repo), access.repo_link(), has_stopped))
    return page(
        "operator",
        title="The service",
        findings=list(findings(jobs) if is_whole else worker_findings(jobs)),
        repositories=sorted(repositories),
        is_whole=is_whole,
        has_token=bool(settings.operator_token),
    )
