"""Bytes from users and compilers, as text."""

import codecs
import io
import re

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;]*+[A-Za-z]")


def encoding_of(start: bytes) -> str:
    """Editors and shells save text as UTF-8, or as UTF-16 with its mark."""
    return "utf-16" if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def decode(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding_of(data), "replace").read()


def without_colour(text: str) -> str:
    return _ESCAPE_SEQUENCE.sub("", text) if "\x1b" in text else text


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text: an op's types and a log's last words are at the end."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
