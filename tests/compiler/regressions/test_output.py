"""Changed output: whether two compilers make the same IR, and from which pass they do not."""

import json
from pathlib import Path

import pytest

from compiler.ir.canonical import canonical
from compiler.ir.diff import hunks
from tests.helpers import BIN, CORPUS, FOR_THE_CPU, INPUTS, passblame, script
from tests.support.compilers import (
    HOISTS,
    OTHER_OUTPUT,
    PIPELINE,
    RIGHT,
    compiler_text,
    with_pipeline,
)

FOLDS = """func.func @f(%x: i32) -> i32 {
  %a = arith.constant 1 : i32
  %b = arith.addi %a, %a : i32
  %c = arith.addi %a, %a : i32
  %d = arith.muli %b, %c : i32
  %e = arith.subi %x, %d : i32
  return %e : i32
}
"""


def compare(base, head, *flags, text=FOLDS, files=("a.mlir",)):
    Path("a.mlir").write_text(text)
    tools = [script(name, compiler_text(each)) for name, each in (("base", base), ("head", head))]
    return passblame(
        "compare", *files, "--base-tool", tools[0], "--head-tool", tools[1], *flags, "--", PIPELINE
    )


def output(run):
    [result] = run.json["results"]
    return result["output"], result["diverges"] and tuple(result["diverges"].values())


def test_names_and_locations_are_no_change_but_operands_are():
    old = '%0 = "a"() loc(callsite("f"("x":1:2) at "y"))\n%1 = "b"() {s = " loc(%1)"}\n"c"(%0, %1)'
    new = '%one = "a"()\n  %two = "b"() {s = " loc(%1)"} loc("z")\n"c"(%one, %two)'
    assert canonical(old) == canonical(new) != canonical(new.replace("%one, %two", "%two, %one"))
    assert canonical(new) != canonical(new.replace("loc(%1)", "loc(%2)"))
    swapped = hunks(new, new.replace("%one, %two", "%two, %one"))
    assert [line.sign for line in swapped[0]] == [" ", " ", "-", "+"]
    assert hunks(new, new.replace("%one", "%3")) == []


def test_a_diff_with_locations_has_only_the_lines_that_changed(project):
    source = FOLDS.replace("arith.constant 1 : i32", "arith.muli %x, %x : i32")
    test = f"// RUN: opt %s {PIPELINE} --mlir-print-debuginfo\n{source}"
    base = project.commit(files=with_pipeline("sccp") | {"tests/a.mlir": test})
    head = project.commit(files=with_pipeline("sccp,cse"))
    run = passblame("compare", "--repo", project.folder, "--base", base, "--head", head)
    changed = [line.strip() for line in run.out.splitlines() if line.startswith(("    -", "    +"))]
    assert [line[0] for line in changed] == ["-", "-", "+"], run.out
    assert "from cse" in run.out and "passblame-scratch" not in run.out


def test_a_report_sums_up_where_the_output_changes():
    Path("b.mlir").write_text(FOLDS.replace("subi", "muli"))
    Path("c.mlir").write_text("func.func private @g()")
    run = compare("symbol-privatize", "symbol-privatize,cse", files=("a.mlir", "b.mlir", "c.mlir"))
    assert "Output changes in 2 of 3 tests, all from cse. In those, 14 ops become 12." in run.out
    assert (run.status, "-    %1 = arith.addi %c1_i32, %c1_i32" in run.out) == (0, True)


def test_sides_that_meet_again_have_the_same_output():
    run = compare("canonicalize", "cse,canonicalize", "--expect-same")
    assert (run.status, "Nothing changes: the output is the same" in run.out) == (0, True)
    run = compare(
        "canonicalize", "cse,canonicalize,convert-arith-to-llvm", "--expect-same", "--json"
    )
    assert output(run) == ("changed", ("convert-arith-to-llvm", 3))
    assert (run.status, run.json["results"][0]["verdict"]) == (1, "regressed")


def test_a_pass_that_is_gone_is_named_as_that():
    run = compare("cse,symbol-privatize", "symbol-privatize")
    assert "because cse (pass 1 of the base) no longer runs" in run.first_line


