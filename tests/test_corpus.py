"""Every corpus case, on Debian's real compilers, by both ways of observing."""

import json

import pytest

from compiler.backends.program import Compiler
from compiler.config import Config
from compiler.host.home import keep_evidence
from compiler.reproducer import read_reproducers
from compiler.trace.options import TraceOptions
from compiler.trace.tracer import trace
from tests.helpers import CORPUS

DEBIAN = ("mlir-opt-16", "mlir-opt-19", "mlir-opt-22")


def cases(kind):
    for folder in sorted((CORPUS / kind).iterdir()):
        yield folder, json.loads((folder / "case.json").read_text())


def ways(tool):
    return {"mlir-opt-16": ["stream"], "mlir-opt-19": ["files"]}.get(tool, ["stream", "files"])


def run(folder, case, tool, **options):
    [reproducer] = read_reproducers(
        str(folder / "input.mlir"), [f"--pass-pipeline={case['pipeline']}"], Config()
    )
    return trace(Compiler.from_command(tool), reproducer, TraceOptions(**options), keep_evidence)


@pytest.mark.parametrize(
    ("folder", "case", "expected", "dumps"),
    [
        pytest.param(folder, case, expected, way, id=f"{folder.name}-{expected['tool']}-{way}")
        for folder, case in cases("failures")
        for expected in case["runs"]
        if expected["tool"] in DEBIAN
        for way in ways(expected["tool"])
    ],
)
def test_failure(folder, case, expected, dumps):
    timeout = 1.5 if expected["outcome"] == "timeout" else 60
    result = run(folder, case, expected["tool"], dumps=dumps, timeout=timeout)
    outcome = result.outcome

    assert outcome.kind == expected["outcome"]
    blamed = (outcome.pass_.name, outcome.pass_.position) if outcome.pass_ else (None, None)
    assert blamed == (expected["pass"], expected["position"])
    assert outcome.signal == expected.get("signal")
    assert result.numbering == "pipeline"
    if expected["message"] and not case.get("flaky"):
        said = [outcome.message, *(note.detail for note in result.notes)]
        assert any(text.startswith(expected["message"]) for text in said)
    if outcome.pass_:
        assert outcome.replay.confirmed


@pytest.mark.parametrize(
    ("folder", "case", "dumps"),
    [
        pytest.param(folder, case, way, id=f"{folder.name}-{way}")
        for folder, case in cases("invariants")
        for way in ways(case["tool"])
    ],
)
def test_invariant(folder, case, dumps):
    check = case["check"]
    result = run(folder, case, case["tool"], dumps=dumps, checks=(check,))

    assert result.outcome.kind == "ok"
    assert [result.count_at(check, at) for at in range(len(result.passes) + 1)] == case["counts"]
    if case["origin"] == "none":
        assert result.findings == []
        return
    first = result.findings[0]
    blamed = (first.pass_.name, first.pass_.position) if first.pass_ else (None, None)
    assert (first.origin, *blamed) == (case["origin"], case["pass"], case["position"])
    assert result.findings[-1].at_end == case["at_end"]
    for finding in result.findings:
        assert finding.after
        assert finding.origin == "input" or finding.replay.confirmed
