"""Console text as it stands in a bug report: behind prompts, over several lines, among output."""

import re
import shutil
from collections.abc import Sequence

from compiler.commands.shell import PREFIXES
from compiler.commands.stages import is_known_program
from compiler.support.text import decode, without_colour

# What phones and word processors make of the characters that a command needs.
TYPOGRAPHY = str.maketrans(
    {"\u201c": '"', "\u201d": '"', "\u2018": "'", "\u2019": "'", "\u2014": "--", "\u00a0": " "}
)

# After one of these comes a program, even one that is neither known by name nor installed.
_USUAL_PROMPT = re.compile(
    r"[ \t]*+(?:(?:\([\w.-]++\) )?(?:\[?[\w.-]++@[^\n$#%]{1,200}[$#%]|[\w~/.-]*+ ?\$"
    r"|\u279c ++\S++(?: git:\(\S+\))?(?: \u2717)?|[%>\u276f]) |//+ *+RUN:)"
)
_LONGEST_PROMPT = 300
# Windows puts no space after its prompt, and nor do some people.
_WORD = re.compile(r"[A-Z]:\\[^>]*+>|^[$%>]++(?=[a-z./])|\S++")
# A prompt's last character: one of the shells' own, or a symbol beyond ASCII, such as an arrow.
_SIGN = r"[$#%>+\u03bb]|[^\w\0-\x7f]"
# A flag, an operator, a variable, an input or a message's colon shows that no prompt is going on.
_NEVER_IN_A_PROMPT = re.compile(r"^--?\w|^[|&;<]|=|\.mlir\b|^(?:error|note|warning):")
_STACK_DUMP = re.compile(r"[ \t]*+(?:\d++\.[ \t]++)?Program arguments: ")
_INTRODUCTION = re.compile(r"\A[A-Za-z][A-Za-z ]{0,60}:\s++(?:`([^`]++)`\W*+\Z)?")
# These start the program that is named after them.
_LAUNCHER = re.compile(
    r"(?m)(?:^|(?<=[|&;]))[ \t]*+"
    r"(?:gdb\b.{0,200}? --args |lldb -- |valgrind(?: -\S++)*+ |timeout \d\S*+ "
    r"|bazel run .{0,200}?:(?=[\w-]++ )([\w-]++ )(?:-- )?)"
)
_COMMENT = re.compile(r"(?m)^[ \t]*+#.*\n?")


def command_lines(text: str, only_prompted: bool = False, is_users: bool = False) -> str:
    """Extract the shell commands from pasted console text, without prompts or output.

    With `is_users`, the text is known to be a command, and is for the programs on this PATH.
    """
    text = without_colour(decode(text.encode("utf-8", "replace"))).translate(TYPOGRAPHY)
    text = re.sub(r"(?m)^ *+```.*\n?", "", text)
    # Where every command stands behind a `#`, that is root's prompt and begins no comment.
    bare = _COMMENT.sub("", text)
    is_roots = not any(_before_program(line, False) is not None for line in bare.split("\n"))
    is_roots = is_roots and any(_prompt_of(line, False) for line in _COMMENT.findall(text))
    text = re.sub(r"\\[ \t]*+\n(?:> |//+ *+RUN:)?", "", text if is_roots else bare).strip()
    lines = text.split("\n")
    # A stack dump repeats the command that was typed.
    dumped = [line[found.end() :] for line in lines if (found := _STACK_DUMP.match(line))]
    if commands := _prompted(lines, is_users) or dumped:
        return _LAUNCHER.sub(r"\1", "\n".join(commands))
    if only_prompted:
        return ""
    text = _INTRODUCTION.sub(r"\1", text).strip("`")
    if _prompt_of(text.partition("\n")[0], is_users):
        return command_lines(text, is_users=is_users)
    # Backslashes get lost in Markdown.
    lines = re.sub(r"\n\s*+(?=[-|]|&&)", " ", text).split("\n")
    lines = [_without_lead(line) for line in lines] if is_users else lines
    return _LAUNCHER.sub(r"\1", "\n".join(lines))


def _prompted(lines: Sequence[str], is_users: bool) -> list[str]:
    """Return the commands that stand behind a prompt. The other lines are their output."""
    prompts = [_prompt_of(line, is_users) for line in lines]
    seen = list(dict.fromkeys(filter(None, prompts)))[:20]
    found = (
        own or next(filter(line.startswith, seen), "")
        for line, own in zip(lines, prompts, strict=True)
    )
    return [line[len(own) :] for line, own in zip(lines, found, strict=True) if own]


def _prompt_of(line: str, is_users: bool) -> str:
    before = _before_program(line, is_users) or ""
    if re.fullmatch(_SIGN, before.rstrip()[-1:]):
        return before
    return usual[0] if (usual := _USUAL_PROMPT.match(line)) else ""


def _without_lead(line: str) -> str:
    """Drop the words before a line's program that end in no sign, such as `[me@box build]`."""
    if _before_program(line, is_users=True) == "":
        return line
    # Many words of prose are on PATH, so only a name counts here.
    return line[len(_before_program(line, is_users=False) or "") :]


def _before_program(line: str, is_users: bool) -> str | None:
    """Return what stands before the first word of a line that is a program, or None if none is."""
    words = list(_WORD.finditer(line, 0, _LONGEST_PROMPT))
    for word, after in zip(words, [*(each[0] for each in words[1:]), ""], strict=False):
        # A prompt may show a folder that is called `test` or `mlir-opt`.
        is_folder = after != ">" and re.fullmatch(_SIGN, after)
        is_installed = is_users and shutil.which(word[0])
        if (is_installed or _begins_a_command(line[word.start() :], word[0])) and not is_folder:
            return line[: word.start()]
        if _NEVER_IN_A_PROMPT.search(word[0]):
            break
    return None


def _begins_a_command(rest: str, word: str) -> bool:
    is_lead = word in PREFIXES or _LAUNCHER.match(rest) or re.match(r"[A-Z_]++=", word)
    return is_known_program(word) or bool(is_lead)
