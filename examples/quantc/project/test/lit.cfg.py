# ruff: noqa: F821
import os

import lit.formats

config.name = "quantc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
# Whole models, some of which don't compile yet. passblame watches them.
config.excludes = ["regressions"]

config.test_source_root = os.path.dirname(os.path.abspath(__file__))
build = lit_config.params.get("build", os.path.join(config.test_source_root, "..", "build"))
build = os.path.abspath(build)
config.test_exec_root = os.path.join(build, "test")

llvm_bin = lit_config.params.get("llvm_bin", "/usr/lib/llvm-22/bin")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(build, "bin"), llvm_bin, config.environment["PATH"]]
)

arch = lit_config.params.get("arch", "q2")
config.substitutions.append(("%arch%", arch))
config.available_features.add(f"arch-{arch}")
