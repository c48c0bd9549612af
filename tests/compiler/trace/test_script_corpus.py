"""Scripts on other people's real releases."""

import json
import subprocess

import pytest

from compiler.host.locks import locked
from tests.helpers import CORPUS, ROOT, passblame, value_at

WINDOWS_PYTHON = ROOT / "examples/npu/windows-python"
_WITH_FEW_DOWNLOADS = (
    "llvm-opt-crash",
    "triton-caught-assert",
    "triton-gather-assert",
    "iree-unpack-fixed",
)
CASES = [
    pytest.param(folder, id=folder.name, marks=[pytest.mark.large_download] * is_large)
    for folder in sorted(CORPUS.glob("scripts/*"))
    for is_large in [folder.name not in _WITH_FEW_DOWNLOADS]
]


@pytest.fixture
def wine(shared_folder):
    with locked(shared_folder / "wine.lock"):
        subprocess.run([WINDOWS_PYTHON, "--start"], check=True)
        yield
        subprocess.run([WINDOWS_PYTHON, "--stop"], check=True)


@pytest.mark.parametrize("folder", CASES)
def test_a_case_gets_its_answer(folder, shared_folder, monkeypatch, request):
    case = json.loads((folder / "case.json").read_text())
    if "{windows-python}" in case["argv"]:
        request.getfixturevalue("wine")
    monkeypatch.setenv("PASSBLAME_HOME", str(shared_folder / "releases-home"))
    monkeypatch.chdir(folder)
    argv = [WINDOWS_PYTHON if word == "{windows-python}" else word for word in case["argv"]]
    run = passblame(argv[0], "--json", *argv[1:])
    answer = {**run.json, "exit": run.status}
    assert {path: value_at(answer, path) for path in case["expect"]} == case["expect"]
    report = passblame(*argv).out if "says" in case else ""
    assert [words for words in case.get("says", ()) if words not in report] == []
