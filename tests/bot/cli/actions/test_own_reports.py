"""The comment action takes every report that the comparing action writes, as Markdown."""

from pathlib import Path

import jinja2
import pytest
from jinja2 import meta, nodes

from bot.cli.actions.untrusted import read_report
from bot.report.styles import Markdown
from compiler.regressions import MEASURED
from tests.helpers import ROOT, passblame
from tests.support.compilers import HOISTS, OTHER_OUTPUT, PIPELINE, RIGHT, with_pipeline

HOSTILE = "@you #1 |`a` <b> [c](d) www.example.invalid"


def is_taken(text):
    Path("report.md").write_text(text)
    return read_report(Path("report.md")) == text.strip()


def templates_of(name):
    """The template and all that it imports, parsed, by name."""
    found, waiting = {}, {name}
    while waiting:
        source = (ROOT / "templates" / (name := waiting.pop())).read_text()
        found[name] = jinja2.Environment(extensions=["jinja2.ext.do"]).parse(source)
        for other in meta.find_referenced_templates(found[name]):
            # A name that is computed is that of some kind of regression's wording.
            waiting |= {other} if other else {f"regressions/{kind}.j2" for kind in MEASURED}
        waiting -= found.keys()
    return found


def test_a_changed_output_is_posted_with_its_diff(project):
    test = {f"tests/{HOSTILE}.mlir": f"// RUN: opt %s {PIPELINE}\n{HOISTS}"}
    base = project.commit(files=test | with_pipeline(RIGHT))
    ends = ["--base", base, "--head", project.commit(files=with_pipeline(OTHER_OUTPUT))]
    report = passblame("compare", "--repo", project.folder, *ends, "--markdown").out
    assert "```diff" in report and is_taken(report)


@pytest.mark.parametrize("name", ["compare.j2", "actions/failed.j2"])
def test_every_fence_fold_and_sentence_of_the_templates_is_taken(name):
    style, pieces = Markdown(), []
    for template in templates_of(name).values():
        for it in template.find_all(nodes.Filter):
            if it.name == "block":
                pieces.append(style.block(HOSTILE, *(each.as_const() for each in it.args)))
        for it in template.find_all(nodes.Call):
            if isinstance(it.node, nodes.Name) and it.node.name == "fold":
                pieces.append(style.fold(it.args[0].as_const(), HOSTILE, caller=lambda: "text"))
        for it in template.find_all(nodes.TemplateData):
            pieces += [line.strip() for line in it.data.split("\n") if " " in line.strip()]
    assert pieces and [each for each in pieces if not is_taken(each)] == []


def test_a_folds_title_may_hold_any_plain_words():
    def fold(title):
        return Markdown().fold(title, caller=lambda: "text")

    assert is_taken(fold("The head's 3 slowest passes (CPU-time)"))
    assert not any(is_taken(fold(title)) for title in ("@you", "&#64;you", "GH-1", "<img src=x>"))
