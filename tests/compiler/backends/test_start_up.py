"""A tool that needs a flag in order to start, and lists no passes, as the NPU compiler's does."""

from pathlib import Path

import pytest

from tests.helpers import git, passblame, quantc_opt, script

PASSES = [
    "--promote-scales",
    "--convert-matmul-to-fc",
    "--split-groups",
    "--unroll-fully-connected",
]
INIT = "--init-compiler=arch=q2"


@pytest.fixture
def strict(quantc, monkeypatch):
    tool = quantc_opt(quantc, "pr-base")
    Path("model.mlir").write_text(
        git(quantc, "show", "pr-base:test/regressions/language_model.mlir")
    )
    monkeypatch.setenv("QUANTC_NEEDS_ARCH", "1")
    return tool


@pytest.mark.parametrize("args", [[INIT, *PASSES], ["--arch=q2", "--quantc-pipeline"]])
def test_one_pass_runs_and_patterns_keep_what_it_needs(strict, args):
    flags = ["--profile", "npu", "--patterns", "--check", "zero-dim", "--json"]
    found = passblame("trace", "model.mlir", "--tool", strict, *flags, "--", *args).json
    [finding] = found["findings"]

    assert (found["numbering"], finding["pass"]["name"]) == ("pipeline", "split-groups")
    assert finding["replay"]["confirmed"]
    assert finding["pattern"].endswith("SplitRowsIntoGroups")


def test_a_reduction_keeps_what_it_needs(strict):
    flags = ["--lit", "-o", "out.mlir", "--json", "--", INIT, *PASSES]
    found = passblame("reduce", "model.mlir", "--tool", strict, *flags).json
    assert (found["passes_after"], found["test"]["is_red_on_bad"]) == (1, True)

    again = passblame("trace", "out.mlir", "--tool", strict, "--json").json
    assert again["findings"][0]["pass"] == {"name": "split-groups", "position": 1}


def test_a_pass_flag_with_no_other_spelling_is_kept_itself(strict, monkeypatch):
    monkeypatch.delenv("QUANTC_NEEDS_ARCH")
    needs = 'case "$*" in *--init-compiler*|*help*) ;; *) echo no target >&2; exit 1;; esac'
    tool = script("opt", f'{needs}\nexec {strict} "$@"')
    found = passblame("trace", "model.mlir", "--tool", tool, "--json", "--", INIT, *PASSES).json
    replay = found["findings"][0]["replay"]
    assert (replay["confirmed"], f"{INIT} --split-groups " in replay["command"]) == (True, True)


def test_a_tool_that_does_not_start_rejects_no_input(strict):
    run = passblame("trace", "model.mlir", "--tool", strict, "--", *PASSES)
    assert (run.status, "Give the target once" in run.err) == (2, True)
