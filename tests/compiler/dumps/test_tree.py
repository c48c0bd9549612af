from compiler.dumps.tree import DumpTree
from compiler.host.process import Command, run_directly
from tests.helpers import wait_until


def test_what_is_said_before_the_first_dump_is_read_before_it(tmp_path):
    (tmp_path / "a.mlir").write_text("func.func @f() { return }")
    dumps, events = tmp_path / "dumps", []
    flags = f"--cse --dump-pass-pipeline --mlir-print-ir-after-all --mlir-print-ir-tree-dir={dumps}"
    compile_ = f"echo >&2; until [ -e go ]; do sleep 0.01; done; mlir-opt-22 a.mlir {flags}; >done"

    def read_slowly(data):
        # The whole compile happens between this read and the next look at the folder.
        (tmp_path / "go").touch()
        wait_until((tmp_path / "done").exists)
        events.extend(["pipeline"] * (b"Pass Manager" in data))

    dumps.mkdir()
    tree = DumpTree(dumps, lambda dump: events.append(dump.pass_name))
    run_directly(Command(["sh", "-c", compile_], 90, on_output=read_slowly, on_tick=tree.poll))
    tree.close(was_stopped=False)
    assert events == ["pipeline", "cse"]
