"""Starts programs on loopback with their output in a file, and ends them."""

import json
import multiprocessing
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil

from tests.helpers import ROOT, wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def tool(name):
    path = shutil.which(name, path=f"{ROOT}/.tools/bin:{os.environ['PATH']}")
    assert path, f"{name} is missing: run scripts/set-up test"
    return path


class Process:
    def __init__(self, command, folder, env=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.command, self.folder, self.env = [str(word) for word in command], folder, env
        self.log = folder / "output.log"
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.offset = log.tell()
            self.popen = self.spawn(log)

    def spawn(self, log):
        return subprocess.Popen(
            self.command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def events(self, name=None):
        """The JSON lines that it has logged since it last started."""
        lines = self.log.read_bytes()[self.offset :].split(b"\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith(b"{")]
        return [event for event in events if name in (None, event.get("event"))]

    def wait_until(self, condition):
        def checked():
            assert self.popen.poll() is None, f"{self.command} ended:\n{self.log.read_text()}"
            return condition()

        wait_until(checked)
        return self

    def wait_ready(self):
        return self.wait_until(lambda: self.events("ready"))

    def runs(self, text):
        """Whether a descendant has `text` in its command line."""
        with suppress(psutil.Error):
            children = psutil.Process(self.popen.pid).children(recursive=True)
            for child in children:
                with suppress(psutil.Error):
                    if text in " ".join(child.cmdline()):
                        return True
        return False

    @contextmanager
    def frozen(self):
        self.popen.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.popen.send_signal(signal.SIGCONT)

    def kill(self):
        """Like a power cut: no handler runs, in it or in its pool."""
        if self.popen.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self.popen.wait()


class ForkedPassblame(Process):
    """Loading the service takes a second, so one process does that and the rest are its forks."""

    def spawn(self, log):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["bot.cli.main", "bot.cli.serve", "bot.cli.worker"])
        args = [self.command[1:], self.folder, self.env, self.log]
        fork = _Fork(context.Process(target=_run_passblame, args=args))
        wait_until(lambda: fork.poll() is not None or os.getpgid(fork.pid) == fork.pid, pause=0.005)
        return fork


class _Fork:
    """As much of `Popen` as `Process` uses."""

    def __init__(self, process):
        process.start()
        self.pid, self.wait, self.poll = process.pid, process.join, lambda: process.exitcode

    returncode = property(lambda self: self.poll())

    def send_signal(self, number):
        os.kill(self.pid, number)


def _run_passblame(args, folder, env, log):
    from bot.cli.main import main

    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    sys.exit(main(args))
