"""Has a release write this folder's state: python -m tests.bot.service.old_state ITS_PYTHON"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from tests.bot.service.conversation import ask, pasted
from tests.bot.service.fleet import Fleet
from tests.bot.service.old_state import (
    BUG,
    HERE,
    NAME,
    ORIGIN,
    as_data,
    make_history,
    program,
    run_in,
)
from tests.helpers import wait_until

# These say only which processes were alive.
PASSING = ("_kombu", "unacked", "pb:wake:", "pb:workers:", "pb:ticked:", "pb:requests:")


def write(name, rows, origin=ORIGIN):
    """One line for each row."""
    lines = (f"{json.dumps(key)}: {json.dumps(rows[key])}" for key in sorted(rows))
    (HERE / name).write_text("{\n" + ",\n".join(lines).replace(origin, ORIGIN) + "\n}\n")


def lines_of(data):
    return [as_data(line) for line in data.decode().split("\n")]


def use_command_line(folder, commits, python):
    for name in ("good", "bad"):
        assert run_in(folder, "sweep", "--rev", commits[name], python=python).out
    ends = ["--old", commits["bad"], "--new", commits["after-fix"]]
    assert (
        commits["fix"][:10] in run_in(folder, "bisect", "tests/bug.mlir", *ends, python=python).out
    )
    home = folder / "home"
    files = [*home.glob("state/*/*.json*"), *home.glob("cache/builds/*/**/*")]
    write(
        "home.json",
        {str(f.relative_to(home)): lines_of(f.read_bytes()) for f in files if f.is_file()},
    )


def use_service(fleet, source, commits):
    repository = fleet.github.create_repository(source, commits["good"], NAME)
    fleet.start("publish schedule", "run", "build")
    publisher, runner, builder = fleet.workers
    client = fleet.redis_client()
    wait_until(lambda: client.exists(f"pb:sweep:{NAME}"))
    repository.push(commits["bad"])
    client.hset("pb:schedules", NAME, "0 0 2 1 *")  # another slot, and so another sweep
    client.delete("pb:slots")
    wait_until(lambda: repository.issues)

    heads = ("after-fix", "other-fix", "after-regression")
    fix, other, regression = (repository.open_pull(commits[name]) for name in heads)
    assert ask(fix, "/passblame compare").startswith("**Fixed:**")
    assert ask(fix, pasted("/passblame watch", BUG)).startswith("Watching")
    ask(regression, "/passblame trace")

    builder.kill()  # so that each of these three stops at its first new build
    fix.say("/passblame bisect")
    other.say(pasted("/passblame compare", BUG) + "\nSee https://example.invalid/model.mlir")
    ask(regression, "/passblame compare")  # a bisection follows by itself
    wait_until(lambda: client.zcard("pb:queue:build") >= 3 and len(regression.replies) == 3)
    wait_until(
        lambda: not any(client.zcard(f"pb:queue:{name}") for name in ("run", "flow", "publish"))
    )
    publisher.kill()  # so that these two are only accepted
    runner.kill()
    other.say("/passblame help")
    repository.open_pull(commits["fix"])
    return repository


def write_service(fleet, repository):
    client = fleet.redis_client(decode_responses=True)
    readers = {
        "string": lambda key: as_data(client.get(key)),
        "hash": lambda key: {name: as_data(text) for name, text in client.hgetall(key).items()},
        "set": lambda key: sorted(client.smembers(key)),
        "zset": lambda key: client.zrange(key, 0, -1),
    }
    kinds = {key: client.type(key) for key in client.scan_iter() if not key.startswith(PASSING)}
    rows = {key: {kind: readers[kind](key)} for key, kind in kinds.items()}
    write("redis.json", rows, fleet.github.origin)

    builds = {}
    for file in fleet.artifacts.glob("build-*"):
        with tarfile.open(file) as tar:
            builds[file.name] = {each.name: lines_of(tar.extractfile(each).read()) for each in tar}
    write("builds.json", builds)

    issues = [
        {name: getattr(issue, name, None) for name in ("author", "title", "body", "head")}
        | {"comments": [(each.id, each.author, each.body) for each in issue.comments]}
        for issue in repository.issues.values()
    ]
    github = {"main": repository.branches["main"], "installation": repository.installation}
    github |= {"issues": issues, "check_runs": repository.check_runs}
    write("github.json", github | {"next_id": fleet.github.next_id()}, fleet.github.origin)


def main(python):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        commits = make_history(folder / "project")
        use_command_line(folder, commits, python)
        with Fleet(folder / "fleet", program=program(python)) as fleet:
            write_service(fleet, use_service(fleet, folder / "project", commits))


main(sys.argv[1])
