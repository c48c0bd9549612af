"""Read a line of shell into its programs, their words and their redirections. Nothing is run."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from compiler.commands.variables import reference
from compiler.support.errors import PassblameError

LONGEST_LINE = 100_000

_TOKEN = re.compile(
    r"""(?P<space>[ \t]++)|(?P<comment>\#[^\n]*+)"""
    r"""|(?P<operator>\d?>&[\d-]|[\d&]?>>?&?|<<+|<|\|[|&]?|&&?|[;\n])"""
    r"""|(?P<word>(?:'[^']*+'|"(?:[^"\\]|\\.)*+"|\\.|[^ \t\n'"\\|&;<>])++)""",
    re.DOTALL,
)
_PIECE = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\(.)|([^'"\\]++)""", re.DOTALL)
_VARIABLE = re.compile(r"""\\([$"\\`])|\$(?:([A-Za-z_]\w*+)|\{(\w++)\})|(\$\(|`)""")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=(.*)", re.DOTALL)
# These only change how the program after them is run, or what its exit status means.
PREFIXES = frozenset({"not", "--crash", "env", "export", "time", "command", "exec", "nice", "!"})


@dataclass
class Call:
    """One program on a line."""

    words: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    is_piped_into: bool = False
    stdin: str | None = None
    stdout: str | None = None


def calls(text: str, variables: Mapping[str, str] | None = None) -> Iterator[Call]:
    """Split a shell line into its programs, each with its words, variables and redirections.

    With no `variables`, a `$` stays as it is. In `NAME=$VALUE` it stays too, as it may be a secret.
    """
    if len(text) > LONGEST_LINE:
        raise PassblameError(f"a command is longer than {LONGEST_LINE:,} characters.")
    references = {name: reference(name) for name in variables or ()}
    assigned: dict[str, str] = {}
    values, own_values = dict(variables or {}), dict[str, str]()  # for the words of a command
    call, redirection = Call(), ""
    for kind, token in _tokens(text + "\n"):
        if kind == "word":
            word = _unquoted(token, None if variables is None else values)
            if redirection == "<":
                call.stdin = word
            elif redirection:
                call.stdout = call.stdout if redirection[0] == "2" else word
            elif not call.words and (assignment := _ASSIGNMENT.fullmatch(word)):
                shown = _unquoted(token, None if variables is None else references | assigned)
                call.env[assignment[1]] = shown.partition("=")[2]
                own_values[assignment[1]] = assignment[2]
            elif variables is not None and re.fullmatch(r"\$\{?\w+\}?", token):
                call.words += word.split()
            elif call.words or word not in PREFIXES:
                call.words.append(word)
            redirection = ""
        elif token.startswith("<<"):
            raise PassblameError("the command has a here-document. Save that as a file instead.")
        elif "<" in token or ">" in token:
            redirection = "" if re.search(r"&[\d-]$", token) else token
        elif call.words:
            call.env = assigned | call.env
            yield call
            call, own_values = Call(is_piped_into=token in ("|", "|&")), {}
        elif call.env:
            assigned, values, call = assigned | call.env, values | own_values, Call()


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    index = 0
    while index < len(text):
        match = _TOKEN.match(text, index)
        if match is None:
            raise PassblameError("the command has no closing quotation mark.")
        index = match.end()
        if match.lastgroup in ("word", "operator"):
            yield match.lastgroup or "", match.group()


def _unquoted(word: str, variables: Mapping[str, str] | None) -> str:
    def expand(match: re.Match[str]) -> str:
        escaped, name = match.group(1), match.group(2) or match.group(3)
        if escaped or variables is None:
            return escaped or match.group()
        if not name:
            raise PassblameError(
                "the command runs another inside itself. Paste its result instead."
            )
        if name not in variables:
            raise PassblameError(
                f"the command uses ${name}, which is not set. Set it, or spell it out."
            )
        return variables[name]

    return "".join(
        single + escaped + _VARIABLE.sub(expand, double + bare)
        for single, double, escaped, bare in _PIECE.findall(word)
    )
