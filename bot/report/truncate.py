"""Cut Markdown down to what GitHub accepts, and leave nothing open."""

from compiler.support.markdown import fences_in

# GitHub may refuse more than 65,536 characters. This leaves room for the comment's marker.
LONGEST = 59_900

_NOTICE = "\n_The report is too long for GitHub, and was cut here._\n"


def truncate(text: str, limit: int = LONGEST) -> str:
    """Cut Markdown to `limit` bytes at a line's end, closing any open fence or `<details>`."""
    if len(text.encode()) <= limit:
        return text
    room = limit - len(_NOTICE)
    kept: list[str] = []
    folds, closers, text = 0, "", text[:limit]
    fenced = {line: f"{each.marker}\n" for each in fences_in(text) for line in each.lines}
    for number, line in enumerate(text.split("\n")):
        if number not in fenced:
            folds += line.startswith("<details>") - line.startswith("</details>")
        needed = fenced.get(number, "") + "\n</details>\n" * folds
        room -= len(line.encode()) + 1
        if room < len(needed):
            break
        kept.append(line)
        closers = needed
    return "".join(f"{line}\n" for line in kept) + closers + _NOTICE
