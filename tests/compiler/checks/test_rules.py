"""A project's own rules: stretches, exemptions, profiles, forbidden things and plugins."""

from pathlib import Path

import pytest

from tests.helpers import INPUTS, corpus_case, doc_block, passblame


def trace(settings, case, *flags):
    Path(".passblame.toml").write_text(settings)
    file, pipeline = corpus_case(case)
    return passblame("trace", file, "--tool", "mlir-opt-22", "--json", *flags, "--", pipeline)


def origins(found):
    return [
        (f["check"], f["pass"] and f["pass"]["position"], f["count"]) for f in found["findings"]
    ]


@pytest.mark.parametrize(
    ("stretch", "positions", "note"),
    [
        ("", [2, 5], None),
        ('until = "canon*"', [], None),
        ('until = "symbol-dce"', [2], None),
        ('from = "symbol-dce"', [5], None),
        ('from = "canonicalize"\nuntil = "canonicalize"', [2], None),
        ('from = "nothing"', [], "stretch-never-began"),
        ('until = "nothing"', [2, 5], "stretch-never-ended"),
    ],
)
def test_a_check_is_limited_to_a_stretch(stretch, positions, note):
    settings = f"[checks.zero-dim]\n{stretch}"
    found = trace(settings, "zero-removed-then-reintroduced", "--check", "zero-dim").json
    assert [position for _, position, _ in origins(found)] == positions
    assert [each["code"] for each in found["notes"]] == ([note] if note else [])


def test_a_value_that_enters_the_stretch_keeps_its_origin():
    found = trace('[checks.zero-dim]\nfrom = "symbol-dce"', "zero-canonicalize-divui", "--first")
    assert origins(found.json) == [("zero-dim", 3, 4)]


@pytest.mark.parametrize("exemption", ['exempt = ["*"]', 'exempt-types = ["tensor<0x*"]'])
def test_ops_and_types_are_exempted(exemption):
    assert trace(f"[checks.zero-dim]\n{exemption}", "zero-canonicalize-divui").status == 0


def test_the_documented_forbidden_check_works():
    Path(".passblame.toml").write_text(doc_block("your-compiler.md", "forbid-ops"))
    text = b"func.func @f(%x: f32) -> f32 {\n%0 = math.exp %x : f32\nreturn %0 : f32\n}"
    args = ["trace", "-", "--tool", "mlir-opt-22", "--json", "--"]

    early = passblame(*args, "--cse", stdin=text).json
    assert (origins(early), [each["what"] for each in early["unchecked"]]) == ([], ["no-calls"])
    doubles = passblame(*args, "--cse", stdin=text.replace(b"f32", b"f64")).json
    assert origins(doubles) == [("no-doubles", None, 2)]
    calls = passblame(*args, "--cse", "--convert-math-to-libm", stdin=text).json
    assert origins(calls) == [("no-calls", 2, 1)]


def test_the_pass_that_loses_locations_is_named():
    found = trace("[checks.unknown-location]", "dup-removed-by-strip-debuginfo").json
    [lost] = [each for each in found["findings"] if each["check"] == "unknown-location"]
    assert (lost["pass"]["name"], lost["at_end"]) == ("strip-debuginfo", True)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs a module under the entry point that the docs give."""
    entry = doc_block("your-compiler.md", "entry-points").splitlines()[-1].replace('"', "")
    info = tmp_path / "site/my_checks-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: my-checks\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[passblame.checks]\n{entry}\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    return (info.parent / "my_checks.py").write_text


def test_the_documented_plugin_works(plugin):
    plugin(doc_block("your-compiler.md", "class HighRank"))
    text = b"func.func @f(%x: tensor<1x1x1x1x2xf32>, %y: tensor<2xf32>) { return }"
    args = ["trace", "-", "--tool", "mlir-opt-22", "--check", "high-rank", "--json", "--", "--cse"]
    assert origins(passblame(*args, stdin=text).json) == [("high-rank", None, 1)]


@pytest.mark.parametrize(
    "damage", [("import", "imprt"), ("op.value_types()", "op.types"), ("(Check)", "(list)")]
)
def test_a_broken_plugin_is_named(plugin, damage):
    plugin(doc_block("your-compiler.md", "class HighRank").replace(*damage))
    run = trace("[checks.high-rank]", "zero-canonicalize-divui")
    assert (run.status, "the plugin 'high-rank'" in run.err) == (2, True)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('[checks.zero-dim]\nuntill = "cse"', "Did you mean 'until'?"),
        ("[drivers]", "Did you mean 'driver'?"),
        ("[limits]\nmemory_gb = 1", "Did you mean 'memory-gb'?"),
        ("[checks.mine]", "needs `forbid-ops`"),
        ('profile = "gpu"', "profile = 'gpu' is not valid. Use one of: 'npu'."),
        ('[checks.x]\ncompare = "name"', "tables is not valid. Use one of: 'structure',"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, said):
    run = trace(settings, "zero-canonicalize-divui")
    assert (run.status, said in run.err) == (2, True)


@pytest.mark.parametrize(("compare", "duplicates"), [("", [1]), ('compare = "fast"', [])])
def test_the_npu_profile(compare, duplicates):
    """The log was written by a model after that compiler's source, not by the compiler."""
    Path(".passblame.toml").write_text(f'profile = "npu"\n[checks.duplicate-location]\n{compare}')
    found = passblame(
        "trace", "--log", INPUTS / "npu.log", "--config", ".passblame.toml", "--json"
    ).json

    assert origins(found) == [
        ("zero-dim", 1, 1),
        *(("duplicate-location", 1, n) for n in duplicates),
    ]
    assert found["findings"][0]["subject"].startswith("!VPUIP.DistributedBuffer<1x0x16x16xf16")
    outcome = found["outcome"]
    assert (outcome["kind"], outcome["pass"]["name"]) == (
        "pass-failure",
        "StopLocationVerifierPass",
    )
    assert outcome["message"].endswith("Found 1 duplicated names after full verification")
