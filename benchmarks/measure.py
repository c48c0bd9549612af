"""What one command costs, its children included."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

_SECONDS_BETWEEN_SAMPLES = 0.05


@dataclass
class Cost:
    cpu: float = 0
    wall: float = 0
    memory: int = 0  # of the largest process
    own_memory: int = 0  # of the command's own process
    scratch: int = 0
    status: int = 0
    out: str = ""


def measure(command, folder):
    """Runs it in an empty folder, which is also its TMPDIR. Nothing is kept between two runs."""
    cost, done = Cost(), threading.Event()
    scratch = Path(tempfile.mkdtemp(dir=folder))
    env = {**os.environ, "TMPDIR": str(scratch), "PASSBLAME_HOME": str(folder / "home")}
    env["LLVM_DISABLE_SYMBOLIZATION"] = "1"
    with tempfile.TemporaryFile(dir=folder) as out:
        started = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=subprocess.DEVNULL, cwd=scratch, env=env
        )
        sampler = threading.Thread(target=_sample, args=(process.pid, scratch, cost, done))
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        cost.wall = time.monotonic() - started
        done.set()
        sampler.join()
        cost.status = process.returncode = os.waitstatus_to_exitcode(status)
        cost.cpu, cost.memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10
        out.seek(0)
        cost.out = out.read().decode()
    cost.scratch = max(cost.scratch, _size(scratch))
    shutil.rmtree(scratch)
    shutil.rmtree(folder / "home/cache/evidence", ignore_errors=True)
    return cost


def _sample(pid, scratch, cost, done):
    while not done.wait(_SECONDS_BETWEEN_SAMPLES):
        with contextlib.suppress(OSError, IndexError):
            peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
            cost.own_memory = int(peak) << 10
        cost.scratch = max(cost.scratch, _size(scratch))


def _size(folder):
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                size += Path(parent, name).stat().st_size
    return size
