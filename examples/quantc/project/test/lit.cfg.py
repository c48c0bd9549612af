# ruff: noqa: F821
import os
from pathlib import Path

import lit.formats

config.name = "quantc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
# Whole models, some of which don't compile yet. passblame watches them.
config.excludes = ["regressions"]

tests = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", tests.parent / "build")).resolve()
config.test_source_root = str(tests)
config.test_exec_root = str(build / "test")

llvm_bin = lit_config.params.get("llvm_bin", "/usr/lib/llvm-22/bin")
path = [str(build / "bin"), llvm_bin, config.environment["PATH"]]
config.environment["PATH"] = os.pathsep.join(path)

arch = lit_config.params.get("arch", "q2")
config.substitutions.append(("%arch%", arch))
config.available_features.add(f"arch-{arch}")
