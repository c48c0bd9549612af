"""Slow compiles. The statistics get made-up times, and the real compilers differ fivefold."""

import json
import random
from pathlib import Path

from compiler.questions.timing import Usage, compare_times
from tests.helpers import passblame, script
from tests.support.compilers import (
    PIPELINE,
    QUICK,
    SLOW,
    compiler_text,
    logging_compiler,
    loop_of_inserts,
    loops_in_a_row,
    runs_at_once_while_timing,
    with_pipeline,
)


def verdicts(ratio, count):
    """Identical runs differ by up to a factor of two."""
    noise = random.Random(1)

    def side(seconds):
        return lambda: Usage(seconds * 2 ** noise.random(), 1)

    return [compare_times(side(1), side(ratio), budget=60).verdict for _ in range(count)]


def test_noise_is_not_slower_and_a_half_more_is():
    assert verdicts(1, 2000).count("slower") <= 10
    assert verdicts(1.5, 200).count("slower") >= 190


def test_nothing_else_of_a_comparison_runs_beside_a_timing(project, tmp_path):
    files = logging_compiler(tmp_path / "log")
    base = project.commit(files=files)
    head = project.commit(files={name: files[name] + "\n" for name in ("opt.sh", "tests/1.mlir")})
    ends = ["--repo", project.folder, "--base", base, "--head", head]
    report = passblame("compare", *ends, "--time", "--jobs", "3", "--json").json

    assert all(each["timing"] for each in report["results"]) and report["tests"]
    assert runs_at_once_while_timing(tmp_path / "log") == {1}


def test_a_pass_that_got_slower_is_named():
    Path("a.mlir").write_text(loops_in_a_row(45))
    sides = ["--base-tool", "mlir-opt-16", "--head-tool", "mlir-opt-22"]
    pipeline = "--pass-pipeline=builtin.module(cse,affine-loop-fusion,canonicalize)"
    run = passblame("compare", "a.mlir", *sides, "--time", "--json", "--", pipeline)
    [result] = run.json["results"]
    slower = result["slower"]
    assert (run.status, result["verdict"], slower["cause"]) == (1, "regressed", "same-input")
    assert (slower["pass"], slower["fed_by"]) == (
        {"name": "affine-loop-fusion", "position": 2},
        None,
    )
    assert min(result["timing"]["peak_memory"]) > 20 << 20


def test_a_pass_that_feeds_the_slow_one_is_named():
    Path("a.mlir").write_text(loop_of_inserts(256))
    base, head = (script(name, compiler_text(each)) for name, each in (("b", QUICK), ("h", SLOW)))
    run = passblame(
        "compare", "a.mlir", "--base-tool", base, "--head-tool", head, "--time", "--", PIPELINE
    )
    assert (
        "in one-shot-bufferize (pass 4 of 4), because affine-loop-unroll (2) gives it"
        in run.first_line
    )
    assert "Peak memory goes from" in run.out


def test_bisect_and_sweep_follow_the_time(project, tmp_path):
    test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{loop_of_inserts(200)}"}
    first = project.commit(files=test | with_pipeline(QUICK))
    passblame("sweep", "--repo", project.folder)
    commits = [project.commit(files=with_pipeline(each)) for each in (QUICK, SLOW, SLOW)]

    ends = ["tests/a.mlir", "--repo", project.folder, "--follow", "time", "--old", first]
    assert passblame("bisect", *ends).first_line == (
        f"Cause: {commits[1][:10]} introduces the slowdown from affine-loop-unroll (pass 2)."
    )
    [event] = passblame("sweep", "--repo", project.folder, "--json").json["events"]
    assert (event["problem"]["kind"], event["bisect"]["culprit"]) == ("slowdown", commits[1])
    project.commit()
    assert passblame("sweep", "--repo", project.folder, "--json").json["events"] == []
    # As on a busy machine, the rough time of the mended compile will be above the mark to beat.
    [file] = (tmp_path / "home/state/sweeps").glob("*.json")
    state = json.loads(file.read_text())
    state["problems"][0]["rises"]["tests/a.mlir"]["measured"]["amounts"] |= {
        "base": 0.001,
        "head": 0.001,
    }
    file.write_text(json.dumps(state))
    fix = project.commit(files=with_pipeline(QUICK))
    said = passblame("sweep", "--repo", project.folder).first_line
    assert said.startswith("Gone: the slowdown") and fix[:10] in said


def test_a_slowdown_is_seen_behind_an_edit_lasts_from_format_1_and_returns(project, home):
    def sweep(pipeline, comment=""):
        text = f"// RUN: opt %s {PIPELINE}\n{loop_of_inserts(200)}\n// {comment}\n"
        project.commit(files={"tests/a.mlir": text} | with_pipeline(pipeline))
        return passblame("sweep", "--repo", project.folder).first_line

    sweep(QUICK, "edited next")
    assert sweep(SLOW).startswith("New: the slowdown")
    [file] = (home / "state/sweeps").glob("*.json")
    state = json.loads(file.read_text())
    [bug] = state["problems"]
    old = {key: bug[key] for key in ("id", "state", "good", "bad")}
    old |= {"problem": bug["showing"][0], "seconds": {"tests/a.mlir": 0.2}}
    file.write_text(json.dumps(state | {"format": 1, "problems": [], "drifts": [old]}))

    assert sweep(SLOW).startswith("No change")
    assert sweep(QUICK).startswith("Gone: the slowdown")
    assert sweep(SLOW).startswith("Back: the slowdown")
