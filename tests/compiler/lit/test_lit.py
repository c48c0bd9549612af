"""What a change's own LIT tests prove."""

from compiler.backends.program import Compiler
from compiler.commands.lit_test import LitTest
from compiler.config import LitSettings
from compiler.lit.runner import run_test
from tests.helpers import Project, corpus_case, corpus_test, passblame

# MLIR 19 leaves invalid IR after this pass, and MLIR 22 does not.
SOURCE = corpus_case("dedupe-function-constant")[0].read_text()
BUG = "my-opt %s --duplicate-function-elimination"
TESTS = {
    "proves": (
        f"// RUN: {BUG} \\\n// RUN:   -o %t\n// RUN: FileCheck %S/in/checks < %t",
        "red-to-green",
    ),
    "substituted": ("// REQUIRES: npu || gpu\n// RUN: my-opt %s %flag%", "red-to-green"),
    "idle": ("// RUN: my-opt %s --split-input-file --verify-diagnostics", "green-on-both"),
    "inverted": (f"// RUN: not {BUG}", "red-on-head"),
    "xfail": (f"// XFAIL: *\n// RUN: {BUG}", "red-on-head"),
    "unsupported": (f"// REQUIRES: gpu\n// RUN: {BUG}", "not-run"),
    "unknown": ("// RUN: my-opt %s %mystery", "not-run"),
    "wrapped": ("// RUN: mlir-opt-22 %s --duplicate-function-elimination", "red-to-green"),
    "toolless": ("// RUN: my-opt %s | my-translate", "not-run"),
}
SETTINGS = (
    '[lit]\nfeatures = ["npu"]\nsubstitutions = { "%flag%" = "--duplicate-function-elimination" }'
)


def compare(project, base, head, *flags):
    return passblame("compare", "--repo", project.folder, "--base", base, "--head", head, *flags)


def test_each_test_is_run_on_both_builds(project):
    base = project.commit(19, {".passblame.toml": Project.CONFIG + SETTINGS})
    files = {f"lit/{name}.mlir": f"{lines}\n{SOURCE}" for name, (lines, _) in TESTS.items()}
    head = project.commit(22, files | {"lit/in/checks": "CHECK: constant @"})
    found = {
        test["name"][4:-5]: test for test in compare(project, base, head, "--json").json["tests"]
    }

    assert {name: test["verdict"] for name, test in found.items()} == {
        n: v for n, (_, v) in TESTS.items()
    }
    assert "%mystery" in found["unknown"]["head"]["detail"]
    assert "my-translate" in found["toolless"]["head"]["detail"]


def test_a_fix_without_a_test_is_offered_one(project):
    base = project.commit(19, {"tests/bug.mlir": corpus_test("dedupe-function-constant")})
    report = compare(project, base, project.commit(22)).out

    assert "nothing guards the fix of tests/bug.mlir. This generated one is:" in report
    assert (
        "// RUN: opt %s '--pass-pipeline=builtin.module(duplicate-function-elimination)'" in report
    )


def test_a_test_finds_the_other_tools_of_the_compilers_own_version():
    test = b"""// RUN: mlir-opt %s | mlir-translate --mlir-to-llvmir
    // RUN: mlir-opt --version | FileCheck %s
    // RUN: not mlir-opt --no-such-flag
    // CHECK: version 16.
    """
    for tool in ("mlir-opt-16", "mlir-translate-16"):
        result = run_test(Compiler.from_command(tool), LitTest("a.mlir", test), LitSettings(), 60)
        assert (result.status, result.detail) == ("green", "")


# As CMake's projects have it: the build writes a site's configuration, which loads the source's.
SITE = """
mkdir -p build/lit
cat > build/lit/lit.site.cfg.py <<END
config.build = "$PWD/build"
lit_config.load_config(config, "$PWD/lit/lit.cfg.py")
END
"""
OWN = """
import os, lit.formats
print("noise")
config.test_format = lit.formats.ShTest(True)
config.test_source_root = os.path.dirname(__file__)
config.substitutions += [("%tool", config.build + "/opt")]
config.substitutions += [("%build", config.build), ("%flag%", "--overridden")]
config.available_features.add("own")
"""
CONFIGURED = {
    "top": ("// REQUIRES: own && npu\n// RUN: %tool %s %flag%", "red-to-green"),
    "local/env": ("// RUN: sh -c 'test $MODE = local'", "green-on-both"),
    "off/skipped": (f"// RUN: {BUG}", "not-run"),
    "broken/plain": (f"// RUN: {BUG}", "red-to-green"),
    "unkept": ("// RUN: %tool %build/generated.mlir", "not-run"),
}


def test_tests_run_under_the_projects_own_configuration(project):
    configuration = {
        ".passblame.toml": Project.CONFIG + SETTINGS,
        "build.sh": Project.BUILD + SITE,
        "lit/lit.cfg.py": OWN,
        "lit/local/lit.local.cfg": "config.environment['MODE'] = 'local'",
        "lit/off/lit.local.cfg": "config.unsupported = True",
        "lit/broken/lit.local.cfg": "lit_config.fatal('no')",
    }
    base = project.commit(19, configuration)
    files = {f"lit/{name}.mlir": f"{lines}\n{SOURCE}" for name, (lines, _) in CONFIGURED.items()}
    tests = compare(project, base, project.commit(22, files), "--json").json["tests"]
    found = {test["name"][4:-5]: test for test in tests}

    assert {n: t["verdict"] for n, t in found.items()} == {n: v for n, (_, v) in CONFIGURED.items()}
    assert "build/generated.mlir" in found["unkept"]["head"]["detail"]
