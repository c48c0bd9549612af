"""`passblame compare`: builds, reruns and reports."""

import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.helpers import Project, corpus_case, corpus_test, git, passblame, script

FIXED_IN_22 = {"tests/dedupe.mlir": corpus_test("dedupe-function-constant")}


def compare(project, base, head, *flags):
    return passblame("compare", "--repo", project.folder, "--base", base, "--head", head, *flags)


def compare_tools(name, base, head, *flags):
    file, pipeline = corpus_case(name)
    return passblame(
        "compare", file, "--base-tool", base, "--head-tool", head, *flags, "--", pipeline
    )


@pytest.mark.parametrize(
    ("name", "base", "head", "verdict", "status"),
    [
        ("dedupe-function-constant", 19, 22, "fixed", 0),
        ("dedupe-function-constant", 22, 19, "regressed", 1),
        ("shifted-to-later-pass", 19, 22, "shifted", 0),
        ("two-functions-two-passes", 16, 19, "shifted", 0),
        ("pack-dynamic-tiles", 16, 19, "newly-rejected", 1),
        ("unroll-zero-step", 16, 22, "unchanged", 0),
        ("wide-int-vector-op", 22, 22, "unchanged", 0),
        ("zero-canonicalize-divui", 19, 22, "unchanged", 0),
        ("dead-values-error-exit-zero", 19, 22, "clean", 0),
        ("no-rollback-folder-abort", 19, 22, "inconclusive", 2),
    ],
)
def test_two_binaries(name, base, head, verdict, status):
    tools = f"mlir-opt-{base}", f"mlir-opt-{head}"
    run = compare_tools(name, *tools, "--json")

    assert (run.json["results"][0]["verdict"], run.status) == (verdict, status)
    assert run.json["same_binary"] == (base == head)
    assert verdict.replace("-", " ") in compare_tools(name, *tools).first_line.lower()


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_flaky_compiler_is_not_blamed(tmp_path, period):
    flaky = script(
        "flaky",
        f"echo >> {tmp_path}/runs\n"
        f'[ $(($(wc -l < {tmp_path}/runs) % {period})) = 0 ] && exec mlir-opt-19 "$@"\n'
        'exec mlir-opt-22 "$@"',
    )
    run = compare_tools("dead-values-external-call", "mlir-opt-22", flaky, "--json")
    assert run.json["results"][0]["verdict"] in ("inconclusive", "clean")


def test_a_commit_is_built_once_in_a_kept_checkout(project, tmp_path):
    log = tmp_path / "builds"
    counting = f"{Project.BUILD}\necho $(git rev-parse HEAD) $(ls build) >> {log}; touch build/kept"
    first = project.commit(19, {"build.sh": counting} | FIXED_IN_22)
    second, third = project.commit(22), project.commit(19)
    project.write({"release": "not committed"})

    assert compare(project, first, second).first_line.startswith("Fixed")
    assert compare(project, second, third).first_line.startswith("Regressed")
    assert compare(project, first, third).first_line.startswith("Identical binaries")
    assert sorted(line.split()[0] for line in log.read_text().splitlines()) == sorted(
        [first, second, third]
    )
    assert log.read_text().endswith(f"{third} kept opt\n")
    assert project.git("status", "--porcelain", "--ignored") == "M release"


def test_the_configuration_is_the_bases_and_the_reproducers_the_heads(project):
    base = project.commit(19)
    head = project.commit(22, {".passblame.toml": "broken ["} | FIXED_IN_22)
    assert compare(project, base, head, "--json").json["results"][0]["verdict"] == "fixed"


def test_a_build_that_makes_no_tool_does_not_inherit_the_last_one(project):
    first = project.commit(19, FIXED_IN_22)
    second = project.commit(22, {"build.sh": "true"})
    run = compare(project, first, second, "--jobs", "1")
    assert run.status == 2
    assert "left no 'build/opt'" in run.out


def test_a_tool_loads_the_libraries_of_its_own_build(project):
    config = Project.CONFIG.replace("[reproducers]", 'artifacts = ["build/*.so"]\n[reproducers]')
    files = {
        ".passblame.toml": config,
        "main.c": "#include <unistd.h>\nchar *name(void);\n"
        "int main(int n, char **a) { return execvp(name(), a); }",
        "build.sh": "mkdir -p build;"
        ' echo "char *name(void) { return \\"mlir-opt-$(cat release)\\"; }"'
        " | clang-22 -shared -fPIC -xc - -o build/libname.so"
        ' && clang-22 main.c -Lbuild -lname -Wl,-rpath,"$PWD/build" -o build/opt',
    }
    base, head = project.commit(19, files | FIXED_IN_22), project.commit(22)
    assert compare(project, base, head, "--jobs", "1").first_line.startswith("Fixed")


