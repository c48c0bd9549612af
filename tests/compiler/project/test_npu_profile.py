"""The profile follows that compiler's source. These tests stand in for its binaries."""

from pathlib import Path

from tests.helpers import passblame

EXEMPT = (
    *("VPU.Slice", "VPU.Concat", "VPU.Split", "VPUIP.NCEClusterTiling", "VPUIP.ExtractFlatSlice"),
    *("VPUIP.Stub", "VPUIP.GroupBoundedBuffer", "VPUIP.UngroupBoundedBuffer"),
)
COUNTED = ("IE.Slice", "IE.Concat", "IE.Split")


def dump(when, ops):
    body = "".join(f'  "{op}"() : () -> () loc(fused["layer"])\n' for op in ops)
    return f"// -----// IR Dump {when} Tile (tile) //----- //\nmodule {{\n{body}}}\n\n"


def test_a_newer_release_dumps_to_the_file_and_its_views_do_not_count():
    Path("dumps").write_text(dump("Before", COUNTED[:1]) + dump("After", EXEMPT + COUNTED))
    Path("model.xml").write_text("<net/>")
    tool = Path("compile_tool").resolve()
    copy = f'cp {Path("dumps").resolve()} "${{IE_NPU_IR_PRINTING_LOCATION:-/dev/null}}"'
    tool.write_text(f"#!/bin/sh\n{copy}\n")
    tool.chmod(0o755)

    run = passblame("trace", "model.xml", "--tool", tool, "--profile", "npu", "--json", "--", "-m")

    assert run.status == 1, run.err
    [finding] = run.json["findings"]
    assert (finding["pass"]["name"], finding["count"]) == ("tile", len(COUNTED) - 1)
