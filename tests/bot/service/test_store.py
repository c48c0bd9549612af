"""Builds reach other machines through the artifact store."""

import time

import pytest

from tests.bot.service.conversation import BUG, BUGGY, FIXED, Gate, ask, open_fix, report_for
from tests.bot.service.s3 import BUCKET, start_s3
from tests.helpers import Project
from workers.fleet.store import open_store


@pytest.mark.long
def test_builds_go_through_s3_and_are_evicted(new_fleet, project, tmp_path, monkeypatch):
    """One test, because SeaweedFS takes a quarter of a minute to accept its first write."""
    fleet = new_fleet()
    s3 = start_s3(fleet)
    pull = open_fix(fleet.start("publish", "build", "run"), project)

    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    keys = [row["Key"] for row in s3.list_objects_v2(Bucket=BUCKET)["Contents"]]
    assert sum(key.startswith("passblame/build-") and key.endswith(".tar") for key in keys) == 2
    assert not fleet.artifacts.exists()

    for name, value in fleet.env.items():
        monkeypatch.setenv(name, value)
    assert_evicts_the_least_recently_used(f"s3://{BUCKET}/small", tmp_path)

    # Many stores that speak S3 refuse the checksums that boto3 sends by default.
    store, sent = open_store(f"s3://{BUCKET}/plain", 1 << 20), []
    store._client.meta.events.register(
        "before-send", lambda request, **_: sent.extend(request.headers)
    )
    store.write("small", b"text")
    store.put("file", project.folder / "build.sh")
    assert store.get("file", tmp_path / "copy") and store.read("small") == b"text"
    assert sent and [name for name in sent if "checksum" in name.lower()] == []


def test_a_folder_evicts_the_least_recently_used(tmp_path):
    assert_evicts_the_least_recently_used(str(tmp_path / "store"), tmp_path)


def assert_evicts_the_least_recently_used(url, tmp_path):
    store = open_store(url, capacity=2500)
    file, copy = tmp_path / "file", tmp_path / "copy"
    file.write_bytes(b"x" * 1000)

    store.put("build-used", file)
    store.put("build-unused", file)
    time.sleep(1.1)  # S3's times are whole seconds.
    assert store.get("build-used", copy) and copy.read_bytes() == file.read_bytes()
    store.put("build-new", file)

    assert store.touch("build-used") and store.touch("build-new")
    assert not store.get("build-unused", copy)


def test_a_job_survives_the_eviction_of_a_build_that_it_needs(new_fleet, project):
    fleet = new_fleet().start("publish", "build", "build", "run")
    gate = Gate(fleet, "evicted")
    command = open_fix(fleet, project, gate.config, gate.build).say("/passblame compare")
    gate.wait_for_build()
    fleet.web.wait_until(lambda: fleet.metrics().get('steps_total{queue="build"}'))

    [base] = fleet.artifacts.glob("build-*")
    base.unlink()
    gate.open()

    assert report_for(command).startswith("**Fixed:**")
    assert base.exists()


def test_the_store_stays_under_its_cap(new_fleet, project):
    cap = 150_000
    fleet = new_fleet(PASSBLAME_ARTIFACTS_MAX_GB=cap / 2**30).start("")
    pull = open_fix(fleet, project)
    seen = set()

    # A pipeline without the bug fills the store as well, and needs no reruns.
    for flags, verdict in [("-- --cse", "**Clean:**")] * 4 + [("", "**Fixed:**")]:
        pull.push(project.commit())
        assert ask(pull, f"/passblame compare {flags}").startswith(verdict)
        seen |= set(fleet.artifacts.iterdir())

    assert sum(file.stat().st_size for file in fleet.artifacts.iterdir()) <= cap
    assert not all(file.exists() for file in seen)


def test_a_stale_build_leaves_the_store_and_is_served_no_more(new_fleet, project):
    # The bug is a file, which the build keeps once it has seen it.
    build = f"mkdir -p build; cp bug build; [ -e build/bug ] && echo {BUGGY} > release\n"
    files = {"build.sh": build + Project.BUILD, "tests/bug.mlir": BUG}
    # With this edit, the third commit is nearer to the bug's trees than to the first two.
    edit = {"build.sh": f"{files['build.sh']}\ntrue", "other": ""}
    commits = [project.commit(FIXED, files), project.commit(), project.commit(files=edit)]
    commits += [project.commit(files={"bug": ""}), project.commit()]
    fleet = new_fleet().start("publish", "build", "run")
    repository = fleet.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "topic")
    project.commit()
    pull = repository.open_pull(by="maintainer")

    # These leave every commit built but one, and the bug's file in two clean trees.
    ask(pull, f"/passblame bisect {commits[0]}..{commits[1]}")
    ask(pull, f"/passblame bisect {commits[3]}..{commits[4]}")
    found = ask(pull, f"/passblame bisect {commits[0]}..{commits[4]}")

    assert found.startswith(f"**Cause:** `{commits[3][:10]}`") and "kept files of other" in found
    assert all(file.name.endswith("-clean.tar") for file in fleet.artifacts.glob("build-*"))
    assert "Fails on neither" in ask(pull, f"/passblame bisect {commits[1]}..{commits[2]}")
