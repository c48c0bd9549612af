"""Bytes from users and compilers, as text."""

import codecs


def decode(data: bytes) -> str:
    """Decode a text file as editors and shells save it: UTF-8, or UTF-16 with its mark."""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def shorten(text: str, limit: int) -> str:
    """Cut the middle out of a long text: an op's types and a log's last words are at the end."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]} … {text[-(limit // 2) :]}"
