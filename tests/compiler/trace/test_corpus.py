"""Every corpus case, on Debian's real compilers, in every way of dumping."""

import pytest

from tests.recorded import answer, case_of, recorded, report_of, runs, with_keys_of


def cases(kind):
    for name, tool, dumps in runs():
        if case_of(name)[0].parent.name == kind:
            yield pytest.param(name, tool, dumps, id=f"{name}-{tool}-{dumps}")


def traced_as_recorded(name, tool, dumps):
    report = report_of(name, tool, dumps)
    # Which of its errors comes first depends on addresses.
    if not case_of(name)[1].get("flaky"):
        expected = recorded(name, tool, dumps)
        assert with_keys_of(expected, answer(name, report)) == expected
    return report.traces[0]


@pytest.mark.parametrize(("name", "tool", "dumps"), list(cases("failures")))
def test_failure(name, tool, dumps):
    result, case = traced_as_recorded(name, tool, dumps), case_of(name)[1]
    if dumps == "log":  # it can show less; test_logs.py says what
        return
    [expected] = (run for run in case["runs"] if run["tool"] == tool)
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


@pytest.mark.parametrize(("name", "tool", "dumps"), list(cases("invariants")))
def test_invariant(name, tool, dumps):
    result, case = traced_as_recorded(name, tool, dumps), case_of(name)[1]
    if dumps in ("log", "headers"):
        return
    check = case["check"]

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
