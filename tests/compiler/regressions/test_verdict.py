import pytest

from compiler.model.signature import normalize
from compiler.model.trace import CountChange, Finding, OpView, Outcome, Pass, Trace
from compiler.regressions import judge


def run(fails=None, finds=(), passes="abcde", kind="crash", message="boom", **extra):
    """`finds` holds (origin, count, later changes); passes are named by one letter."""

    def at(name):
        return Pass(name, passes.index(name) + 1) if name in passes else None

    outcome = Outcome(kind="ok")
    if fails:
        outcome = Outcome(kind=kind, pass_=at(fails), message=message, function="f")
    findings = [
        Finding(
            check="zero-dim",
            origin="pass" if at(origin) else "input",
            pass_=at(origin),
            first_seen=passes.find(origin) + 1,
            count=count,
            changes=[CountChange(at(name), later) for name, later in changes.items()],
        )
        for origin, count, changes in finds
    ]
    reached = passes.find(fails) if fails else len(passes)
    return Trace(outcome=outcome, findings=findings, passes=list(passes), reached=reached, **extra)


B = [("b", 1, {})]
REJECTED = run("input", kind="rejected")


@pytest.mark.parametrize(
    ("verdict", "base", "head"),
    [
        ("clean", run(), run()),
        ("newly-rejected", run("c"), REJECTED),
        ("fixed", REJECTED, run()),
        ("shifted", REJECTED, run(finds=[("input", 1, {})])),
        ("unchanged", REJECTED, REJECTED),
        ("regressed", run(), run("c")),
        ("regressed", run("d"), run("c")),
        ("regressed", run("d"), run("d", B)),
        ("regressed", run(finds=B), run(finds=[("b", 2, {})])),
        ("regressed", run(finds=B), run(finds=[("b", 1, {"d": 3})])),
        ("regressed", run(finds=[("b", 1, {"c": 0})]), run(finds=B)),
        ("regressed", run(), run("x", passes="abxcde")),
        ("regressed", run("c"), run("x", passes="abxcde")),
        ("shifted", run("b"), run("x", passes="abxcde")),
        ("shifted", run("b"), run("d")),
        ("shifted", run("b"), run(finds=[("x", 1, {})], passes="axde")),
        ("shifted", run("b"), run("b", message="another")),
        ("shifted", run("b"), run(finds=B)),
        ("shifted", run("d", behind={"f": 1}), run("c")),
        ("masked", run("d", B), run(finds=B)),
        ("masked", run("c", B), run("e", [("b", 1, {"d": 9})])),
        ("improved", run("d", [("b", 1, {"c": 0})]), run(finds=[("b", 1, {"c": 0})])),
        ("improved", run("d", [("b", 40, {})]), run("d", [("b", 2, {})])),
        ("improved", run(finds=[("b", 1, {"d": 3})]), run(finds=[("d", 2, {})])),
        ("fixed", run("d", B), run()),
        ("unchanged", run("d", B), run("d", B, passes="xabcde")),
        ("unchanged", run(finds=B), run(finds=[("x", 1, {})], passes="axcde")),
        ("unchanged", run("b"), run("x", passes="ayxcde")),
        ("unchanged", run("b", message="in b"), run("x", passes="axcde", message="in x")),
        ("unchanged", run(finds=[("d", 1, {})]), run(finds=[("d", 1, {})], passes="dabce")),
    ],
)
def test_verdict(verdict, base, head):
    assert judge(base, head).verdict == verdict


def test_a_signature_survives_paths_addresses_and_counts_but_not_another_op():
    first = "'a.b' op at /x/y/Pass.cpp:12 (0x55aa): 40 uses of %3 : 'tensor<4xf32>'"
    second = "'a.b' op at lib/Pass.cpp:99 (0x7f00): 2 uses of %arg0 : 'tensor<?x8xi8>'"
    assert normalize(first) == normalize(second) != normalize(first.replace("a.b", "a.c"))


def test_an_op_that_a_newer_release_appends_to_a_message_is_no_other_failure():
    message = "failed to legalize operation 'math.erf'"
    assert normalize(f'{message}: %5 = "math.erf"(%4) : (f128) -> f128') == normalize(message)


def test_a_finding_that_moves_to_another_value_and_function_is_not_unchanged():
    base, head = run(finds=B), run(finds=B)
    for side, function, type_ in ((base, "f", "tensor<0xf32>"), (head, "g", "tensor<4x0xi8>")):
        side.findings[0].subject, side.findings[0].after = type_, [OpView("op", [], function)]

    assert sorted(each.how for each in judge(base, head).differences) == ["gone", "new"]
