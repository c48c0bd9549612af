"""Stored results are found by their keys, so those of the release 98c254a must still be made."""

import platform

from compiler.build.identity import toolchain
from compiler.build.revision import Revision
from compiler.commands.lit_test import LitTest
from compiler.commands.options import TraceOptions
from compiler.commands.reproducer import Reproducer
from compiler.config import CheckSettings, Driver, LitSettings, Recipe
from workers import steps


def test_steps_keep_their_keys():
    recipe = Recipe("make", "opt", env={"B": "1", "A": "2"})
    source = Revision(repository="o/r", sha="a" * 40, recipe=recipe)
    given = Reproducer(name="a.mlir", args=("--cse",), content=b"module {}")
    options = TraceOptions(settings={"z": CheckSettings(), "a": CheckSettings()}, driver=Driver())
    released = {
        "09cfe53e16c16797ac995215d1df19b3": steps.BuildStep(source),
        "8627f27bb98ca3dfb08905b07b455309": steps.BuildStep(steps.Prebuilt("opt")),
        "a7fc707356e727815c9c62e94d23b11e": steps.TraceStep(
            source=source, build_key="k", reproducer=given, options=options
        ),
        "0a8ab695f08312ffcb1d60829c9d0851": steps.BatchStep(source, "k", [given], options),
        "c4016a7ad31a7b1d33bb05ce2c069899": steps.LitStep(
            source, "k", LitTest("a", b""), LitSettings(), 1.0, 0
        ),
        "0d81cc6de415c24e7e51e567ce27f21a": steps.ReduceStep(source, "k", given, options, 1.0),
        "abc04eb51a9b0ee3820e186b23662a85": steps.CachedStep(source, [("a", True)]),
        "795d21a3b9de85ff420e121abb16cd73": steps.HistoryStep("r", None, "n", None),
    }
    assert list(map(steps.key_of, released.values())) == list(released)


def test_a_toolchain_keeps_its_fingerprint(tmp_path, monkeypatch):
    """The tests of old state make it a constant, so it is held here."""
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    env = dict.fromkeys(["CC", "CXX", "CXXFLAGS", "LDFLAGS"], "") | {"CFLAGS": "-O2"}
    assert (
        toolchain(Recipe("make", "opt", env=env | {"PATH": str(tmp_path)}))
        == "d6b34c427ed573a0be6e8feed6154c29"
    )
