"""A report as the JSON that programs rely on."""

import msgspec

from workers.flows.trace_report import TraceReport


def to_json(report: msgspec.Struct) -> str:
    document = msgspec.to_builtins(report)
    if isinstance(report, TraceReport):
        # A program that expects one trace reads the worst part of a split test.
        parts = document["traces"]
        document = msgspec.to_builtins(report.ranked[0]) | ({"parts": parts} if parts[1:] else {})
        document["unchecked"] = msgspec.to_builtins(report.unchecked)
    if reduction := document.pop("reduction", None):
        reduction["stages"] = reduction.pop("command")  # that key names the subcommand
        document |= reduction
    for field in ("state", "evidence"):  # a sweep's own records
        document.pop(field, None)
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"
