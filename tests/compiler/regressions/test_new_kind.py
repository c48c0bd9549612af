"""A new kind of regression is one file, one line in a list, and its wording."""

import shutil
import sys
from pathlib import Path

import pytest

from compiler.support.markdown import fences_in
from tests.helpers import ROOT, passblame, script
from tests.support.compilers import PIPELINE, compiler_text, with_pipeline

_GUIDE = (ROOT / "CONTRIBUTING.md").read_text().partition("## Add a kind of regression")[2]
KIND, WORDING = (each.content for each in fences_in(_GUIDE)[:2])
INPUT = (
    f"// RUN: opt %s {PIPELINE}"
    + """
func.func @untouched(%a: f32) -> f32 {
  %0 = math.exp %a : f32
  return %0 : f32
}
func.func @twice(%a: i32) -> i32 {
  %0 = arith.muli %a, %a : i32
  %1 = arith.muli %a, %a : i32
  %2 = arith.addi %0, %1 : i32
  return %2 : i32
}
"""
)
FEW, MORE = "cse", "sccp"


@pytest.fixture
def extended(tmp_path):
    """passblame, in a copy that has the new kind."""
    copy = tmp_path / "copy"
    for name in ("bot", "compiler", "templates", "workers"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "passblame.py", copy)
    (copy / "compiler/regressions/more_ops.py").write_text(KIND)
    (copy / "templates/regressions/more-ops.j2").write_text(WORDING)
    listing = copy / "compiler/regressions/__init__.py"
    text = listing.read_text().replace("ChangedOutput(),", "ChangedOutput(), MoreOps(),")
    listing.write_text(f"from compiler.regressions.more_ops import MoreOps\n{text}")
    start = f"import sys; sys.path[0] = '{copy}'; import passblame; sys.exit(passblame.main())"
    program = script("extended", f'exec {sys.executable} -c "{start}" "$@"')
    return lambda *args: passblame(*args, program=program)


def test_compare_bisect_and_sweep_follow_it(extended, project):
    repo = ["--repo", project.folder]
    old = project.commit(files=with_pipeline(FEW) | {"tests/a.mlir": INPUT})
    assert extended("sweep", *repo).status == 0
    _, culprit, new = project.commit(), project.commit(files=with_pipeline(MORE)), project.commit()

    compared = extended("compare", *repo, "--base", old, "--head", new)
    assert (compared.status, compared.first_line) == (
        1,
        "Regressed: the output has 8 ops in place of 7.",
    )
    bisected = extended("bisect", "tests/a.mlir", *repo, "--old", old, "--follow", "more-ops")
    assert bisected.first_line.startswith(
        f"Cause: {culprit[:10]} introduces the growth in ops from"
    )
    raised = extended("sweep", *repo).first_line
    assert raised.startswith("New: the growth in ops") and culprit[:10] in raised

    project.commit()
    assert extended("sweep", *repo).first_line.startswith("No change")
    fix, _ = project.commit(files=with_pipeline(FEW)), project.commit()
    gone = extended("sweep", *repo).first_line
    assert gone.startswith("Gone: the growth in ops") and fix[:10] in gone

    # A release without the kind leaves its problem open.
    project.commit(files=with_pipeline(MORE))
    assert extended("sweep", *repo).first_line.startswith("Back: the growth in ops")
    project.commit()
    assert passblame("sweep", *repo).first_line.startswith("No change")


def test_reduce_follows_it(extended):
    Path("a.mlir").write_text(INPUT)
    good, bad = script("good", compiler_text(FEW)), script("bad", compiler_text(MORE))
    tools = ["--tool", bad, "--good-tool", good]
    run = extended("reduce", "a.mlir", *tools, "--follow", "more-ops", "-o", "out.mlir")
    assert run.status == 0 and "the growth in ops" in run.first_line
    assert "@untouched" not in Path("out.mlir").read_text()
