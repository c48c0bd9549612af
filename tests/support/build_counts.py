"""Counts the builds that jobs wait for, with a CMake build that says how it began.

It says so through a named pipe, which is the only way out of the sandbox's read-only mounts.
"""

import json
import os
import subprocess
import threading
import time
from collections import Counter
from dataclasses import dataclass

from tests.bot.service.conversation import BUG, BUGGY, FIXED, pasted, report_for
from tests.helpers import Project, passblame, wait_until

COMMITS, CULPRIT = 256, 170
_SECONDS_FOR_A_PARTNER = 40
_RULES = """cmake_minimum_required(VERSION 3.20)
project(opt C)
file(GLOB passes CONFIGURE_DEPENDS pass*.c)
add_executable(opt main.c engine.c ${passes})
"""
_MAIN = """#include <unistd.h>
char *engine(void);
int main(int count, char **words) { words[0] = engine(); return execvp(words[0], words); }
"""
_COMMAND = """how=$([ -d build ] && echo i || echo C)
echo "$how $PASSBLAME_SHA" > {0}/pipe
while [ $how = C -a -e {0}/$PASSBLAME_SHA.held ]; do sleep 0.05; done
cmake -G Ninja -B build && ninja -C build > log; status=$?; cat log
[ $how = C ] || ! grep -q 'Building.*main.c' log || echo "wasteful $PASSBLAME_SHA" > {0}/pipe
echo "end $PASSBLAME_SHA" > {0}/pipe
exit $status"""


def engine(release):
    return f'char *engine(void) {{ return "mlir-opt-{release}"; }}\n'


@dataclass(frozen=True)
class Count:
    clean: int = 0
    incremental: int = 0
    clean_in_turn: int = 0

    def __str__(self):
        parts = [f"{n}{kind}" for n, kind in ((self.clean, "C"), (self.incremental, "i")) if n]
        in_turn = f", {self.clean_in_turn} of the C in turn" * (self.clean > 1)
        return (" + ".join(parts) or "none") + in_turn


class BuildCounter:
    def __init__(self, folder):
        self.folder, self._lines = folder, []
        folder.mkdir(parents=True)
        os.mkfifo(folder / "pipe")
        self._pipe = os.open(folder / "pipe", os.O_RDWR)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with open(self._pipe, closefd=False) as stream:
            for line in stream:
                self._lines.append(tuple(line.split()))

    def files(self, reproducer="// RUN: opt %s --cse\nfunc.func private @f()\n"):
        build = {"command": _COMMAND.format(self.folder), "tool": "build/opt"}
        build["mounts"] = [str(self.folder)]
        config = "[build]\n" + "".join(f"{key} = {json.dumps(it)}\n" for key, it in build.items())
        config += '[reproducers]\npaths = ["tests/*.mlir"]\n'
        sources = {"CMakeLists.txt": _RULES, "main.c": _MAIN, "engine.c": engine(FIXED)}
        return sources | {".passblame.toml": config, "tests/a.mlir": reproducer, "pass.c": ""}

    def pair(self, *commits):
        """Makes the clean builds of these commits long enough to overlap, if they can."""
        holds = [self.folder / f"{sha}.held" for sha in commits]
        for hold in holds:
            hold.touch()

        def release():
            for enough, seconds in ((any, 600), (all, _SECONDS_FOR_A_PARTNER)):
                deadline = time.monotonic() + seconds
                while not enough(("C", sha) in self._lines for sha in commits):
                    if time.monotonic() > deadline:
                        break
                    time.sleep(0.05)
            for hold in holds:
                hold.unlink(missing_ok=True)

        threading.Thread(target=release, daemon=True).start()

    def take(self):
        """The builds since the last call."""
        os.write(self._pipe, b"taken\n")
        wait_until(lambda: ("taken",) in self._lines)
        lines, self._lines = self._lines[:-1], []
        turn_of, in_turn = {}, 0
        for how, sha in lines:
            if how == "C":
                turn_of[sha] = in_turn + 1
            elif how == "end":
                in_turn = max(in_turn, turn_of.pop(sha, 0))
        kinds = Counter(how for how, _ in lines)
        assert not kinds["wasteful"], "an incremental build compiled a file that never changes"
        return Count(kinds["C"], kinds["i"], in_turn)


class CommandLine:
    def __init__(self, project):
        self._repo = ["--repo", project.folder, "--jobs", 2]

    def compare(self, branch):
        return passblame("compare", "--base", "main", "--head", branch, *self._repo).first_line

    def bisect(self, old):
        ends = ["--new", "main", *(["--old", old] if old else [])]
        return passblame("bisect", "tests/a.mlir", *ends, *self._repo).first_line


