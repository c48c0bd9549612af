"""Run a stranger's code under bubblewrap: no network, no credentials, and only the listed files."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from compiler.host.disk import DiskWatchdog
from compiler.host.limits import SandboxWatchdog
from compiler.host.process import Command, Finished, supervise
from compiler.support.errors import PassblameError

# Every build sees its checkout here, so that a build folder stays valid when it is copied.
CHECKOUT = Path("/checkout")

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--clearenv", "--proc", "/proc", "--dev", "/dev"),
)
_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/os-release", "/etc/debian_version"),
)
_FOR_THE_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/ssl/certs")
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}


class SandboxError(Exception):
    """The sandbox itself failed. That says nothing about what was to run in it."""


@dataclass(frozen=True)
class Sandbox:
    memory: int = 16 << 30  # that each process has in use
    file_size: int = 32 << 30
    processes: int = 4096
    scratch: int = 4 << 30
    stored_build: Path | None = None  # it is shown at `CHECKOUT`, where its files were made

    def __call__(self, command: Command) -> Finished:
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            raise SandboxError("bwrap is not installed (Debian's package is bubblewrap)")
        written = [command.cwd, command.stdout and command.stdout.parent, *command.writable]
        disk = DiskWatchdog(folder for folder in written if folder and folder.exists())
        watchdog = SandboxWatchdog(self.memory, self.processes, disk, command.watchdog)
        reader, writer = os.pipe()
        with os.fdopen(reader, "rb") as status:
            try:
                argv = [bwrap, "--json-status-fd", str(writer), *self._arguments(command, disk)]
                # The sandbox can read bwrap's own environment, so it gets none.
                finished = supervise(replace(command, watchdog=watchdog), argv, {}, [writer])
            finally:
                os.close(writer)
            os.set_blocking(reader, False)
            has_exited = b'"exit-code"' in (status.read() or b"")
        # bwrap's own failure exits with 1, as a compiler's diagnostic does.
        if not has_exited and not finished.timed_out:
            raise SandboxError(finished.output.strip()[-500:] or "bwrap was killed")
        return finished

    def probe(self) -> None:
        finished = self(Command(["true"], timeout=30))
        if not finished.ok:
            raise SandboxError(finished.output.strip()[-500:] or "it cannot run `true`")

    def _arguments(self, command: Command, disk: DiskWatchdog) -> list[str]:
        args = list(_ISOLATION)
        for folder in ("/tmp", "/dev/shm"):  # their files are memory too
            args += ["--size", str(self.scratch), "--tmpfs", folder]
        for path in map(Path, _SYSTEM):
            if path.is_symlink() and path.parent == Path("/"):
                args += ["--symlink", str(path.readlink()), str(path)]
            else:
                args += ["--ro-bind-try", str(path), str(path)]
        if command.network:
            args += ["--share-net", *_binds("--ro-bind-try", list(map(Path, _FOR_THE_NETWORK)))]
        # /dev is the sandbox's own.
        readable = [path for path in command.readable if path != Path(os.devnull)]
        args += [*_binds("--ro-bind", readable), *_binds("--bind", command.writable)]
        if command.cwd is not None:
            args += ["--bind", str(command.cwd), str(CHECKOUT)]
        elif self.stored_build is not None:
            args += ["--ro-bind", str(self.stored_build), str(CHECKOUT)]
        args += ["--remount-ro", "/dev", "--remount-ro", "/"]
        args += ["--chdir", str(CHECKOUT) if command.cwd else "/tmp"]
        for name, value in {**ENVIRONMENT, **command.env}.items():
            args += ["--setenv", name, value]
        # Only a build's limit shrinks with the disk. A compiler that met it would seem to crash.
        file_size = disk.largest_file(self.file_size) if command.cwd else self.file_size
        limits = [f"--fsize={file_size}", f"--nproc={self.processes}"]
        return [*args, "--", "/usr/bin/prlimit", *limits, "--core=0", "--", *command.argv]


def check_mounts(mounts: Sequence[str], allowed: Sequence[Path]) -> None:
    for mount in mounts:
        real = Path(os.path.realpath(mount))
        if not Path(mount).is_absolute() or not any(real.is_relative_to(root) for root in allowed):
            raise PassblameError(
                f"the mount '{mount}' is not allowed here. "
                "The operator can list it in PASSBLAME_ALLOWED_MOUNTS."
            )
        if not real.exists():
            raise PassblameError(f"the mount '{mount}' does not exist on the worker.")


def _binds(flag: str, paths: Sequence[Path]) -> list[str]:
    return [word for path in dict.fromkeys(paths) for word in (flag, str(path), str(path))]