@pytest.mark.parametrize("dumps", ["stream", "files"])
def test_the_same_output_costs_no_run(dumps):
    Path("a.mlir").write_text(FOLDS)
    tools = [script(name, f'echo >> {name}.runs; exec mlir-opt-22 "$@"') for name in "abc"]
    passblame("trace", "a.mlir", "--tool", tools[0], "--dumps", dumps, "--", "--cse")
    sides = ["--base-tool", tools[1], "--head-tool", tools[2]]
    run = passblame("compare", "a.mlir", *sides, "--dumps", dumps, "--json", "--", "--cse")
    assert output(run) == ("same", None)
    # A comparison also asks for the help, to refuse bad usage before any work.
    assert len(Path("c.runs").read_text()) == len(Path("a.runs").read_text()) + 1


def test_releases_that_print_the_same_have_the_same_output():
    Path("a.mlir").write_text(HOISTS)
    sides = ["--base-tool", "mlir-opt-16", "--head-tool", "mlir-opt-22", "--json", "--"]
    assert output(passblame("compare", "a.mlir", *sides, "--cse")) == ("same", None)
    Path("a.mlir").write_text(
        "func.func @f(%a: i8, %b: i8) -> i8 {\n%n = arith.ceildivsi %a, %b : i8\nreturn %n : i8\n}"
    )
    run = passblame("compare", "a.mlir", *sides, "--cse", "--arith-expand", "--cse")
    assert output(run) == ("changed", ("arith-expand", 2))


@pytest.mark.parametrize("flags", [(), ("--dumps", "files", "--check", "none")])
def test_a_change_in_a_large_constant_is_seen(flags):
    text = f"""func.func @f() -> tensor<300xi32> {{
      %a = arith.constant dense<{list(range(300))}> : tensor<300xi32>
      return %a : tensor<300xi32>
    }}"""
    other = script("other", 'mlir-opt-22 "$@" | sed s/2B010000/2C010000/')
    Path("a.mlir").write_text(text)
    sides = ["--base-tool", "mlir-opt-22", "--head-tool", other]
    run = passblame("compare", "a.mlir", *sides, *flags, "--expect-same", "--json", "--", "--cse")
    assert (run.status, output(run)[0]) == (1, "changed")


def test_output_that_varies_is_reported_as_that_with_its_pass():
    attach = "nvvm-attach-target{triple=t'$n'}"
    counter = 'n=$(od -An -N2 -tu2 /dev/urandom | tr -d " ")\n'
    base = script("base", compiler_text("cse,nvvm-attach-target{triple=t1},symbol-privatize"))
    head = script("head", counter + compiler_text(f"cse,{attach},symbol-privatize"))
    Path("a.mlir").write_text(f"gpu.module @kernels {{}}\n{FOLDS}")
    command = ["compare", "a.mlir", "--base-tool", base, "--head-tool", head]

    [result] = passblame(*command, "--json", "--", PIPELINE).json["results"]
    assert (result["verdict"], result["output"], result["diverges"]) == ("clean", None, None)
    assert result["varies"] == {
        "side": "head",
        "pass": {"name": "nvvm-attach-target", "position": 2},
    }
    run = passblame(*command, "--expect-same", "--", PIPELINE)
    assert (run.status, "varies from run to run on the head" in run.first_line) == (2, True)


def test_a_drivers_output():
    driver = f"{BIN / 'iree-compile'} {' '.join(FOR_THE_CPU)}"
    command = [
        "compare",
        INPUTS / "matmul.mlir",
        "--base-tool",
        driver,
        "--check",
        "none",
        "--json",
    ]
    assert output(passblame(*command, "--head-tool", f"{driver} --iree-opt-const-eval")) == (
        "same",
        None,
    )
    changed, guilty = output(passblame(*command, "--head-tool", f"{driver} --iree-opt-data-tiling"))
    assert (changed, "data-tiling" in guilty[0]) == ("changed", True)


