"""A stored build runs from its own files alone, or is refused with the name of what it lacks."""

import json
import shutil
from pathlib import Path

import pytest

from compiler.build.artifacts import BuildCache
from compiler.build.builder import Builder, Wanted
from compiler.build.revision import Revision
from compiler.build.snapshot import pack, unpack
from compiler.config import Recipe
from compiler.host.process import Command
from compiler.host.sandbox import Sandbox
from compiler.support.errors import PassblameError
from compiler.support.progress import silent
from tests.helpers import corpus_test, passblame, script
from workers.perform import Machine

LIBRARY = """
mkdir -p build/lib
echo "char *name(void) { return \\"$(cat release)\\"; }" > name.c
gcc -shared -fPIC name.c -Wl,-soname,libname.so.1 -o build/lib/libname.so.1.0
ln -sf libname.so.1.0 build/lib/libname.so.1 && ln -sf libname.so.1 build/lib/libname.so
"""
REAL = "mkdir -p build/real; printf '#!/bin/sh\\necho %s\\n' $(cat release) > build/real/engine"
REAL += "; chmod +x build/real/engine\n"


def program(body, flags=""):
    headers = "-include stdio.h -include dlfcn.h -include stdlib.h"
    source = f"char *name(void); int main(void) {{ char text[999]; {body}; return 0; }}"
    return f"echo '{source}' | gcc {headers} -xc - -xnone -DTOP=\\\"$PWD\\\" {flags} -o build/opt\n"


def wrapper(body):
    return f"mkdir -p build; cat > build/opt <<END\n#!/bin/sh\n{body}\nEND\nchmod +x build/opt\n"


LINKED = "puts(name())", "-Lbuild/lib -lname"
PLUGIN = 'char *(*f)(void) = dlsym(dlopen(text, RTLD_NOW), "name"); puts(f())'
# Each makes a tool that prints the content of `release`.
BUILDS = {
    "runpath": LIBRARY + program(LINKED[0], f"{LINKED[1]} -Wl,-rpath,$PWD/build/lib"),
    "rpath": LIBRARY
    + program(LINKED[0], f"{LINKED[1]} -Wl,--disable-new-dtags,-rpath,$PWD/build/lib"),
    "origin": LIBRARY + program(LINKED[0], f"{LINKED[1]} -Wl,-rpath,'$ORIGIN/lib'"),
    "library-of-a-library": LIBRARY
    + "mkdir -p outer; echo 'char *name(void); char *outer(void) { return name(); }' | gcc -xc -"
    " -shared -fPIC -Lbuild/lib -lname -Wl,-rpath,$PWD/build/lib -o outer/libouter.so\n"
    + program("char *outer(void); puts(outer())", "$PWD/outer/libouter.so"),
    "plugin": LIBRARY
    + program(f'sprintf(text, "%s/lib%s.so", TOP "/build/lib", "name"); {PLUGIN}'),
    "data-file": "mkdir -p build\n" + program('puts(fgets(text, 9, fopen(TOP "/release", "r")))'),
    "wrapper": REAL + wrapper("exec $PWD/build/real/engine"),
    "relative-wrapper": REAL + wrapper('exec "\\$(dirname "\\$0")/real/engine"'),
    "link": REAL
    + wrapper('exec "\\$(dirname "\\$(readlink -f "\\$0")")/engine"')
    + "mv build/opt build/real/start; ln -s $PWD/build/real/start build/opt",
}


def revision_of(project, release, build):
    sha = project.commit(release, {"build.sh": f"set -e\n{build}"})
    recipe = Recipe("sh build.sh", "build/opt")
    return Revision(repository=str(project.folder), sha=sha, recipe=recipe)


def built(machine, revision):
    build = machine.build(revision, silent)
    assert build.error is None, build
    return revision, build.key


def output_of(machine, revision, key):
    with machine.compiler(revision, key) as compiler:
        return compiler.run(Command([], timeout=60, merge_stdout=True)).output.strip()


@pytest.mark.parametrize("sandbox", [None, Sandbox()], ids=["directly", "sandbox"])
@pytest.mark.parametrize("kind", BUILDS)
def test_a_tool_loads_the_files_of_its_own_commit(project, tmp_path, kind, sandbox):
    Path("builds").mkdir()
    machine = Machine(Builder(BuildCache(tmp_path / "builds"), sandbox))
    builds = [built(machine, revision_of(project, release, BUILDS[kind])) for release in (1, 2)]

    assert [output_of(machine, *each) for each in builds] == ["1", "2"]


