"""The forms in which MLIR's printer is asked for IR."""

from collections.abc import Sequence

ONE_THREAD = "--mlir-disable-threading"
TIMING = "--mlir-timing"
# Local scope puts each location on its op.
READABLE = ("--mlir-print-debuginfo", "--mlir-print-local-scope")
# Generic form spells out every value's type, and prints without verifying.
WHOLE_IR = ("--mlir-print-op-generic", *READABLE)
FOR_CHECKS = (ONE_THREAD, *WHOLE_IR, "--mlir-elide-elementsattrs-if-larger=256")
LEFT_OUT = "dense_resource<"  # marks a constant whose values a dump does not hold
FOR_ANOTHER_RUN = (ONE_THREAD, *WHOLE_IR[:2])

BEFORE_EVERY_PASS, AFTER_EVERY_PASS = "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"
AROUND_EVERY_PASS = (BEFORE_EVERY_PASS, AFTER_EVERY_PASS)


def dump_flags(*, after: Sequence[str] | None, before: bool, of_module: bool) -> list[str]:
    """Return the flags that dump changed IR after these passes, or all, and maybe before each."""
    chosen = AFTER_EVERY_PASS if after is None else f"--mlir-print-ir-after={','.join(after)}"
    flags = [chosen, "--mlir-print-ir-after-change", *[BEFORE_EVERY_PASS] * before]
    return flags + ["--mlir-print-ir-module-scope"] * of_module
