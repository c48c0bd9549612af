"""The `// RUN:` lines of a LIT test. They are parsed, and never given to a shell."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from compiler.arguments import without
from compiler.errors import PassblameError

_RUN = re.compile(r"^[ \t]*//+[ \t]*RUN:(.*)$", re.MULTILINE)
_REDIRECTION = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*+"|(?<!\S)(\d?>&\d|\d(?=>))""")
_SUBSTITUTION = re.compile(r"%(?:\{[^{}]*\}|[A-Za-z_]\w*%?|%)")
_HELPERS = frozenset(
    {"FileCheck", "cat", "cmp", "cp", "diff", "echo", "grep", "mkdir", "rm", "sed", "split-file"}
)
_LONGEST = 100_000


def run_lines(text: str) -> list[str]:
    """The RUN lines, with continued ones joined."""
    lines: list[list[str]] = []
    continued = False
    for match in _RUN.finditer(text):
        line = match.group(1).strip()
        if not continued:
            lines.append([])
        continued = line.endswith("\\")
        lines[-1].append(line.removesuffix("\\"))
    return ["".join(parts) for parts in lines]


def compiler_arguments(
    text: str, substitutions: Mapping[str, str], folder: str = "."
) -> list[str] | None:
    """The arguments of the first RUN command that compiles the file, less the file itself."""
    for line in run_lines(text):
        if len(line) > _LONGEST:
            raise PassblameError(f"a RUN line is longer than {_LONGEST:,} characters.")
        for name, value in substitutions.items():
            line = line.replace(name, value)
        fed_by_cat = False
        for words in _commands(line):
            program = PurePosixPath(words[0]).name
            if program not in _HELPERS and ("%s" in words or fed_by_cat):
                args = without(words[1:], lambda flag: flag == "o")
                return [_substitute(word, folder) for word in args if word not in ("%s", "-")]
            fed_by_cat = words == ["cat", "%s"]
    return None


def _commands(line: str) -> Iterator[list[str]]:
    """The commands of a line, without `not`, `env` and the redirections of output."""
    line = _REDIRECTION.sub(lambda match: "" if match.group(1) else match.group(), line)
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        tokens = iter([*lexer, ";"])
    except ValueError as error:
        raise PassblameError(f"the RUN line cannot be read: {str(error).lower()}.") from None
    words: list[str] = []
    for token in tokens:
        if token in ("|", "|&", "||", "&&", ";"):
            if words:
                yield words
            words = []
        elif token in (">", ">>", "&>", ">&"):
            next(tokens, None)
        elif token != "<" and (words or not _is_prefix(token)):
            words.append(token)


def _is_prefix(word: str) -> bool:
    return word in ("not", "--crash", "env") or "=" in word


def _substitute(word: str, folder: str) -> str:
    def expand(match: re.Match[str]) -> str:
        known = {"%S": folder, "%p": folder, "%%": "%"}
        if match.group() in known:
            return known[match.group()]
        raise PassblameError(
            f"the RUN line uses the substitution '{match.group()}'. Give its value in the "
            "[lit.substitutions] table of .passblame.toml, or the arguments after `--`."
        )

    return _SUBSTITUTION.sub(expand, word)
