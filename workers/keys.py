"""The bytes that a step's key, a journal's name and a sweep's inputs are hashed from.

Stored results are found by those hashes, so they must not change when a struct gains a field. A
field is therefore left out while it has its default, unless format 1 already spelled it out. A new
field must not be encoded under one of those names. A reproducer's `part` is left out too, as it
only says where in its test the reproducer stands.
"""

from functools import cache

import msgspec
from msgspec import Struct

_IN_FORMAT_1 = frozenset(
    """
    also-exempt args artifacts attempt checks compare content diffs driver dumps enabled env
    evidence exempt exempt-types expected_errors features fetch fetch_from first forbid-ops
    forbid-types from inputs later_stage limits max_builds memory-gb mounts old path patterns
    plain_runs problem revert scratch-gb settings substitutions suffix timeout trusted trusted_from
    try_first until verify_revert workers
    """.split()  # noqa: SIM905
)
_SCALARS = frozenset({str, bytes, int, float, bool, type(None)})


def stable_bytes(value: object, *, sorts_dicts: bool = False) -> bytes:
    return msgspec.json.encode(_plain(value, sorts_dicts))


def _plain(value: object, sorts_dicts: bool) -> object:
    if type(value) in _SCALARS:  # nearly all are, and this test is the quickest
        return value
    if isinstance(value, Struct):
        config = value.__struct_config__
        fields = {config.tag_field: config.tag} if config.tag else {}
        for name, encoded_name, default in _fields(type(value)):
            if (own := getattr(value, name)) != default:
                fields[encoded_name] = _plain(own, sorts_dicts)  # type: ignore[assignment]
        return fields
    if isinstance(value, dict):
        keys = sorted(value) if sorts_dicts else value
        return {key: _plain(value[key], sorts_dicts) for key in keys}
    if isinstance(value, (list, tuple)):
        return [_plain(each, sorts_dicts) for each in value]
    return value


@cache
def _fields(kind: type[Struct]) -> list[tuple[str, str, object]]:
    """List each field's name, its encoded name, and the default at which a hash leaves it out."""

    def left_out_at(field: msgspec.structs.FieldInfo) -> object:
        if field.encode_name in _IN_FORMAT_1:
            return msgspec.NODEFAULT
        has_factory = field.default_factory is not msgspec.NODEFAULT
        return field.default_factory() if has_factory else field.default

    fields = msgspec.structs.fields(kind)
    return [(f.name, f.encode_name, left_out_at(f)) for f in fields if f.name != "part"]
