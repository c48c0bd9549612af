"""`passblame sweep`, and how problems are followed from one sweep to the next."""

from pathlib import Path

from msgspec.structs import asdict, replace

from compiler.build.revision import Revision
from compiler.commands.options import TraceOptions
from compiler.config import Recipe
from compiler.model.measured import SLOWDOWN
from compiler.model.problem import measured
from compiler.model.trace import Outcome, Trace
from compiler.regressions import judge
from tests.compiler.regressions.test_verdict import B, run
from tests.helpers import Project, corpus_case, corpus_test, passblame
from tests.support.compilers import HOISTS, OTHER_OUTPUT, PIPELINE, RIGHT, with_pipeline
from workers.flows.bisect.model import BisectReport
from workers.flows.observations import Observations
from workers.flows.sweep.flow import _without_noise
from workers.flows.sweep.model import Event, SweepResult, SweepSpec, SweepState
from workers.flows.sweep.tracking import track

CRASH, INVALID = corpus_test("dead-values-external-call"), corpus_test("dedupe-function-constant")


def sweep(project, *flags):
    return passblame("sweep", "--repo", project.folder, *flags)


def test_a_first_sweep_records_and_the_next_ones_bisect(project, tmp_path):
    files = {f"tests/crash-{n}.mlir": f"{CRASH}// {n}\n" for n in range(3)}
    files["tests/broken.mlir"] = corpus_test("unroll-zero-step")
    files["build.sh"] = f"echo >> {tmp_path}/builds\n{Project.BUILD}"
    project.commit(22, files)
    first = sweep(project, "--json")
    assert (first.status, first.json["events"]) == (0, [])
    assert {(each["verdict"], each["base"]) for each in first.json["results"]} == {(None, None)}

    commits = [project.commit(release) for release in (22, 19, 19)]
    second = sweep(project, "--json")
    [event] = second.json["events"]
    assert (second.status, event["kind"], len(event["reproducers"])) == (1, "new", 3)
    unchanged, *regressed = second.json["results"]
    assert (unchanged["verdict"], unchanged["bisect"]) == ("unchanged", None)
    assert {each["bisect"]["culprit"] for each in regressed} == {commits[1]}

    builds = Path("builds").read_text()
    assert sweep(project).first_line == "No change in 4 reproducers since the last sweep."
    assert Path("builds").read_text() == builds

    fix = project.commit(22)
    assert sweep(project).first_line == (
        f"Gone: the crash in remove-dead-values (pass 4), in 3 reproducers, with {fix[:10]}."
    )


def test_a_head_that_does_not_build_is_not_the_next_base(project):
    base = project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    project.commit("broken")
    assert sweep(project).status == 2
    project.commit(22)
    assert sweep(project, "--json").json["base"] == base


def test_a_reproducer_that_comes_with_its_bug_is_run_on_the_base_too(project):
    project.commit(22, {"tests/a.mlir": INVALID})
    sweep(project)
    project.commit(19, {"tests/b.mlir": CRASH})
    found = sweep(project, "--json").json
    assert [each["verdict"] for each in found["results"]] == ["regressed", "regressed"]
    assert len(found["events"]) == 2


def test_a_flaky_problem_is_marked_not_raised(project, tmp_path):
    project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    # Every run but each third crashes, and the sweep's own first run is one that does.
    flaky = (
        f'case "$*" in *dead*) echo >> {tmp_path}/runs;; *) exec mlir-opt-22 "$@";; esac\n'
        f'[ $(($(wc -l < {tmp_path}/runs) % 3)) = 0 ] && exec mlir-opt-22 "$@"\n'
        'exec mlir-opt-19 "$@"'
    )
    build = "mkdir -p build; cp flaky build/opt; chmod +x build/opt"
    project.commit(files={"flaky": f"#!/bin/sh\n{flaky}\n", "build.sh": build})
    found = sweep(project, "--json").json
    assert (found["events"], found["results"][0]["doubt"]["reason"]) == ([], "flaky")


def test_a_damaged_record_is_named_and_left_alone(project, home):
    project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    [record] = home.glob("state/sweeps/*.json")
    record.write_text("{")
    refused = sweep(project)
    assert (refused.status, str(record) in refused.err, record.read_text()) == (2, True, "{")


def follow(*traces):
    """The events of one reproducer over several sweeps, each new bug raised at once."""
    state, base, history = None, None, []
    for number, head in enumerate(traces):
        result = SweepResult(reproducer="a", verdict=None, head=head)
        result = SweepResult(**asdict(judge(base, head, "a"))) if base else result
        revision = Revision(repository="", sha=str(number), recipe=Recipe("make", "opt"))
        spec = SweepSpec(head=revision, previous=state, reproducers=[], options=TraceOptions())
        bugs, events = track(spec, [result], Observations({}))
        history.append(["new" for bug in bugs if bug.state == "waiting"] + [e.kind for e in events])
        bugs = [replace(bug, state="raised") if bug.state == "waiting" else bug for bug in bugs]
        state, base = SweepState(sha=str(number), problems=bugs), head
    return history[1:]


def test_a_cause_and_its_crash_are_one_bug_which_masking_does_not_close():
    assert follow(run(), run("d", B), run(finds=B), run(finds=B), run()) == [
        ["new"],
        ["moved"],
        [],
        ["gone"],
    ]


def test_a_failure_that_changes_its_message_has_only_moved():
    assert follow(run(), run("d"), run("d", message="other"), run()) == [
        ["new"],
        ["moved"],
        ["gone"],
    ]


