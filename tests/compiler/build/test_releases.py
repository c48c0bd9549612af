"""Releases from an index are revisions. Real pip installs these small wheels."""

import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers import corpus_case, passblame

FILE, PIPELINE = corpus_case("dedupe-function-constant")
RELEASES = {"1.0": 22, "1.1": 22, "1.2": 19, "1.10": 19, "2.0": 22}
# Each of these would fail, if it were taken.
YANKED, FOR_ANOTHER_PYTHON, NIGHTLY = "1.0.1", "1.0.2", "2.1.dev1"


def wheel(folder, version, mlir, tag="py3-none-any"):
    name, info = f"toycc-{version}-{tag}.whl", f"toycc-{version}.dist-info"
    code = f"import os, sys\nTOOL = 'mlir-opt-{mlir}'\n"
    files = {
        "toycc.py": f"{code}def main(): os.execvp(TOOL, [TOOL, *sys.argv[1:]])\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: toycc\nVersion: {version}\n"
        "Project-URL: Source, https://github.com/example/toycc\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntoy-opt = toycc:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / name, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    mark = 'data-yanked=""' * (version == YANKED)
    return f'<a href="{name}" {mark}>{name}</a>'


@pytest.fixture(autouse=True)
def index(tmp_path, monkeypatch):
    (folder := tmp_path / "index/toycc").mkdir(parents=True)
    links = [wheel(folder, *each) for each in (RELEASES | {YANKED: 19, NIGHTLY: 19}).items()]
    links.append(wheel(folder, FOR_ANOTHER_PYTHON, 19, "cp27-none-any"))
    (folder / "index.html").write_text("<!DOCTYPE html>" + "\n".join(links))
    monkeypatch.setenv("PIP_INDEX_URL", folder.parent.as_uri())
    call = f"subprocess.run([toycc.TOOL, {str(FILE)!r}, {PIPELINE!r}], check=True)"
    Path("repro.py").write_text(f"import subprocess, toycc\n{call}\n")


def on_releases(command, *flags):
    return passblame(command, "repro.py", "--tool", sys.executable, "--pip", *flags)


def test_every_change_is_told_and_drawn():
    run = on_releases("bisect", "toycc", "--every", "--html", "page.html")
    assert (run.status, run.first_line) == (
        0,
        "History: compiles on 1.0; verifier error after duplicate-function-elimination from 1.2; "
        "compiles from 2.0.",
    )
    assert "All 5 releases were tested." in run.out
    assert "https://github.com/example/toycc/compare/v1.10...v2.0" in run.out
    assert Path("page.html").read_text().count('<li class="') == 3


def test_a_bisection_steps_back_and_installs_only_what_it_probes(home):
    run = on_releases("bisect", "toycc", "--json")
    assert (run.json["culprit"], run.json["direction"]) == ("toycc==2.0", "fix")
    assert len(list(home.glob("cache/releases/*/site"))) == 2


def test_a_program_of_the_package_is_compared():
    flags = ["--pip", "toycc", "--tool", "toy-opt", "--base", "1.1", "--head", "1.2.0", "--json"]
    [result] = passblame("compare", FILE, *flags, "--", PIPELINE).json["results"]
    assert (result["verdict"], result["head"]["outcome"]["replay"]["confirmed"]) == (
        "regressed",
        True,
    )


def test_a_package_finds_its_program_where_pip_would_put_it():
    own = "pathlib.Path(sysconfig.get_path('scripts'), 'toy-opt')"
    Path("repro.py").write_text(f"import pathlib, sysconfig\nassert {own}.is_file()\n")
    assert on_releases("trace", "toycc").status == 0


def test_a_release_comes_before_the_users_own_and_the_cache_is_bounded(home, monkeypatch):
    Path("own").mkdir()
    Path("own/toycc.py").write_text("raise SystemExit('the own one')")
    monkeypatch.setenv("PYTHONPATH", str(Path("own").absolute()))
    monkeypatch.setenv("PASSBLAME_RELEASES_MAX_GB", "0")
    assert on_releases("trace", "toycc").status == 0
    assert on_releases("trace", "toycc", "--pre").status == 1
    assert len(list(home.glob("cache/releases/*/site"))) == 1


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        ("trace", ["toycc==1.3"], "The nearest are 1.1, 1.2, 1.10, 2.0."),
        ("trace", ["tritn"], "Did you mean 'triton'?"),
        ("trace", ["toycc>1"], "NAME or NAME==VERSION"),
        ("bisect", ["toycc", "--old", YANKED], f"no release '{YANKED}'"),
        ("bisect", ["toycc", "--old", "2.0", "--new", "1.0"], "2.0 is not older than 1.0"),
    ],
)
def test_a_mistake_gets_a_short_message(command, flags, words):
    run = on_releases(command, *flags)
    assert (run.status, words in run.err) == (2, True), run.err
