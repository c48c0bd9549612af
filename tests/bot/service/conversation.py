"""The words that scenarios are written in."""

import json

from tests.helpers import Project, corpus_test, wait_until

# MLIR 19 leaves invalid IR in `duplicate-function-elimination`, and MLIR 22 does not.
BUG = corpus_test("dedupe-function-constant")
BUGGY, FIXED = 19, 22
UNDER_WAY = ("**Queued", "**Waiting", "**Building", "**Running")


def text_of(reply):
    """Without the hidden marker."""
    return reply.body.partition("\n")[2]


def report_for(command, seconds=60):
    """The first reply after a comment, once it has stopped saying that it is under way."""
    pull = command.issue

    def final():
        assert not pull.github.violations, pull.github.violations
        texts = [text_of(reply) for reply in pull.replies if reply.id > command.id]
        return texts and not texts[0].startswith(UNDER_WAY) and texts[0]

    try:
        return wait_until(final, seconds)
    except AssertionError as error:
        error.add_note(pull.transcript())
        raise


def ask(pull, text, by="maintainer"):
    return report_for(pull.say(text, by))


def pasted(command, source):
    return f"{command}\n\n````mlir\n{source}\n````"


def config(extra="", **build):
    """`Project`'s configuration, with more keys under [build], or more tables."""
    keys = "".join(f"{name} = {toml(value)}\n" for name, value in build.items())
    text = Project.CONFIG.replace("[reproducers]", f"{keys}[reproducers]")
    return {".passblame.toml": f"{text}\n{extra}\n"}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name} = {toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value, default=str)


def open_fix(fleet, project, base=None, head=None, fork=False, private=False):
    """A new repository whose compiler has a bug, and a pull request that fixes it."""
    project.commit(BUGGY, {"tests/bug.mlir": BUG} | (base or {}))
    repository = fleet.github.create_repository(project.folder, private=private)
    project.git("checkout", "--quiet", "-b", "fix")
    project.commit(FIXED, head)
    return repository.open_pull(by="contributor" if fork else "maintainer", fork=fork)


class Gate:
    """Holds a build, inside its sandbox, until the test lets it go on."""

    def __init__(self, fleet, name):
        self.fleet, self.folder = fleet, fleet.mounts / name
        self.folder.mkdir(parents=True)
        self.config = config(mounts=[self.folder])
        wait = f"sh -c 'until [ -e {self.folder}/open ]; do sleep 0.05; done'"
        self.build = {"build.sh": f"{wait}\n{Project.BUILD}"}

    def holders(self):
        """The workers that have a build waiting here."""
        sign = f"{self.folder}/open"
        return [process for process in self.fleet.processes if process.runs(sign)]

    def wait_for_build(self):
        return wait_until(self.holders)[0]

    def open(self):
        (self.folder / "open").touch()
