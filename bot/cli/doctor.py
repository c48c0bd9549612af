"""`passblame doctor`: check what the service needs, and say what is wrong."""

import shutil
from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from github import GithubException

from bot.github.api import GitHub
from bot.github.app_manifest import EVENTS, PERMISSIONS
from bot.report.styles import one_line
from bot.service.checkup import findings
from bot.service.roles import QUEUES_OF_ROLE, working_sandbox
from bot.settings import Settings
from bot.store.health import check_server
from bot.store.records import Unavailable
from compiler.build.store import transfer_folder
from compiler.support.errors import PassblameError
from workers.fleet.broker import connect
from workers.fleet.jobs import Jobs
from workers.fleet.ledger import Ledger
from workers.fleet.store import open_store


def run(options: Namespace) -> int:
    settings, roles = Settings.read(), set(options.role or [*QUEUES_OF_ROLE, "serve"])
    probes: list[tuple[str, Callable[[Settings], str], set[str]]] = [
        ("Redis", lambda settings: check_server(settings.redis_url), roles),
        ("webhook secret", _secret, {"serve"}),
        ("git", _git, {"build", "publish"}),
        ("artifact store", _store, {"build", "run", "publish"}),
        ("sandbox", _sandbox, {"build", "run"}),
        ("GitHub", _github, {"publish"}),
    ]
    status = 0
    for name, probe, needed_by in probes:
        if needed_by & roles:
            try:
                print(f"ok      {name}: {one_line(probe(settings))}")
            except Exception as error:  # each library has its own, and all mean the same here
                print(f"FAILED  {name}: {one_line(error)}")
                status = 1
    with suppress(Unavailable, PassblameError):  # a probe has said so
        ledger = Ledger(connect(settings.redis_url, False), lambda _: None)
        store = open_store(settings.artifacts_url, settings.artifacts_capacity)
        jobs = Jobs(ledger, settings.retention, store)
        for level, name, text in findings(jobs):
            # With --role this is one process's health check, which another's death must not fail.
            shown = "warning" if options.role and level == "FAILED" else level
            print(f"{shown:8}{name}: {one_line(text)}")
            status |= shown == "FAILED"
    return status


def _secret(settings: Settings) -> str:
    if not settings.webhook_secret:
        raise PassblameError("set PASSBLAME_WEBHOOK_SECRET.")
    return "set"


def _git(_: Settings) -> str:
    if path := shutil.which("git"):
        return path
    raise PassblameError("it is not installed.")


def _store(settings: Settings) -> str:
    store = open_store(settings.artifacts_url, settings.artifacts_capacity)
    with transfer_folder() as folder:
        (folder / "probe").touch()
        store.put("probe", folder / "probe")
        if not store.get("probe", folder / "copy"):
            raise PassblameError("a file that was written cannot be read.")
    return settings.artifacts_url


def _sandbox(settings: Settings) -> str:
    return "bubblewrap works" if working_sandbox(settings) else "turned off by PASSBLAME_SANDBOX"


def _github(settings: Settings) -> str:
    github = GitHub(settings)
    try:
        return _app(github) if github.is_app else _token(github, settings)
    except GithubException as error:
        raise PassblameError(
            f"{settings.github_url} answers {error.status}. Check the credentials and their access."
        ) from None


def _app(github: GitHub) -> str:
    app = github.as_app().get_app()
    if lacking := _lacking(app.permissions, app.events):
        raise PassblameError(f"the App lacks {lacking}. Add that in its settings.")
    installations = list(github.as_app().get_installations())
    if not installations:
        raise PassblameError(f"the App is not installed on any repository: see {app.html_url}.")
    for each in installations:
        if lacking := _lacking(each.permissions, each.events):
            raise PassblameError(
                f"the App's installation on {each.account.login} lacks {lacking}. "
                f"An owner must accept its new permissions, at {each.html_url}."
            )
    return f"the App {app.slug}, with {len(installations)} installation(s)"


def _lacking(permissions: Mapping[str, str], events: Collection[str]) -> str:
    wanted = PERMISSIONS.items()
    lacking = [
        f"{it}: {level}" for it, level in wanted if permissions.get(it) not in (level, "write")
    ]
    return ", ".join([*lacking, *(f"the {event} event" for event in EVENTS if event not in events)])


def _token(github: GitHub, settings: Settings) -> str:
    login = github.login
    for name in settings.repository_names:
        # Only someone with write access may ask who else has it.
        permission = github.client(None).get_repo(name).get_collaborator_permission(login)
        if permission in ("read", "none"):
            raise PassblameError(f"{login} needs write access to {name}.")
    checked = ", ".join(settings.repository_names) or "none is listed in PASSBLAME_REPOSITORIES"
    return f"the token of {login}; write access checked: {checked}"
