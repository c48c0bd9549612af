"""Rules of the layout that import-linter cannot hold."""

import re

from tests.helpers import ROOT

SOURCES = [
    path for package in ("bot", "compiler", "workers") for path in (ROOT / package).rglob("*.py")
]


def test_only_backends_and_the_reader_of_arguments_spell_a_compilers_flags():
    flag = re.compile(
        r"""f?["'](?:--)?(?:mlir-(?!opt|translate|runner|cpu)[a-z-]+|pass-pipeline|verify-each|dump-pass-pipeline|log-actions-to|split-input-file|verify-diagnostics)\b"""
    )
    spelling = {str(path.relative_to(ROOT)) for path in SOURCES if flag.search(path.read_text())}
    others = {name for name in spelling if not name.startswith("compiler/backends/")}
    assert others == {"compiler/commands/arguments.py"}


def test_every_note_has_its_wording():
    text = "".join(path.read_text() for path in SOURCES)
    codes = set(re.findall(r'Note\(\s*"([\w-]+)"', text)) - {"error-in-pass"}
    worded = re.findall(r"macro (\w+)", (ROOT / "templates/notes.j2").read_text())
    assert len(codes) > 10 and {code.replace("-", "_") for code in codes} <= set(worded)