class Bot:
    def __init__(self, fleet, project):
        self._repository, self._pulls = fleet.github.create_repository(project.folder), {}

    def compare(self, branch):
        self._repository.push("main")
        if branch in self._pulls:
            self._pulls[branch].push(branch)
        else:
            self._pulls[branch] = self._repository.open_pull(branch)
        return _headline(self._pulls[branch].say("/passblame compare"))

    def bisect(self, old):
        issue = self._repository.open_issue("A bug")
        return _headline(issue.say(pasted(f"/passblame bisect {f'{old}..' if old else ''}", BUG)))


def _headline(command):
    return report_for(command, 300).partition("\n")[0].replace("*", "").replace("`", "")


def comparisons(folder, log, user_of):
    """Yields the name and the count of each comparison in a project's day."""
    project = Project(folder)
    project.commit(files=log.files())
    user = user_of(project)

    def push(branch, files, answer="Clean:"):
        is_new = not project.git("branch", "--list", branch)
        project.git("switch", *(["--create", branch, "main"] if is_new else [branch]))
        project.commit(files=files)
        assert answer in (headline := user.compare(branch)), headline
        return log.take()

    def edit(name):
        return {"pass.c": f"int {name};\n"}

    yield "a first comparison", push("first", edit("first"))
    for number in range(2):
        yield "another PR on the same base", push(f"other{number}", edit(f"other{number}"))
        yield "a later push", push("first", edit(f"later{number}"))
    for number in range(5):  # more than there are trees kept
        added = {f"pass{number}.c": f"int added{number};\n"}
        push(
            f"adds{number}",
            added | {"CMakeLists.txt": f"{_RULES}# {number}\n"} if number else added,
        )
    yield "another PR, after some that added a file", push("after", edit("after"))
    rules = {"CMakeLists.txt": _RULES + "add_compile_definitions(NEW)\n"}
    yield "a PR that edits the build's rules", push("rules", rules)
    for number in range(2):
        yield "its next push", push("rules", edit(f"next{number}"))
    project.git("switch", "main")
    project.commit(files={"CMakeLists.txt": _RULES + "add_compile_definitions(MOVED)\n"})
    yield "the base moves over such an edit", push("moved", edit("moved"))
    for name, files in [
        ("a PR that does not compile", {"pass.c": "int broken = ;\n"}),
        ("a PR that does not link", {"pass.c": "int gone(void); int f(void) { return gone(); }\n"}),
    ]:
        branch = name.split()[-1]
        yield name, push(branch, files, "Inconclusive")
        for _ in range(2):
            assert user.compare(branch).startswith("Inconclusive")
            yield "a retry of it", log.take()


def bisection(folder, log, user_of, has_old_end):
    """Every commit edits a source, and every sixteenth adds one and edits the build's rules."""
    project, stream = Project(folder), ""
    for number in range(COMMITS + 1):
        files = {} if number else log.files(BUG)
        files["pass.c"] = f"int at_{number};\n"
        if number % 16 == 8:
            files[f"pass{number}.c"] = f"int added_{number};\n"
            files["CMakeLists.txt"] = f"{_RULES}# {number}\n"
        if number == CULPRIT:
            files["engine.c"] = engine(BUGGY)
        stream += f"commit refs/heads/main\ncommitter test <t@example.invalid> {number + 1} +0000\n"
        stream += f"data <<END\nCommit {number}\nEND\n"
        for name, text in files.items():
            stream += f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
    commits = project.git("rev-list", "--reverse", "main").split()
    log.pair(*commits[CULPRIT - 1 : CULPRIT + 1])
    headline = user_of(project).bisect(commits[0] if has_old_end else None)
    assert headline.startswith(f"Cause: {commits[CULPRIT][:10]}"), headline
    return log.take()


WANTED = {
    "a first comparison": Count(1, 1, 1),
    "another PR on the same base": Count(0, 1),
    "a later push": Count(0, 1),
    "another PR, after some that added a file": Count(0, 1),
    "a PR that edits the build's rules": Count(1, 0, 1),
    "its next push": Count(0, 1),
    "the base moves over such an edit": Count(1, 1, 1),
    "a PR that does not compile": Count(0, 1),
    "a PR that does not link": Count(1, 1, 1),
    "a retry of it": Count(),
}
