"""The CPU time and the memory that a run takes.

A sandbox does not hand on what its children used, and a child of passblame starts with our own peak
of memory as its own. So a small process of its own starts the program, and reports.
"""

import re
import sys

from msgspec.structs import replace

from compiler.host.process import Command, Finished, Launcher
from compiler.host.python import in_python

_METER = """
import os, sys
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
os.write(2, b"\\npassblame-meter %f %d\\n" % (used.ru_utime + used.ru_stime, used.ru_maxrss))
status = os.waitstatus_to_exitcode(status)
os._exit(status if status >= 0 else 128 - status)
"""
_BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024


def metered(launch: Launcher, command: Command) -> Finished:

    finished = launch(in_python(command, "-c", _METER, *command.argv))
    output, _, report = finished.output.rpartition("\npassblame-meter ")
    if (used := re.match(r"(\d{1,9}\.\d+) (\d{1,15})\n", report)) is None:
        return finished
    seconds, memory = float(used[1]), int(used[2]) * _BYTES_PER_UNIT
    return replace(finished, output=output, cpu_seconds=seconds, peak_memory=memory)
