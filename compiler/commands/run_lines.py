"""The `// RUN:` lines of a LIT test. They are parsed, and never given to a shell."""

import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from compiler.commands.arguments import without
from compiler.support.errors import PassblameError

_RUN = re.compile(r"^[ \t]*//+[ \t]*RUN:(.*)$", re.MULTILINE)
_REDIRECTION = r"""'[^']*'|"(?:[^"\\]|\\.)*+"|(?<!\S)(\d?>&\d|\d(?=>))"""
_SUBSTITUTION = r"%(?:\{[^{}]*\}|[A-Za-z_]\w*%?|%)"
_HELPERS = frozenset(
    {"FileCheck", "cat", "cmp", "cp", "diff", "echo", "grep", "mkdir", "rm", "sed", "split-file"}
)
_LONGEST = 100_000
_MOST_INVOCATIONS = 100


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


class Invocation(NamedTuple):
    args: tuple[str, ...] | None  # less the file itself
    later_stage: str = ""  # a command that its output is piped into, and that is not traced


def invocations(text: str, substitutions: Mapping[str, str], folder: str) -> list[Invocation]:
    """The RUN commands that compile the file with the test's compiler: the first one's."""
    found: dict[Invocation, None] = {}
    compiler = None
    for line in run_lines(text):
        if len(line) > _LONGEST:
            raise PassblameError(f"a RUN line is longer than {_LONGEST:,} characters.")
        for name, value in substitutions.items():
            line = line.replace(name, value)
        commands = list(_commands(line))
        for index, words in enumerate(commands):
            reads_file = "%s" in words or commands[index - 1 : index] == [["cat", "%s"]]
            if reads_file and not _is_helper(words) and compiler in (None, words[0]):
                compiler = words[0]
                args = without(words[1:], lambda flag: flag == "o")
                args = [_substitute(word, folder) for word in args if word not in ("%s", "-")]
                later = [each for each in commands[index + 1 :] if each[0] == compiler]
                is_piped = bool(later) and "%s" not in later[0] and len(later[0]) > 1
                found[Invocation(tuple(args), shlex.join(later[0]) if is_piped else "")] = None
        if len(found) > _MOST_INVOCATIONS:
            raise PassblameError(f"it has more than {_MOST_INVOCATIONS} RUN commands.")
    return list(found)


def compiler_name(text: str) -> str | None:
    """What a test calls its compiler."""
    commands = (words for line in run_lines(text) for words in _commands(line))
    name = next((words[0] for words in commands if not _is_helper(words)), "")
    return name if re.fullmatch(r"\w[\w.+-]*", name) else None


def _is_helper(words: list[str]) -> bool:
    return PurePosixPath(words[0]).name in _HELPERS


def _commands(line: str) -> Iterator[list[str]]:
    """The commands of a line, without `not`, `env` and the redirections of output."""
    line = re.sub(_REDIRECTION, lambda match: "" if match.group(1) else match.group(), line)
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

    return re.sub(_SUBSTITUTION, expand, word)
