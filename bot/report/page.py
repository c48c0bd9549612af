"""Reports as self-contained HTML pages."""

import operator
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import jinja2
import msgspec
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

import templates
from bot.report.commits import commits_in
from bot.report.pictures import bisections, gallery
from bot.report.render import render, render_report
from bot.report.strip import CHART_HEIGHT, WIDTH
from bot.report.styles import PageMarkdown, printable
from bot.report.time_line import time_line
from compiler.build.failures import read_log
from compiler.build.revision import Build
from compiler.checks import CHECKS
from compiler.support.text import shorten
from workers.flows.bisect.model import BisectReport
from workers.flows.trace_report import BuiltSide
from workers.flows.triage import TriageReport

_OTHER_COLOURS = 3
_BUILT_IN = list(CHECKS)


def report_page(
    report: msgspec.Struct,
    remote: bool = False,
    log_of: Callable[[Build], str] = read_log,
    site: str | None = None,
    previous: object = None,
    **context: object,
) -> str:
    """Render a report as HTML: the verdict, pictures of its pipelines, and the evidence."""
    drawn = gallery(report)
    style = PageMarkdown({each.reproducer: each.id for each in drawn.pictures})
    text = render_report(report, style, remote=remote, site=site, is_page=True, previous=previous)
    answer, fold, evidence = text.partition("\n<details>")
    commits = commits_in(report) if site else ()
    return page(
        "report",
        **{"title": plain(answer.partition("\n")[0]), **context},
        answer=to_html(answer, site, commits),
        evidence=to_html(fold + evidence, site, commits),
        remote=remote,
        gallery=drawn,
        bisections=bisections(report),
        history=report if isinstance(report, BisectReport) and report.start else None,
        site=site,
        logs=[(name, log_of(build) or build.log) for name, build in _builds(report) if build.error],
    )


def page(template: str, **context: object) -> str:
    return _environment().get_template(f"{template}.html").render(context)


def fragment(template: str, **context: object) -> Markup:
    return to_html(render(template, PageMarkdown({}), **context))


def to_html(markdown: str, site: str | None = None, commits: Iterable[str] = ()) -> Markup:
    """Convert our templates' Markdown to HTML. Raw HTML passes, so give it no user's text.

    Code that spells one of `commits` becomes a link to it on `site`.
    """
    known = {spelling: sha for sha in commits for spelling in (sha, sha[:10])}

    def code(_renderer: object, tokens: Sequence[Token], at: int, *_: object) -> str:
        text = Markup("<code>{}</code>").format(tokens[at].content)
        sha = known.get(tokens[at].content)
        return str(Markup('<a href="{}/commit/{}">{}</a>').format(site, sha, text) if sha else text)

    converter = MarkdownIt().enable("table")
    converter.add_render_rule("code_inline", code)
    return Markup(converter.render(markdown))


def plain(markdown: str) -> str:
    return re.sub(r"</?strong[^>]*>", "", markdown).replace("**", "").replace("`", "")[:200]


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(templates.__file__).parent / "pages"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.tests["holds"] = operator.contains
    environment.filters["check_class"] = _check_class
    environment.filters["shorten"] = shorten
    environment.filters["date"] = lambda at: time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
    environment.globals |= {"asked": None, "lead": None, "home": None}
    environment.globals |= {"WIDTH": WIDTH, "CHART": CHART_HEIGHT, "time_line": time_line}
    return environment


def _check_class(check: str | None, checks: Sequence[str] = ()) -> str:
    """Return the CSS class that gives a check's findings their colour on a page."""
    if check is None or check in _BUILT_IN:
        return "" if check is None else f"check-{_BUILT_IN.index(check)}"
    own = [each for each in checks if each not in _BUILT_IN]
    return f"check-{len(_BUILT_IN) + (own.index(check) if check in own else 0) % _OTHER_COLOURS}"


def _builds(report: msgspec.Struct) -> Iterator[tuple[str, Build]]:
    if isinstance(report, TriageReport):
        report = report.trace
    if isinstance(report, BisectReport) and report.failed_build:
        yield "an end of the range", report.failed_build
    for side in msgspec.structs.astuple(report):
        if isinstance(side, BuiltSide):
            yield side.label, side.build