def test_a_build_works_on_a_worker_with_another_home(project, home, monkeypatch):
    revision, key = built(Machine(), revision_of(project, 1, BUILDS["plugin"]))
    pack(home / "cache/builds" / key, Path("build.tar"))
    shutil.rmtree(home)
    monkeypatch.setenv("PASSBLAME_HOME", f"{home}-2")
    other = Machine()
    with other.builder.cache.adding(key) as staged:
        unpack(Path("build.tar"), staged)
    shutil.rmtree(project.folder)

    assert output_of(other, revision, key) == "1"


def test_a_file_that_was_not_stored_is_named(project):
    hidden = wrapper("cat $PWD/\\$(echo esaeler | rev) || echo a default")
    build = built(Machine(), revision_of(project, 1, hidden))

    with pytest.raises(PassblameError, match=r"lacks 'release'.*\[build\] artifacts"):
        output_of(Machine(), *build)


def stored_in_format_1(machine, revision, is_clean=True):
    """Turn a new build into what an earlier release would have stored. Return its key."""
    builder, (_, key) = machine.builder, built(machine, revision)
    old_key = builder.format_1_key(revision) + "-clean" * is_clean
    folder = (builder.cache.root / key).rename(builder.cache.root / old_key)
    old = {"tool": "build/opt", "digest": "d", "size": 1, "library_folders": [], "format": 1}
    (folder / "manifest.json").write_text(json.dumps(old))
    return old_key


def test_a_build_that_an_earlier_release_stored_without_its_library_is_made_again(project, home):
    revision = revision_of(project, 1, BUILDS["origin"])
    old_key = stored_in_format_1(Machine(), revision)
    shutil.rmtree(home / "cache/builds" / old_key / "files/build/lib")

    assert output_of(Machine(), revision, old_key) == "1"


@pytest.mark.parametrize(
    ("sandbox", "is_clean", "is_trusted"),
    [(Sandbox(), True, True), (Sandbox(), False, False), (None, True, False)],
)
def test_an_earlier_releases_build_is_used_as_far_as_it_can_be_trusted(
    project, tmp_path, sandbox, is_clean, is_trusted
):
    Path("builds").mkdir()
    machine = Machine(Builder(BuildCache(tmp_path / "builds"), sandbox))
    revision = revision_of(project, 1, wrapper("echo 1"))
    stored_in_format_1(machine, revision, is_clean)

    probe = machine.build(revision, silent, Wanted(allows_stale=True))
    assert (probe.cached, probe.may_be_stale) == (True, not is_trusted)
    assert output_of(machine, revision, probe.key) == "1"
    assert machine.build(revision, silent).cached == is_trusted


def test_an_earlier_releases_build_that_names_its_checkout_is_not_used(project, home):
    revision = revision_of(project, 1, wrapper("echo 1"))
    old_key = stored_in_format_1(Machine(), revision)
    script(home / "cache/builds" / old_key / "files/build/opt", f"{home}/cache/checkouts/0/opt")

    assert not Machine().build(revision, silent, Wanted(allows_stale=True)).cached


def test_a_crash_in_a_shared_library_is_a_regression_without_artifacts(project):
    cmake = """
        cmake_minimum_required(VERSION 3.20)
        project(x C)
        add_library(passes SHARED passes.c)
        add_executable(opt main.c)
        target_link_libraries(opt passes)
    """
    passes = 'char *engine(void) { return "mlir-opt-%s"; }'
    files = {
        "build.sh": "cmake -G Ninja -B build && ninja -C build",
        "CMakeLists.txt": cmake,
        "main.c": "#include <unistd.h>\nchar *engine(void);\n"
        "int main(int n, char **words) { return execvp(engine(), words); }",
        "tests/a.mlir": corpus_test("dead-values-external-call"),
    }
    base = project.commit(files=files | {"passes.c": passes % 22})
    head = project.commit(files={"passes.c": passes % 19})
    sides = ["--base", base, "--head", head, "--jobs", 1]
    found = passblame("compare", "--repo", project.folder, *sides, "--json").json

    assert (found["results"][0]["verdict"], found["same_binary"]) == ("regressed", False)
    assert not found["head"]["build"]["is_clean"]  # an edited source needs no empty folder
