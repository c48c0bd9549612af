"""What a file of a commit is to its build, judged by its name."""

import re

_UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm", ".S", ".s")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".def", ".td", ".pdll")
_RULE = re.compile(
    r"(?:^|/)(?:CMakeLists\.txt|CMake\w*Presets\.json|\w*[Mm]akefile|meson\.build|BUILD|WORKSPACE)$"
    r"|\.(?:cmake|mk|ninja|bazel|bzl)$"
)
_TEST_OR_DOCUMENT = re.compile(
    r"\.(?:mlir|md|rst)$|(?:^|/)(?:README|LICENSE|NEWS|CHANGELOG|CODEOWNERS)[^/]*$"
    r"|(?:^|/)(?:tests?|docs?|\.github/workflows)/(?!.*\.sh$)"
)
_SCRIPTS = (".sh", ".bash", ".py")
# In a shell command, these come before a file that is run.
_BEFORE_A_SCRIPT = r"(?:^|[\n;&|(]|(?:sh|python[\d.]*|source|(?<!\S)\.)(?: +-\w+)* )\s*(?:\./)?"


def is_source(name: str) -> bool:
    return name.endswith(_UNITS) or is_header(name)


def is_header(name: str) -> bool:
    return name.endswith(_HEADERS)


def is_rule(name: str, command: str = "") -> bool:
    """Whether a file defines the build: a Makefile or the like, or a script that `command` runs."""
    is_run = name in command and re.search(rf"{_BEFORE_A_SCRIPT}{re.escape(name)}\b", command)
    return bool(is_run or _RULE.search(name))


def is_script(name: str) -> bool:
    return name.endswith(_SCRIPTS)


def is_test_or_document(name: str) -> bool:
    return _TEST_OR_DOCUMENT.search(name) is not None and not is_source(name) and not is_rule(name)
