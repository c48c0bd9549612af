"""What a file of a commit is to its build, judged by its name."""

import re

_UNITS = (".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".mm", ".S", ".s")
_GENERATOR_INPUTS = (".def", ".td", ".pdll")
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", *_GENERATOR_INPUTS)
_RULE = re.compile(
    r"(?:^|/)(?:CMakeLists\.txt|CMake\w*Presets\.json|\w*[Mm]akefile|meson\.build|BUILD|WORKSPACE)$"
    r"|\.(?:cmake|mk|ninja|bazel|bzl)$"
)
_TEST_OR_DOCUMENT = re.compile(
    r"\.(?:mlir|md|rst|png|jpg|svg)$|(?:^|/)(?:README|LICENSE|NEWS|CHANGELOG|CODEOWNERS)[^/]*$"
    r"|(?:^|/)\.(?:gitignore|mailmap|editorconfig|clang-\w+|pre-commit-config.yaml|passblame.toml)$"
    r"|(?:^|/)(?:tests?|docs?|\.github/workflows)/(?!.*\.sh$)"
)
_SCRIPTS = (".sh", ".bash", ".py")
# In a shell command, these come before a file that is run.
_BEFORE_A_SCRIPT = r"(?:^|[\n;&|(]|(?:sh|python[\d.]*|source|(?<!\S)\.)(?: +-\w+)* )\s*(?:\./)?"


def is_source(name: str) -> bool:
    return is_unit(name) or is_header(name)


def is_unit(name: str) -> bool:
    return name.endswith(_UNITS)


def is_header(name: str) -> bool:
    return name.endswith(_HEADERS)


def is_generator_input(name: str) -> bool:
    return name.endswith(_GENERATOR_INPUTS)


def is_rule(name: str, command: str = "") -> bool:
    """Whether a file defines the build: a Makefile or the like, or a script that `command` runs."""
    is_run = name in command and re.search(rf"{_BEFORE_A_SCRIPT}{re.escape(name)}\b", command)
    return bool(is_run or _RULE.search(name))


def is_script(name: str) -> bool:
    return name.endswith(_SCRIPTS)


def is_in_tests(name: str) -> bool:
    return re.search(r"(?:^|/)(?:tests?|docs?)/", name) is not None


def is_test_or_document(name: str) -> bool:
    return _TEST_OR_DOCUMENT.search(name) is not None and not is_source(name) and not is_rule(name)
