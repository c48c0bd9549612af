"""Commands and files as reporters type and paste them, on our compilers and on other people's."""

import json
import re
import shutil

import pytest

from tests.helpers import BIN, CORPUS, ROOT, passblame, value_at

CASES = [
    pytest.param(folder, id=folder.name, marks=[pytest.mark.large_download] * is_foreign)
    for folder in sorted(
        it for kind in ("typed", "reported", "compilers") for it in CORPUS.glob(f"{kind}/*")
    )
    for is_foreign in [folder.parent.name == "compilers" and not folder.name.startswith("iree")]
]


def bin_folder(package):
    if package[1] == "iree-base-compiler==3.1.0":
        return str(ROOT / ".tools/iree-3.1.0/iree/compiler/_mlir_libs")
    is_ours = package[1].startswith("iree")
    return str(BIN if is_ours else ROOT / ".tools" / package[1] / "bin")


@pytest.mark.parametrize("folder", CASES)
def test_a_case_gets_its_answer(folder):
    case = json.loads((folder / "case.json").read_text())
    shutil.copy(folder / "input.mlir", ".")
    command, *rest = (re.sub(r"\{([\w-]+==[\w.]+)\}", bin_folder, word) for word in case["argv"])
    if case["expect"]:
        run = passblame(command, "--json", *rest)
        answer = {**run.json, "exit": run.status}
        assert {path: value_at(answer, path) for path in case["expect"]} == case["expect"]
    if "says" in case:
        report = passblame(command, *rest).out
        assert [words for words in case["says"] if words not in report] == []
