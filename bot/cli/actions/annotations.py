"""A comparison's results, each as a note on its reproducer's file."""

import re

from bot.cli.actions.runner import Annotation, Level
from bot.report.render import render
from bot.report.styles import Terminal
from compiler.commands.reproducer import file_name
from compiler.model.comparison import Result
from workers.flows.compare import CompareReport

_MOST = 10  # GitHub shows no more of one level for a step
_PLAIN = Terminal()


def annotations(report: CompareReport) -> list[Annotation]:
    ranked = report.ranked
    if report.base.build.error or report.head.build.error:
        return [Annotation("error", _headline(ranked[0]))]  # no reproducer is at fault
    found = [_on_its_file(each) for each in [r for r in ranked if r.has_changed][:_MOST]]
    for proof in report.red_tests[:_MOST]:
        text = render("actions/red_test", _PLAIN, proof=proof).strip()
        found.append(Annotation("error", text, proof.name, 1))
    # A reproducer that is inconclusive has its own.
    shown = {each.reproducer for each in ranked if each.has_changed}
    if missed := [it for it in report.unchecked if it.is_asked_for and it.what not in shown]:
        found.append(Annotation("error", render("actions/unchecked", _PLAIN, items=missed).strip()))
    return found


def _on_its_file(result: Result) -> Annotation:
    file = file_name(result.reproducer)
    part = re.search(r":(\d+)", result.reproducer.removeprefix(file))
    return Annotation(_level(result), _headline(result), file, int(part[1]) if part else 1)


def _level(result: Result) -> Level:
    """Choose a GitHub annotation's level: an error only for a result that fails the job."""
    if result.is_worse or result.verdict == "inconclusive":
        return "error"
    return "warning" if result.verdict in ("masked", "shifted") else "notice"


def _headline(result: Result) -> str:
    return render("actions/annotation", _PLAIN, result=result).strip()
