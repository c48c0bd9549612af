"""Cut Markdown down to what GitHub accepts, and leave nothing open."""

import re

# GitHub may refuse more than 65,536 characters. This leaves room for the comment's marker.
LONGEST = 59_900

_NOTICE = "\n_The report is too long for GitHub, and was cut here._\n"
_FENCE = re.compile(r"`{3,}(?=\w*$)")


def truncate(text: str, limit: int = LONGEST) -> str:
    """Keeps whole lines from the top, where the answer is."""
    if len(text.encode()) <= limit:
        return text
    room = limit - len(_NOTICE)
    kept: list[str] = []
    fence, folds, closers = "", 0, ""
    for line in text.split("\n"):
        if fence:
            fence = "" if line == fence else fence
        elif opening := _FENCE.match(line):
            fence = opening.group()
        else:
            folds += line.startswith("<details>") - line.startswith("</details>")
        needed = (f"{fence}\n" if fence else "") + "\n</details>\n" * folds
        room -= len(line.encode()) + 1
        if room < len(needed):
            break
        kept.append(line)
        closers = needed
    return "".join(f"{line}\n" for line in kept) + closers + _NOTICE