def test_a_bug_behind_an_earlier_failure_is_not_gone():
    assert follow(run(), run("d"), run("b"), run("d")) == [
        ["new"],
        ["new", "moved"],
        ["moved", "gone"],
    ]


def test_an_old_finding_does_not_keep_a_fixed_crash_open():
    assert follow(run(finds=B), run("d", B), run(finds=B)) == [["new"], ["gone"]]


def test_a_reproducer_that_another_commit_broke_does_not_share_the_blame(project):
    # The compiler is one release or another, by a flag that only one reproducer has.
    picky = 'case "$*" in *allow-unreg*) r=$(sed -n 2p "$0".txt);; *) r=$(head -1 "$0".txt);; esac'
    files = {
        "opt": f'#!/bin/sh\n{picky}\nexec mlir-opt-$r "$@"\n',
        "build.sh": "mkdir -p build; cp opt build; cp release build/opt.txt; chmod +x build/opt",
        ".passblame.toml": Project.CONFIG.replace("[repro", 'artifacts = ["build/*"]\n[repro'),
        "tests/a.mlir": CRASH,
        "tests/b.mlir": CRASH.replace("%s", "%s --allow-unregistered-dialect"),
    }
    project.commit("22\n22", files)
    sweep(project)
    project.commit("22\n19")
    culprit = project.commit("19\n19")
    found = sweep(project, "--json").json

    assert found["events"][0]["unexplained"] == ["tests/b.mlir"]
    assert [each["bisect"] and each["bisect"]["culprit"] for each in found["results"]] == [
        culprit,
        None,
    ]


def test_neither_a_dead_compiler_nor_an_edited_test_hides_a_bug(project):
    project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    project.commit("no-such-release")
    assert sweep(project).first_line.startswith("Inconclusive")
    project.commit(19)
    assert sweep(project).first_line.startswith("New: the crash")
    project.commit(files={"tests/a.mlir": CRASH.replace("remove-dead-values,", "")})
    assert sweep(project).first_line.startswith("No longer tested")


def test_a_bug_that_leaves_one_reproducer_for_another_is_not_gone():
    revision = Revision(repository="", sha="2", recipe=Recipe("make", "opt"))

    def events(previous, **pairs):
        results = [SweepResult(**asdict(judge(*pair, name))) for name, pair in pairs.items()]
        spec = SweepSpec(head=revision, previous=previous, reproducers=[], options=TraceOptions())
        return track(spec, results, Observations({}))

    [bug], _ = events(SweepState(sha="0"), a=(run(), run("d")))
    state = SweepState(sha="1", problems=[replace(bug, state="raised", bad="1")])
    [bug], [event] = events(state, a=(run("d"), run()), b=(run(), run("d")))
    assert (bug.state, event.kind, event.reproducers) == ("raised", "spread", ["b"])


def crashing_earlier(test):
    """The same pipeline behind a pass that crashes on the new input, in every release."""
    run_line = test.partition("\n")[0].replace("module(", "module(func.func(affine-loop-unroll),")
    return f"{run_line}\n{corpus_case('unroll-zero-step')[0].read_text()}"


def kinds(project, *flags):
    return [each["kind"] for each in sweep(project, "--json", *flags).json["events"]]


def test_a_problem_does_not_hide_behind_the_crash_of_an_edited_reproducer(project):
    project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    project.commit(19)
    assert kinds(project) == ["new"]
    project.commit(files={"tests/a.mlir": f"{CRASH}// Still the same\n"})
    assert kinds(project) == []
    project.commit(files={"tests/a.mlir": crashing_earlier(CRASH)})
    assert kinds(project) == ["lost"]


def test_an_edit_does_not_fix_a_problem_when_something_else_changes_too(project):
    project.commit(22, {"tests/a.mlir": CRASH})
    sweep(project)
    project.commit(19)
    sweep(project)
    project.commit(22, {"tests/a.mlir": INVALID})  # which 22 mends too
    assert kinds(project) == ["lost"]


def test_a_changed_output_is_followed_through_an_edit_while_it_shows(project):
    def commit(source, passes):
        test = {"tests/a.mlir": f"// RUN: opt %s {PIPELINE}\n{source}"}
        project.commit(files=test | with_pipeline(passes))
        return kinds(project, "--expect-same")

    edited, without_loop = f"{HOISTS}\nfunc.func @more() {{ return }}", "func.func @f() { return }"
    assert commit(HOISTS, RIGHT) + commit(HOISTS, OTHER_OUTPUT) == ["new"]
    assert commit(edited, OTHER_OUTPUT) == []
    assert commit(edited, RIGHT) + commit(edited, OTHER_OUTPUT) == ["gone", "returned"]
    assert commit(without_loop, OTHER_OUTPUT) == ["lost"]


def test_a_slowdown_that_its_bisection_does_not_measure_again_is_no_regression():
    slow = measured(SLOWDOWN, None, {})
    healthy = Trace(outcome=Outcome(kind="ok"))
    result = SweepResult(
        reproducer="a", verdict="regressed", base=healthy, head=healthy, measured=[slow]
    )

    def after(status):
        found = BisectReport(status=status)
        event = Event(
            kind="new", id="", problem=slow.problem, showing=[], reproducers=["a"], bisect=found
        )
        return _without_noise(result, [event])

    assert (after("neither").verdict, after("neither").measured) == ("clean", [])
    assert after("no-ends") == result