def test_bisect_and_sweep_follow_the_output(project):
    test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{HOISTS}"}
    first = project.commit(files=test | with_pipeline(RIGHT))

    def sweep(*flags):
        return passblame("sweep", "--repo", project.folder, *flags)

    sweep()
    commits = [
        project.commit(files=with_pipeline(each)) for each in (RIGHT, OTHER_OUTPUT, OTHER_OUTPUT)
    ]
    ends = ["tests/a.mlir", "--repo", project.folder, "--follow", "output", "--old", first]
    assert passblame("bisect", *ends).first_line == (
        f"Cause: {commits[1][:10]} introduces the change of output from lower-affine (pass 2)."
    )
    assert passblame("bisect", *ends, "--new", commits[0]).status == 1

    run = sweep("--expect-same", "--json")
    assert (run.status, run.json["results"][0]["bisect"]["culprit"]) == (1, commits[1])
    project.commit(files=with_pipeline(RIGHT))
    run = sweep("--expect-same")
    assert (run.status, run.first_line[:5]) == (0, "Gone:")
    project.commit(files=with_pipeline(OTHER_OUTPUT))
    run = sweep()
    assert (run.status, "the output changes from lower-affine" in run.first_line) == (0, True)


@pytest.fixture
def swept(project):
    """Commits each of some pipelines, and returns the commits and the next sweep's events."""

    def sweep(*pipelines):
        test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{FOLDS}"}
        commits = [project.commit(files=test | with_pipeline(each)) for each in pipelines]
        report = passblame("sweep", "--repo", project.folder, "--expect-same", "--json").json
        events = [(it["kind"], it["problem"]["pass_name"], it["bisect"]) for it in report["events"]]
        return commits, {(kind, name): it and it["candidates"] for kind, name, it in events}

    sweep("symbol-dce")
    return sweep


def test_of_two_changes_between_sweeps_a_pass_is_named_with_its_own_commit(swept):
    commits, events = swept("symbol-dce,cse", "symbol-dce,cse,convert-arith-to-llvm")
    assert events == {("new", "cse"): commits[:1]}


def test_the_first_output_closes_every_change_made_since(swept):
    swept("symbol-dce,cse")
    swept("symbol-dce,cse,convert-arith-to-llvm")
    commits, events = swept("symbol-dce")
    assert events == {("gone", "cse"): commits, ("gone", "convert-arith-to-llvm"): commits}


def test_an_output_that_changed_behind_a_failure_is_raised_when_that_is_fixed(swept):
    [broken], _ = swept("symbol-dce,test-pass-failure")
    [fix], events = swept("symbol-dce,cse")
    assert events == {("gone", "test-pass-failure"): [fix], ("new", "cse"): [broken, fix]}


def test_an_open_change_of_output_in_a_sweep_of_format_1_is_still_followed(project, home):
    test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{HOISTS}"}

    def sweep():
        return passblame("sweep", "--repo", project.folder, "--expect-same").first_line

    project.commit(files=test | with_pipeline(RIGHT))
    sweep()
    project.commit(files=with_pipeline(OTHER_OUTPUT))
    assert sweep().startswith("New: the change of output")
    [file] = (home / "state/sweeps").glob("*.json")
    state = json.loads(file.read_text())
    [bug] = state["problems"]
    old = {key: bug[key] for key in ("id", "state", "good", "bad")}
    outputs = {name: form["measured"]["amounts"] for name, form in bug["rises"].items()}
    old |= {"problem": bug["showing"][0], "outputs": outputs}
    file.write_text(json.dumps(state | {"format": 1, "problems": [], "drifts": [old]}))

    project.commit()
    assert sweep().startswith("No change")
    assert json.loads(file.read_text())["format"] == 2
    fix = project.commit(files=with_pipeline(RIGHT))
    assert sweep().startswith(
        f"Gone: the change of output from lower-affine, in 1 reproducer, with {fix[:10]}"
    )


def reduce_output(good, bad, *flags):
    Path("a.mlir").write_text(FOLDS.replace("@f", "@g") + FOLDS)
    tools = ["--tool", script("bad", compiler_text(bad)), *flags]
    tools += ["--good-tool", script("good", compiler_text(good))] if good else []
    return passblame(
        "reduce", "a.mlir", *tools, "--follow", "output", "-o", "out.mlir", "--", PIPELINE
    )