@pytest.mark.parametrize("is_cloned", [False, True])
def test_submodules_are_checked_out_at_each_revision(project, tmp_path, is_cloned):
    inner = Project(tmp_path / "inner")
    inner.commit(19)
    project.git("submodule", "add", "../inner", "third party")
    build = {"build.sh": f'cp "third party/release" .\n{Project.BUILD}'}
    base = project.commit(files=build | FIXED_IN_22)
    inner.commit(22)
    project.git("submodule", "update", "--remote")
    head = project.commit()
    if is_cloned:
        git(tmp_path, "clone", "project", "clone")
        project.folder = tmp_path / "clone"
    assert compare(project, base, head).first_line.startswith("Fixed")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[build", "not valid TOML"),
        (
            '[build]\ncomand = "x"\ntool = "y"',
            "unknown key 'comand' in [build]. Did you mean 'command'?",
        ),
        ('[build]\ncommand = "x"', "'tool' is missing"),
        ('[build]\ncommand = 1\ntool = "y"', "build.command: Expected str"),
        ('[build]\ncommand = "x"\ntool = "../y"', "inside the checkout"),
        ("[checks.zero-dim]\nexmpt = []", "Did you mean 'exempt'?"),
        ("", "no [build] table"),
    ],
)
def test_a_broken_configuration_is_named(project, config, cause):
    sha = project.commit(22, {".passblame.toml": config})
    run = compare(project, sha, sha)
    assert run.status == 2
    assert cause in run.err


def test_an_unknown_revision_or_repository_is_named(project):
    run = compare(project, project.commit(22), "mian")
    assert (run.status, "no revision 'mian'" in run.err) == (2, True)
    run = passblame("compare", "--base", "a", "--head", "b")
    assert (run.status, "not a git repository" in run.err) == (2, True)


def test_hostile_text_stays_text_in_markdown():
    nasty = "``` <img src=x> | @someone [a](b)"
    file = Path(f"`{nasty}.mlir")
    source, pipeline = corpus_case("zero-canonicalize-divui")
    file.write_text(source.read_text().replace("fc_slice", nasty).replace("@fc", f'@"{nasty}"'))
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    report = passblame("compare", file, *tools, "--markdown", "--", pipeline).out

    parser = MarkdownIt().enable("table")
    assert "<img" not in parser.render(report)
    inline = [child for token in parser.parse(report) for child in token.children or ()]
    assert any("@someone" in token.content for token in inline if token.type == "code_inline")
    assert not any("@someone" in token.content for token in inline if token.type != "code_inline")


def test_a_harmless_earlier_run_of_the_guilty_pass_is_no_regression():
    file, _ = corpus_case("zero-canonicalize-divui")
    base = "mlir-opt-22 -p builtin.module(func.func(canonicalize))"
    head = "mlir-opt-22 -p builtin.module(gpu.module(canonicalize),func.func(canonicalize))"
    run = passblame("compare", file, "--base-tool", base, "--head-tool", head)
    assert run.first_line.startswith("Unchanged")


def test_counts_are_not_compared_across_two_ways_of_numbering():
    file = Path("loops.mlir")
    text = corpus_case("dup-loop-unroll")[0].read_text()
    file.write_text(
        text + text.replace("horner", "other").replace('loc("', 'loc("x').replace("bias", "b")
    )
    tools = ["--base-tool", "mlir-opt-15", "--head-tool", "mlir-opt-16"]
    unrolls = ["--affine-loop-unroll=unroll-factor=2"] * 2
    run = passblame("compare", file, *tools, "--check=duplicate-location", "--", *unrolls)
    assert run.first_line.startswith("Unchanged")


def test_with_both_builds_cached_nothing_is_checked_out(project, home):
    base, head = project.commit(19, FIXED_IN_22), project.commit(22)
    args = ["compare", "--repo", project.folder, "--base", base, "--head", head, "--json"]
    passblame(*args)
    shutil.rmtree(home / "cache/checkouts")

    assert passblame(*args).json["results"][0]["verdict"] == "fixed"
    assert not (home / "cache/checkouts").exists()


