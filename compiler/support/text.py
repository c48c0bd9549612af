"""Bytes from users and compilers, as text."""

import bisect
import codecs
import io
import re
from collections.abc import Sequence

Span = tuple[int, int]

# No IR has this character, so a cut cannot pass for a part of an op or a type.
_CUT = " … "
_MOST_SPANS = 4
_TOKEN_PART = re.compile(r"[\w.%+-]{0,24}+(?![\w.%+-])")
_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")


def encoding_of(start: bytes) -> str:
    """Return a file's encoding from its first bytes: UTF-16 if it has that mark, else UTF-8."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decode(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace").read()


def without_colour(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text


def shorten(text: str, limit: int, keep: Sequence[Span] = ()) -> str:
    """Cut a text to `limit` characters, besides the marks of the cuts.

    The spans of `keep` stay, the most important first, and of a very long span its two ends. The
    room that is left goes to the text around them, and to the start and the end of the whole.
    """
    if len(text) <= limit:
        return text
    keep = list(dict.fromkeys(keep))[:_MOST_SPANS]
    half = limit // (3 * len(keep) or 1)
    ends = [each for a, b in keep for each in ((a, min(a + half, b)), (max(b - half, a), b))]
    spans = sorted([(0, 0), *ends, (len(text), len(text))])

    def size(margin: int) -> int:
        return sum(end - start for start, end in _widened(text, spans, margin, to_tokens=False))

    margin = bisect.bisect(range(1, limit), limit, key=size)
    return _CUT.join(text[a:b] for a, b in _widened(text, spans, margin, to_tokens=bool(keep)))


def _widened(text: str, spans: Sequence[Span], margin: int, to_tokens: bool) -> list[Span]:
    """Widen each span by `margin` characters, and merge overlaps. `to_tokens` splits no token."""
    merged: list[Span] = []
    reach = -1  # of the spans so far, with their whole margins
    for start, end in spans:
        left, right = max(start - margin, 0), min(end + margin, len(text))
        is_joined, reach = left <= reach, max(reach, right)
        if to_tokens and left:
            left += _partial_token(text[left - 1 : start])
        if to_tokens and right < len(text):
            right -= _partial_token(text[end : right + 1][::-1])
        if is_joined:
            merged[-1] = merged[-1][0], max(merged[-1][1], right)
        else:
            merged.append((left, right))
    return merged


def _partial_token(text: str) -> int:
    """Return the length of the token that starts `text`, less its first character."""
    token = _TOKEN_PART.match(text)
    return max(token.end() - 1, 0) if token else 0


def differing_spans(old: str, new: str) -> tuple[Span, Span]:
    """Return, for each text, the span from the first character that differs to the last."""
    from rapidfuzz.distance import Postfix, Prefix  # few runs need it

    start = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[start:], new[start:])
    return (start, len(old) - tail), (start, len(new) - tail)
