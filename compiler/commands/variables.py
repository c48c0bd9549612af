"""Keep the values of the user's variables out of commands that are shown, saved and posted.

A command holds `${NAME}` in their place, and the value goes in only as the compiler starts.
"""

import os
import re
import shlex
from collections.abc import Container, Mapping

from msgspec.structs import replace

from compiler.host.process import Command, Finished, Launcher

_REFERENCE = re.compile(r"\$\{(\w++)\}")
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|(?:API)?KEY|PAT|AUTH)(?:_|$)", re.I
)
_WORD_OR_PATH = re.compile(r"[a-z-]++|/.*")
# A shorter value is no secret, and would be found in text that has nothing to do with it.
_SHORTEST_SECRET = 8


def reference(name: str) -> str:
    return f"${{{name}}}"


def references_in(text: str) -> list[str]:
    return _REFERENCE.findall(text)


def secrets_among(variables: Mapping[str, str]) -> dict[str, str]:
    """Pick the environment variables that hold secrets, judged by names such as `*_TOKEN`."""
    named = {name: variables[name] for name in filter(_SECRET_NAME.search, variables)}
    return {
        n: it for n, it in named.items() if len(it) >= _SHORTEST_SECRET and not references_in(it)
    }


def own_secrets() -> dict[str, str]:
    """Pick the secret variables of this process that can be looked for in any text.

    A plain word or a path is left out, since it would also be found where it means something else.
    """
    secrets = secrets_among(os.environ).items()
    return {name: value for name, value in secrets if not _WORD_OR_PATH.fullmatch(value)}


def run_hiding(secrets: Mapping[str, str], launch: Launcher, command: Command) -> Finished:
    """Run a command, with `${NAME}` in place of each secret's value in its error output."""
    listener = command.on_output or (lambda _: None)
    references = {os.fsencode(value): reference(name).encode() for name, value in secrets.items()}
    longest = max(map(len, references), default=0)
    held = b""

    def on_output(data: bytes) -> None:
        nonlocal held
        data = held + data
        for value, name in references.items():
            data = data.replace(value, name)
        # A read may end inside a secret, so whatever could begin one waits for the next read.
        ends = (memoryview(data)[-length:] for length in range(min(longest, len(data)), 0, -1))
        held = next((bytes(it) for it in ends if any(v.startswith(it) for v in references)), b"")
        if len(held) < len(data):
            listener(data.removesuffix(held))

    finished = launch(replace(command, on_output=on_output))
    if held:
        listener(held)
    return replace(finished, output=with_references(finished.output, secrets))


def with_references(text: str, variables: Mapping[str, str]) -> str:
    for name, value in variables.items():
        text = text.replace(value, reference(name))
    return text


def with_values(text: str, variables: Mapping[str, str]) -> str:
    return _REFERENCE.sub(lambda it: variables.get(it[1], it[0]), text)


def quoted(word: str, names: Container[str]) -> str:
    """Quote a word for a shell, leaving each `${NAME}` in `names` for the shell to expand."""
    pieces, start = [], 0
    for found in (each for each in _REFERENCE.finditer(word) if each[1] in names):
        before = word[start : found.start()]
        pieces += [before and shlex.quote(before), f'"{found[0]}"']
        start = found.end()
    return "".join(pieces) + (shlex.quote(word[start:]) if word[start:] or not pieces else "")
