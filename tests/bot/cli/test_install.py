"""Installed far from the checkout, passblame has all that it needs."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT, corpus_case, git, passblame, script


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_it_works_when_installed(tmp_path, source):
    copy, target = tmp_path / "copy", tmp_path / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    for command in (["init"], ["add", "."], ["commit", "--message", "Copy"]):
        git(copy, *command)
    package = f"git+file://{copy}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy], check=True)
        [package] = tmp_path.glob("passblame-*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", target], check=True)
    install = ["install", "--no-compile", "--constraint", ROOT / "requirements.lock", package]
    subprocess.run([*pip, "--python", target / "bin/python", *install], check=True)
    shutil.rmtree(copy)

    program = target / "bin/passblame"
    file, pipeline = corpus_case("dedupe-function-constant")
    traced = passblame("trace", file, "--tool", "mlir-opt-19", "--", pipeline, program=program)
    assert traced.first_line.startswith("Verifier error: duplicate-function-elimination")
    tools = ["--base-tool", "mlir-opt-19", "--head-tool", "mlir-opt-22"]
    compared = passblame("compare", file, *tools, "--markdown", "--", pipeline, program=program)
    assert compared.first_line.startswith("**Fixed:**")


def test_a_users_own_packages_of_the_same_names_do_not_replace_ours(tmp_path, monkeypatch):
    for name in ("bot", "compiler", "templates", "workers"):
        (tmp_path / "own" / name).mkdir(parents=True)
        (tmp_path / "own" / name / "__init__.py").write_text("OWNER = 'the user'")
    (tmp_path / "own/sitecustomize.py").write_text("import compiler")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "own"))
    # The user's compiler must still get the user's package.
    uses_own = f"{sys.executable} -c 'import compiler; compiler.OWNER' || exit"
    tool = script("my-opt", f'{uses_own}\nexec mlir-opt-19 "$@"')
    file, pipeline = corpus_case("dedupe-function-constant")
    traced = passblame("trace", file, "--tool", tool, "--", pipeline)
    assert traced.first_line.startswith("Verifier error: duplicate-function-elimination")
