"""Reports as self-contained HTML pages."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import jinja2
import msgspec
from markdown_it import MarkdownIt
from markupsafe import Markup

import templates
from bot.report.render import render, render_report
from bot.report.strip import CHART_HEIGHT, WIDTH, lay_out
from bot.report.styles import Markdown, printable
from bot.report.time_line import time_line
from compiler.build.failures import read_log
from compiler.build.revision import Build
from compiler.model.trace import Trace
from workers.flows.bisect.model import BisectReport
from workers.flows.compare import CompareReport
from workers.flows.result import Result
from workers.flows.sweep.model import SweepReport, SweepResult
from workers.flows.trace_report import BuiltSide, TraceReport
from workers.flows.triage import TriageReport

_MOST_STRIPS = 30

Lanes = list[tuple[str, Trace]]


def report_page(
    report: msgspec.Struct,
    remote: bool = False,
    log_of: Callable[[Build], str] = read_log,
    **context: object,
) -> str:
    """The report's own words, with its pipelines and probes drawn between answer and evidence."""
    answer, fold, evidence = render_report(report, Markdown(), remote=remote).partition(
        "\n<details>"
    )
    strips = [
        (name, lay_out(lanes)) for name, lanes in list(_pipelines(report))[:_MOST_STRIPS] if lanes
    ]
    return page(
        "report",
        title=plain(answer.partition("\n")[0]),
        answer=to_html(answer),
        evidence=to_html(fold + evidence),
        strips=strips,
        bisections=list(_bisections(report)),
        logs=[(name, log_of(build) or build.log) for name, build in _builds(report) if build.error],
        **context,
    )


def page(template: str, **context: object) -> str:
    return _environment().get_template(f"{template}.html").render(context)


def fragment(template: str, **context: object) -> Markup:
    return to_html(render(template, Markdown(), **context))


def to_html(markdown: str) -> Markup:
    """Only for our own templates' Markdown, in which all foreign text is code."""
    return Markup(MarkdownIt().enable("table").render(markdown))


def plain(markdown: str) -> str:
    return markdown.replace("**", "").replace("`", "")[:200]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent / "pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals |= {
        "WIDTH": WIDTH,
        "CHART": CHART_HEIGHT,
        "home": None,
        "time_line": time_line,
    }
    return environment


def _pipelines(report: msgspec.Struct) -> Iterator[tuple[str, Lanes]]:
    def pair(
        result: Result | SweepResult, old: str = "base", new: str = "head"
    ) -> tuple[str, Lanes]:
        sides = ((old, result.base), (new, result.head))
        return result.reproducer, [(label, trace) for label, trace in sides if trace]

    if isinstance(report, TraceReport):
        yield from ((trace.reproducer, [("", trace)]) for trace in report.ranked)
    elif isinstance(report, CompareReport):
        yield from map(pair, report.ranked)
    elif isinstance(report, BisectReport) and report.change:
        yield pair(report.change, "before", "after")
    elif isinstance(report, SweepReport):
        yield from (pair(result) for result in report.results if result.has_changed)


def _bisections(report: msgspec.Struct) -> Iterator[BisectReport]:
    if isinstance(report, BisectReport) and report.problem:
        yield report
    elif isinstance(report, SweepReport):
        found = {id(event.bisect): event.bisect for event in report.events if event.bisect}
        yield from found.values()


def _builds(report: msgspec.Struct) -> Iterator[tuple[str, Build]]:
    if isinstance(report, TriageReport):
        report = report.trace
    if isinstance(report, BisectReport) and report.failed_build:
        yield "an end of the range", report.failed_build
    for side in msgspec.structs.astuple(report):
        if isinstance(side, BuiltSide):
            yield side.label, side.build
