"""Redis's replies, typed."""

from typing import TypeVar, cast

import msgspec

Record = TypeVar("Record", bound=msgspec.Struct)


def text(reply: object) -> str | None:
    return None if reply is None else cast(bytes, reply).decode()


def texts(reply: object) -> list[str]:
    return sorted(each.decode() for each in cast(list[bytes], reply))


def table(reply: object) -> dict[str, bytes]:
    """Decode the keys of a Redis hash, and sort by them."""
    return {name.decode(): data for name, data in sorted(cast(dict[bytes, bytes], reply).items())}


def record(reply: object, kind: type[Record]) -> Record | None:
    return msgspec.json.decode(cast(bytes, reply), type=kind) if reply else None
