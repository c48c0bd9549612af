"""Rules of the layout that import-linter cannot hold."""

import re

from compiler.checks import CHECKS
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


TEMPLATES = [path for path in (ROOT / "templates").rglob("*") if path.suffix in (".j2", ".html")]


def having(pattern, paths):
    return {str(path.relative_to(ROOT)) for path in paths if re.search(pattern, path.read_text())}


def test_only_the_checks_and_the_profiles_know_a_check_by_its_name():
    names = "|".join(f"{name}|{check.__name__}" for name, check in CHECKS.items())
    found = {name for name in having(names, SOURCES + TEMPLATES) if "/checks/" not in name}
    # The other is the text of the example configuration that `init` writes.
    assert found == {"compiler/project/profiles.py", "templates/config.j2"}


def test_a_backend_is_asked_what_it_can_do_and_never_for_its_class():
    classes = "Backend|ConfiguredDriver|Log|MlirCompiler|NoPasses|OptTool"
    assert not having(rf"isinstance\(.*\b(?:{classes})\b", SOURCES)


def test_the_flows_and_the_reducer_import_no_kind_of_regression():
    imports = r"compiler\.regressions\.(?!kind\b)"
    found = {name for name in having(imports, SOURCES) if "/regressions/" not in name}
    assert not found