def test_reduce_keeps_a_change_of_output_and_its_pass():
    found = reduce_output("symbol-dce", "symbol-dce,cse", "--json").json
    assert (found["problem"]["kind"], found["problem"]["pass_name"]) == ("changed-output", "cse")
    assert found["ops_after"] <= 3 < found["ops_before"]
    again = passblame(
        "compare", "out.mlir", "--base-tool", "./good", "--head-tool", "./bad", "--json"
    )
    assert again.json["results"][0]["diverges"]["name"] == "cse"


def test_a_run_line_that_names_one_of_two_tools_in_a_folder_stands_for_both():
    Path("a.mlir").write_text(f"// RUN: new %s {PIPELINE}\n{FOLDS}")
    old, new = (
        script("old", compiler_text("sccp")),
        script("new", compiler_text("test-pass-failure")),
    )
    compared = passblame("compare", "a.mlir", "--base-tool", old, "--head-tool", new, "--json")
    assert compared.json["results"][0]["verdict"] == "regressed"
    bisected = passblame("bisect", "a.mlir", "--tool", "./old", "--tool", "./new")
    assert bisected.first_line.startswith("Cause: ./new introduces the failure")


@pytest.mark.parametrize(
    ("good", "bad", "status", "words"),
    [
        ("cse", "cse,symbol-dce", 1, "shows no steady change of output against"),
        (None, "cse", 2, "Give --good-tool"),
        ("cse", "test-pass-failure", 2, "so there is no output to follow"),
    ],
)
def test_reduce_says_why_there_is_no_output_to_follow(good, bad, status, words):
    run = reduce_output(good, bad)
    assert (run.status, words in run.out + run.err, Path("out.mlir").exists()) == (
        status,
        True,
        False,
    )


def test_a_diff_shows_a_user_that_now_takes_another_op():
    old = ["%0 = add %a", "%1 = mul %a", "%2 = xor %a", "%3 = sub %1, %2"]
    dropped = ["%0 = add %a", "%1 = xor %a", "%2 = sub %0, %1"]
    moved = ["%0 = mul %a", "%1 = add %a", "%2 = xor %a", "%3 = sub %0, %2"]

    def added(new):
        found = hunks("\n".join(old), "\n".join(new))
        return [new[line.new] for hunk in found for line in hunk if line.sign == "+"]

    assert added(dropped) == [dropped[2]]
    assert moved[3] not in added(moved)


def test_spaces_are_no_change_outside_strings():
    assert canonical('a %0  : f32 "x  y"') == canonical('a %0 : f32 "x  y"')
    assert canonical('a "x  y"') != canonical('a "x y"')


def every_third_run_differs(name):
    """A compiler whose output has another function name in one run of three."""
    runs = Path(f"{name}.runs").absolute()
    rename = f"[ $(($(wc -l < {runs}) % 3)) = 0 ] && to=g || to=f"
    body = f"""case "$*" in *print-*|*help*|*version*) exec mlir-opt-22 "$@";; esac
        echo >> {runs}; {rename}; mlir-opt-22 "$@" | sed "s/@f(/@$to(/" """
    return script(name, body)


@pytest.mark.parametrize("run_line", ["", "// RUN: opt %s -cse\n"])
def test_an_output_that_varies_is_never_the_same(run_line):
    Path("a.mlir").write_text(f"{run_line}func.func @f() {{\n  return\n}}\n")
    sides = ["--base-tool", "mlir-opt-22", "--head-tool", every_third_run_differs("head-opt")]
    args = [] if run_line else ["--", "-cse"]
    run = passblame("compare", "a.mlir", *sides, "--expect-same", "--json", *args)
    [result] = run.json["results"]
    assert (run.status, result["output"], result["varies"]["side"]) == (2, None, "head")


def test_comparing_a_compiler_with_itself_names_the_pass_that_is_not_deterministic():
    file = CORPUS / "reported/output-varies-one-compiler/input.mlir"
    sides = ["--base-tool", "mlir-opt-16", "--head-tool", "mlir-opt-16"]
    run = passblame("compare", file, *sides, "--", "-symbol-dce", "-buffer-deallocation")
    assert "varies from run to run on both sides, from buffer-deallocation (2)" in run.first_line
