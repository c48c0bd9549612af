"""Find the fenced blocks of a Markdown text."""

import re
from typing import NamedTuple


class Fence(NamedTuple):
    lines: range  # from its opening line to its last line of content
    marker: str
    language: str
    content: str


def fences_in(text: str) -> list[Fence]:
    if "```" not in text and "~~~" not in text:
        return []
    from markdown_it import MarkdownIt  # slow to load, and few inputs have a fence

    tokens = MarkdownIt("zero").enable(["fence", "code"]).parse(text)
    found = []
    for it in tokens:
        if it.type == "fence" and it.map:
            lines = range(it.map[0], it.map[0] + 1 + len(re.findall(r".*\n|.+", it.content)))
            found.append(Fence(lines, it.markup, it.info.strip().lower(), it.content))
    return found
