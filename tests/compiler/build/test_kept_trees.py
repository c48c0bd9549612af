"""Which trees are kept, who starts from them, and that nothing on disk grows for ever."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from compiler.build.revision import Revision
from compiler.config import Recipe
from compiler.host.locks import locked
from compiler.support.progress import silent
from workers.perform import Machine
from workers.steps import BuildStep

SCRIPT = "cat a.c >> seen; install -D seen build/opt"
CMAKE = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(x C)\nadd_subdirectory(lib)",
    "lib/CMakeLists.txt": """
        set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
        configure_file(configured.h.in configured.h)
        add_custom_command(OUTPUT made.h DEPENDS made.txt
            COMMAND cp ${CMAKE_CURRENT_SOURCE_DIR}/made.txt made.h)
        include(${CMAKE_CURRENT_SOURCE_DIR}/settings.txt)
        add_executable(opt main.c made.h)
        target_compile_definitions(opt PRIVATE SETTING=${SETTING})
        target_include_directories(opt PRIVATE ../include ${CMAKE_CURRENT_BINARY_DIR})
    """,
    "lib/main.c": """int main(void) { return SETTING
        #include "header.h"
        #include "configured.h"
        #include "made.h"
        ; }""",
    "lib/settings.txt": 'set(SETTING 0 CACHE STRING "")',
} | dict.fromkeys(["include/header.h", "lib/configured.h.in", "lib/made.txt"], "+ 0\n")


@pytest.fixture
def build(project, home):
    """Builds a commit, and returns its tool and the build."""

    def build(sha, command=SCRIPT, branches=()):
        given = {"repository": str(project.folder), "recipe": Recipe(command, "build/opt")}
        revision = Revision(**given, sha=sha, trusted=not branches, branches=branches)
        made = Machine().build(revision, silent)
        assert made.error is None, made
        return home / "cache/builds" / made.key / "files/build/opt", made

    return build


def trees(home):
    return [each for each in home.glob("cache/trees/*") if each.is_dir()]


@pytest.mark.parametrize(
    ("generator", "edit", "is_clean"),
    [
        ("Ninja", {"include/header.h": "+ 1\n"}, False),
        ("Unix Makefiles", {"include/header.h": "+ 1\n"}, False),
        ("Ninja", {"include/header.h": '#include "new.h"', "include/new.h": "+ 1\n"}, False),
        ("Ninja", {"lib/header.h": "+ 1\n"}, True),
        ("Ninja", {"lib/configured.h.in": "+ 1\n", ".gitignore": "*.tmp"}, False),
        ("Ninja", {"lib/made.txt": "+ 1\n"}, False),
        ("Ninja", {"lib/settings.txt": 'set(SETTING 1 CACHE STRING "")'}, True),
    ],
    ids=["header", "make", "new-header", "hiding-header", "template", "declared", "included"],
)
def test_an_edit_reaches_a_cmake_build_through_ccache(
    project, build, home, generator, edit, is_clean
):
    command = f"[ -d build ] || cmake -G '{generator}' -B build; cmake --build build"
    build(project.commit(files=CMAKE), command)
    tool, made = build(project.commit(files=edit), command)

    assert (subprocess.run(tool).returncode, made.is_clean) == (1, is_clean)
    assert any(file.is_file() for file in home.glob("cache/ccache/*/?/?/*"))


def rules(text):
    return {
        "lib/CMakeLists.txt": CMAKE["lib/CMakeLists.txt"].replace("add_exe", f"{text}\nadd_exe")
    }


def main(text):
    return {"lib/main.c": f"#include <stdio.h>\nint main(void) {{\n{text}\n}}\n"}


_GENERATES = """add_custom_command(OUTPUT ops.h DEPENDS ops.td
    COMMAND cat ${CMAKE_CURRENT_SOURCE_DIR}/../include/base.td > ops.h)
