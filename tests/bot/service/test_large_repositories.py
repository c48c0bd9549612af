"""The service on a private repository with a submodule, and with files in Git LFS."""

import json
import re

import pytest

from tests.bot.service.conversation import config, report_for
from tests.stand_in.credentials import Refusal
from tests.stand_in.server import Handler
from tests.support.submodules import BAD, GOOD, add_llvm, bump, llvm_history, use_lfs

LFS_PATH = re.compile(r"/(.+)\.git/info/lfs/objects/(\w+)")


@pytest.fixture
def lfs_server(monkeypatch):
    """Git LFS's batch API and basic transfer, for a caller who may see the repository."""

    def answer(self):
        if not (match := LFS_PATH.fullmatch(self.path)):
            return self.answer()
        github, (name, oid) = self.server.github, match.groups()
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        repository, authorization = github.repositories[name], self.headers.get("Authorization")
        if not github.credentials.for_git(authorization).sees(repository):
            raise Refusal(401, "Credentials needed")
        if oid == "batch":
            url = github.origin + self.path.removesuffix("batch")
            objects = [
                each | {"authenticated": True, "actions": {"download": {"href": url + each["oid"]}}}
                for each in json.loads(body)["objects"]
            ]
            content = json.dumps({"objects": objects}).encode()
        else:
            content = next(repository.source.glob(f".git/lfs/objects/*/*/{oid}")).read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.git-lfs+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    monkeypatch.setenv("GIT_LFS_SKIP_PUSH", "1")  # the objects are served from where they were made
    monkeypatch.setattr(Handler, "do_GET", answer)
    monkeypatch.setattr(Handler, "do_POST", answer)


def test_a_bump_is_traced_to_the_inner_commit(fleet, project, tmp_path, lfs_server):
    llvm, commits = llvm_history(tmp_path / "llvm", [(GOOD, 1)] * 31 + [(BAD, 1)] * 20)
    fleet.github.create_repository(llvm.folder, name="example/bumped-llvm", private=True)
    use_lfs(project, "*.mlir", "takes")
    # The service must not heed this address, where the stand-in has nothing.
    elsewhere = {".lfsconfig": f"[lfs]\nurl = {fleet.github.origin}/elsewhere"}
    project.write(config("[bisect]\ndescend = true") | elsewhere)
    add_llvm(project, llvm, commits[0], url="../bumped-llvm.git")
    repository = fleet.github.create_repository(project.folder, private=True)
    project.git("checkout", "--quiet", "-b", "bump")
    culprit = bump(project, commits[-1])

    found = report_for(repository.open_pull().say("/passblame bisect"), seconds=240)
    assert found.startswith(f"**Cause:** `{culprit[:10]}` introduces the verifier error")
    assert f"Inside `llvm`, it is `{commits[31][:10]}`, `Change 31 (#931)`." in found
