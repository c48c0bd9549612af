"""The main action's step: compare a change, or build a branch for later pull requests."""

import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from bot.cli.actions import runner
from bot.cli.actions.annotations import annotations
from bot.cli.actions.cache import keep_only
from bot.cli.actions.checkout import (
    BRANCH_EVENTS,
    CHANGE_EVENTS,
    ends_of_change,
    given_arguments,
    open_checkout,
)
from bot.cli.actions.runner import Annotation
from bot.cli.building import project_at, run_flow
from bot.report.render import render, render_report
from bot.report.styles import Markdown, Terminal
from compiler.host.git import Repository
from compiler.support.errors import PassblameError
from workers.flows.compare import CompareReport
from workers.flows.sides import build_all


def run(folder: Path) -> int:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        with runner.commands_stopped():
            status, found = _act_on(runner.variable("GITHUB_EVENT_NAME"), folder)
    except PassblameError as error:
        text = render("actions/failed", Markdown(), reason=str(error))
        (folder / runner.REPORT_FILE).write_text(text, "utf-8")
        runner.add_to_summary(text)
        raise
    for annotation in found:
        runner.annotate(annotation)
    return status


def _act_on(event: str, folder: Path) -> tuple[int, list[Annotation]]:
    if event not in (*CHANGE_EVENTS, *BRANCH_EVENTS):
        raise PassblameError(
            f"this action does not run on `{event}`. Use `pull_request` and `merge_group` to "
            "compare, and `push` to fill the cache."
        )
    arguments, options = given_arguments()
    repository = open_checkout(options.repo)
    if event in BRANCH_EVENTS:
        return _build(repository, options)
    report = _compare(repository, arguments, folder / "report.html")
    keep_only([report.base.build, report.head.build])
    print(render_report(report, Terminal(), remote=True))
    runner.add_to_summary(render_report(report, Markdown(), remote=True, site=runner.site()))
    # With no `site` there are no links, which the comment would not take from an artifact.
    text = render_report(report, Markdown(), remote=True)
    (folder / runner.REPORT_FILE).write_text(text, "utf-8")
    return report.exit_status, annotations(report)


def _build(repository: Repository, options: Namespace) -> tuple[int, list[Annotation]]:
    sha = repository.resolve("HEAD")
    side = project_at(options, repository, sha).side(sha, "HEAD")
    # A blame needs a build from an empty folder, so any other would be made again.
    [built] = run_flow(lambda observed: build_all([side], observed, from_empty=True), options)
    keep_only([built.build])
    text = render("actions/built", Terminal(), side=built)
    print(text)
    runner.add_to_summary(render("actions/built", Markdown(), side=built))
    return (2, [Annotation("error", text.partition("\n")[0])]) if built.build.error else (0, [])


def _compare(repository: Repository, arguments: list[str], page: Path) -> CompareReport:
    base, head = ends_of_change(repository)
    command = [str(Path(sys.executable).with_name("passblame")), "compare", "--json"]
    command += ["--base", base, "--head", head, "--html", str(page), *arguments]
    answer = page.with_suffix(".json")
    said = ""
    with (
        answer.open("wb") as stream,
        subprocess.Popen(command, stdout=stream, stderr=subprocess.PIPE, errors="replace") as child,
    ):
        for line in child.stderr or ():
            print(line, end="", flush=True)
            if said or line.startswith("passblame: "):
                said += line
    try:
        return msgspec.json.decode(answer.read_bytes(), type=CompareReport)
    except msgspec.DecodeError:
        answer.unlink()
        ending = f"`passblame compare` ended with status {child.returncode}. See the job's log."
        raise PassblameError(said.removeprefix("passblame: ").strip() or ending) from None