def test_a_change_cannot_hide_from_the_bases_reproducers(project):
    bug, harmless = FIXED_IN_22["tests/dedupe.mlir"], "// RUN: mlir-opt %s --cse\nmodule {}\n"
    fork_point = project.commit(22, {"tests/deleted.mlir": bug, "tests/edited.mlir": bug})
    too_new = harmless.replace("--cse", "--a-pass-of-tomorrow")
    base = project.commit(files={"tests/gained.mlir": bug, "tests/too-new.mlir": too_new})
    project.git("checkout", "--quiet", fork_point)
    project.git("rm", "--quiet", "tests/deleted.mlir")
    own = Project.CONFIG.replace("tests/*.mlir", "nothing")
    head = project.commit(19, {"tests/edited.mlir": harmless, ".passblame.toml": own})

    run = compare(project, base, head, "--json")

    assert run.status == 1
    assert {each["reproducer"]: each["verdict"] for each in run.json["results"]} == {
        "tests/edited.mlir": "clean",
        "tests/edited.mlir (base's version)": "regressed",
        "tests/deleted.mlir": "regressed",
        "tests/gained.mlir": "regressed",
    }
    assert [each["name"] for each in run.json["skipped"]] == ["tests/too-new.mlir"]
    assert run.json["reproducer_changes"] == {
        "deleted": ["tests/deleted.mlir"],
        "edited": ["tests/edited.mlir"],
        "newer": ["tests/gained.mlir", "tests/too-new.mlir"],
    }
    text = " ".join(compare(project, base, head).out.split())
    assert "deletes tests/deleted.mlir" in text
    assert "the base's was used. Its own is valid." in text


def test_an_edit_that_expects_a_new_rejection_covers_the_bases_version(project):
    test = corpus_test("pack-dynamic-tiles")
    base = project.commit(16, {"tests/pack.mlir": test})
    unexpected = compare(project, base, project.commit(19), "--json")
    said = unexpected.json["results"][0]["head"]["outcome"]["message"][-20:]
    edited = test.replace("%s", "%s --verify-diagnostics", 1)
    edited = edited.replace("  %p =", f"  // expected-error @below {{{{{said}}}}}\n  %p =")

    run = compare(project, base, project.commit(files={"tests/pack.mlir": edited}), "--json")

    assert (unexpected.status, run.status) == (1, 0)
    assert [each["intended"] for each in run.json["results"]] == [True, True]


def test_launchers_with_the_same_bytes_are_told_apart_by_their_runs():
    file, pipeline = corpus_case("dedupe-function-constant")
    for release in (19, 22):
        Path(str(release)).mkdir()
        script(f"{release}/opt", 'exec mlir-opt-$(basename $(dirname $0)) "$@"')
    tools = ["--base-tool", "22/opt", "--head-tool", "19/opt"]
    found = passblame("compare", file, *tools, "--json", "--", pipeline).json
    assert (found["same_binary"], found["results"][0]["verdict"]) == (False, "regressed")


def test_a_file_that_the_head_left_in_the_checkout_does_not_make_the_base_fail(project):
    build = "mkdir -p obj build && cp src/* obj/ && cat obj/* > build/opt && chmod +x build/opt"
    files = {"build.sh": build, "tests/a.mlir": corpus_test("dedupe-function-constant")}
    base = project.commit(files=files | {"src/0": "#!/bin/sh\n", "src/9": 'exec mlir-opt-22 "$@"'})
    head = project.commit(files={"src/5": 'exec mlir-opt-19 "$@"\n'})
    flags = ["--repo", project.folder, "--head", head, "--jobs", "1", "--json"]
    passblame("compare", "--base", head, *flags)

    assert passblame("compare", "--base", base, *flags).json["results"][0]["verdict"] == "regressed"


def test_a_value_that_an_edited_build_rule_cached_does_not_hide_a_regression(project):
    """As with CMake's `option`, the first value stays in the build folder."""
    build = "mkdir -p build; [ -e cache ] || cp a.cmake cache; install src/$(cat cache) build/opt"
    files = {f"src/{n}": f'#!/bin/sh\nexec mlir-opt-{n} "$@"\n' for n in (19, 22)}
    files |= {"build.sh": build, "tests/a.mlir": corpus_test("dedupe-function-constant")}
    base, head = (project.commit(files=files | {"a.cmake": release}) for release in ("22", "19"))
    flags = ["--repo", project.folder, "--base", base, "--head", head, "--jobs", "1", "--json"]

    assert passblame("compare", *flags).json["results"][0]["verdict"] == "regressed"