add_custom_target(base ALL DEPENDS ../include/base.td COMMAND true)
set_source_files_properties(main.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/ops.h)"""
_PROBES = """include(CheckCSourceCompiles)
file(READ probe.c probe)
check_c_source_compiles("${probe}" WORKS)
add_compile_definitions(WORKS=0${WORKS})"""
_EMBEDS = "file(GLOB all *.mlir)\nlist(LENGTH all n)\nadd_compile_definitions(COUNT=${n})"
UNDECLARED = {
    "tablegen": (
        rules(_GENERATES)
        | main('return\n#include "ops.h"\n;')
        | {"lib/ops.td": "", "include/base.td": "0"},
        {"include/base.td": "1"},
    ),
    "probe": (
        rules(_PROBES) | main("return WORKS;") | {"lib/probe.c": "no"},
        {"lib/probe.c": "int main(void) { return 0; }"},
    ),
    "embedded-mlir": (rules(_EMBEDS) | main("return COUNT;"), {"lib/library.mlir": ""}),
    "has-include": (main('#if __has_include("new.h")\nreturn 1;\n#endif'), {"lib/new.h": ""}),
}


@pytest.mark.parametrize("name", UNDECLARED)
def test_what_the_build_reads_undeclared_is_not_missed(project, build, name):
    command = "[ -d build ] || cmake -G Ninja -B build; ninja -C build"
    before, edit = UNDECLARED[name]
    tools = [build(project.commit(files=it), command)[0] for it in (CMAKE | before, edit)]
    assert [subprocess.run(tool).returncode for tool in tools] == [0, 1]


def test_a_link_that_leads_elsewhere_is_not_missed(project, build):
    project.write(CMAKE | {"include/other.h": "+ 1\n"})
    link, statuses = project.folder / "lib/header.h", []
    for target in ("header.h", "other.h"):
        link.unlink(missing_ok=True)
        link.symlink_to(f"../include/{target}")
        tool, _ = build(project.commit(), "cmake -G Ninja -B build; ninja -C build")
        statuses.append(subprocess.run(tool).returncode)
    assert statuses == [0, 1]


def test_ccache_changes_neither_a_files_path_nor_a_warning(project, build):
    falls = "switch (__FILE__[0]) { case '/': puts(\"\"); /* fallthrough */\ncase 0: return 1; }"
    command = "cmake -G Ninja -B build -DCMAKE_C_FLAGS=-Werror=implicit-fallthrough; ninja -C build"
    assert subprocess.run(build(project.commit(files=CMAKE | main(falls)), command)[0]).returncode
    with pytest.raises(AssertionError, match="treated as errors"):
        build(project.commit(files=main(falls.replace("fallthrough", "then"))), command)


def test_incremental_builds_can_be_turned_off(project, build):
    build(project.commit(files={"a.c": "main "}))
    sha, recipe = (
        project.commit(files={"a.c": "edit"}),
        Recipe(SCRIPT, "build/opt", incremental=False),
    )
    assert not build(sha)[1].is_clean
    step = BuildStep(Revision(repository=str(project.folder), sha=sha, recipe=recipe))
    assert Machine().perform(step, silent).is_clean


def test_a_pull_requests_tree_serves_only_its_own_pushes(project, build):
    build(project.commit(files={"a.c": "main "}))
    build(project.commit(files={"a.c": "first ", "Makefile": ""}), branches=("1",))
    later = project.commit(files={"a.c": "later"})

    texts = [build(later, branches=it)[0].read_text() for it in [("1",), ("2",), ()]]
    assert texts == ["first later", "later", "later"]


def test_pull_requests_do_not_push_out_the_default_branchs_tree(project, build, home):
    main = project.commit(files={"a.c": "main "})
    build(main)
    for number in range(8):
        build(project.commit(files={"Makefile": str(number)}), branches=(str(min(number, 5)),))
    project.git("reset", "--hard", main)

    assert len(trees(home)) == 5
    assert build(project.commit(files={"a.c": "edit"}))[0].read_text() == "main edit"


def test_edits_of_the_recipe_leave_no_more_trees_and_no_locks(project, build, home):
    sha = project.commit(files={"a.c": ""})
    (home / "cache/builds").mkdir()
    (home / "cache/builds/of-a-killed-process.lock").touch()
    for number in range(7):
        build(sha, f"{SCRIPT} # {number}")

    assert len(trees(home)) == 4
    assert [it for it in home.rglob("*") if it.suffix in (".lock", ".use")] == []


def test_what_nobody_uses_any_more_is_deleted(project, build, home):
    build(project.commit(files={"a.c": ""}))
    left = [home / "cache" / name / "abandoned" for name in ("checkouts", "ccache")]
    for folder in left:
        (folder / "inside").mkdir(parents=True)
    left += [*trees(home), *home.glob("cache/trees/*.json")]
    for each in left:
        os.utime(each, (0, 0))
    build(project.commit(), f"{SCRIPT} # another")

    assert [each for each in left if each.exists()] == []


def test_a_lock_that_is_deleted_after_use_still_excludes():
    Path("count").write_text("0")

    def add_one(_):
        with locked(Path("lock"), shared=True):
            pass
        with locked(Path("lock")):
            Path("count").write_text(str(int(Path("count").read_text()) + 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add_one, range(400)))
    assert (Path("count").read_text(), Path("lock").exists()) == ("400", False)
