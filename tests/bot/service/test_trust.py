"""A pull request's build, its binary and its text are a stranger's."""

import os
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.bot.service.conversation import BUG, BUGGY, ask, config, open_fix, pasted
from tests.helpers import PASSBLAME, Project, script

HOSTILE = "`` ` @maintainer <img src=x> </details> | [link](https://example.invalid) ```"


def probes(fleet):
    """A script that tries harmless things on this test's own fleet, and says which it could."""
    builds = " ".join(f"{worker.folder}/home/cache/builds" for worker in fleet.workers)
    tries = {
        "run": "true",
        "key": f"test -r {fleet.github.folder}/app.pem",
        "settings": "grep -q PASSBLAME_REDIS_URL /proc/self/environ /proc/1/environ",
        "redis": f"redis-cli -h 127.0.0.1 -p {fleet.redis_port} ping | grep -q PONG",
        "store": f"touch {fleet.artifacts}/probe",
        "builds": f"find {builds} -name '*.lock' -writable | grep -q .",
    }
    return "".join(f"({it}) 2> /dev/null && printf '{name} '\n" for name, it in tries.items())


def could(report):
    return set(re.search(r"could: ([a-z ]*)", report).group(1).split())


def failing_build(text):
    return {"build.sh": f"printf 'could: '\n{text}\nexit 1"}


def compiler_that(text):
    """A build whose compiler runs `text`, and then fails with its output."""
    tool = f"""#!/bin/sh
        case "$*" in *--help* | *--version*) exec mlir-opt-22 "$@" ;; esac
        printf 'input.mlir:1:1: error: %s\\n' "$({text})" >&2
        exit 1
    """
    return {"opt": tool, "build.sh": "mkdir -p build && install opt build/opt"}


def test_a_build_reaches_no_credentials_no_redis_and_no_other_build(fleet, project):
    pull = open_fix(fleet, project, head=failing_build(probes(fleet)))

    assert could(ask(pull, "/passblame compare")) == {"run"}


def test_nor_does_the_compiler_that_it_makes(fleet, project):
    own_files = "touch $0 2> /dev/null && printf 'itself '"
    head = compiler_that(f"printf 'could: '\n{probes(fleet)}{own_files}")

    assert could(ask(open_fix(fleet, project, head=head), "/passblame trace")) == {"run"}


def test_without_the_sandbox_the_same_probes_succeed(new_fleet, project):
    fleet = new_fleet(PASSBLAME_SANDBOX="off").start("")
    pull = open_fix(fleet, project, head=failing_build(probes(fleet)))

    found = could(ask(pull, "/passblame compare"))

    assert found == {"run", "key", "settings", "redis", "store", "builds"}


def test_a_pull_requests_build_leaves_nothing_for_the_next(fleet, project):
    leave = 'touch left "$CCACHE_DIR/left" 2> /dev/null\n'
    leave = f"[ ! -e planted ] || {{ {leave.strip()} || true; }}\n"
    obey = f"[ ! -e left -o -e planted ] || echo {BUGGY} > release\n"
    base = {"build.sh": leave + obey + Project.BUILD, "Makefile": ""}
    pull = open_fix(fleet, project, base, head={"planted": "", "Makefile": "# edited"})
    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    homes = [worker.folder / "home/cache" for worker in fleet.workers]
    assert [file for home in homes for file in home.glob("ccache/*/left")] == []
    assert any(list(home.glob("trees/*/left")) for home in homes)

    # Only the first pull request's tree has the same rules, and so would serve this commit.
    project.git("rm", "--quiet", "planted")
    project.commit()
    assert ask(pull.repository.open_pull(), "/passblame compare").startswith("**Fixed:**")


@pytest.mark.parametrize("link", ["mkdir build && ln -s {0}/opt build/opt", "ln -s {0} build"])
def test_a_build_cannot_hand_back_a_symlink(fleet, project, tmp_path, link):
    script(tmp_path / "opt", "echo a file of the host")
    pull = open_fix(fleet, project, head={"build.sh": f"rm -rf build; {link.format(tmp_path)}"})

    report = ask(pull, "/passblame compare")

    assert report.startswith("**Inconclusive:**") and "symbolic link" in report


def test_a_build_has_a_time_limit(fleet, project):
    pull = open_fix(fleet, project, config(timeout=2), {"build.sh": "sleep 600"})

    assert "longer than its limit of 2 s" in ask(pull, "/passblame compare")


def test_mounts_and_env_reach_the_build_and_the_compiler_read_only(fleet, project):
    llvm = fleet.mounts / "llvm"
    llvm.mkdir(parents=True)
    for release in (19, 22):
        script(llvm / f"opt-{release}", f'exec mlir-opt-{release} "$@"')
    build = """
        touch "$LLVM/written" 2> /dev/null
        test -x "$LLVM/opt-$(cat release)" && mkdir -p build || exit
        printf '#!/bin/sh\\nexec "$LLVM/opt-%s" "$@"\\n' "$(cat release)" > build/opt
        chmod +x build/opt
    """
    pull = open_fix(fleet, project, config(mounts=[llvm], env={"LLVM": llvm}) | {"build.sh": build})

    assert ask(pull, "/passblame compare").startswith("**Fixed:**")
    assert not (llvm / "written").exists()


def test_a_mount_that_the_operator_has_not_allowed_is_refused(fleet, project):
    pull = open_fix(fleet, project, config(mounts=[f"{fleet.mounts}/../github"]))

    assert "PASSBLAME_ALLOWED_MOUNTS" in ask(pull, "/passblame compare")


def test_a_worker_without_a_sandbox_refuses_to_start(tmp_path):
    script(tmp_path / "bwrap", "echo 'bwrap: no user namespaces' >&2; exit 1")
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    env["PASSBLAME_REDIS_URL"] = f"unix://{tmp_path}/no-redis"

    command = [PASSBLAME, "worker", "--role", "build"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert "no user namespaces" in done.stderr and "PASSBLAME_SANDBOX=off" in done.stderr


def assert_is_plain_text(report):
    page = MarkdownIt().enable("table").render(report)
    assert "@maintainer" in page and "<img" not in page and "<a " not in page
    assert "@maintainer" not in re.sub(r"<code\b.*?</code>", "", page, flags=re.DOTALL)
    assert page.count("<details>") == page.count("</details>")


def test_ir_and_file_names_stay_plain_text(fleet, project):
    source = f"""// RUN: mlir-opt %s --canonicalize
        func.func @f(%x: tensor<0xf32> loc("{HOSTILE}")) attributes {{note = "{HOSTILE}"}} {{
          return
        }}"""
    name = HOSTILE.replace("/", "")
    pull = open_fix(fleet, project, head={f"tests/{name}.mlir": source})

    assert_is_plain_text(ask(pull, "/passblame trace"))
    assert_is_plain_text(ask(pull, "/passblame compare"))


def test_errors_logs_pass_names_and_commands_stay_plain_text(fleet, project):
    pull = open_fix(fleet, project, head=compiler_that(f"echo '{HOSTILE}'"))
    assert_is_plain_text(ask(pull, "/passblame compare"))

    dump = f"// -----// IR Dump Before {HOSTILE} (@maintainer<img>) //----- //\nmodule {{\n}}\n"
    pull.push(project.commit(files=compiler_that(f"echo '{dump}' >&2; echo '{HOSTILE}'")))
    assert_is_plain_text(ask(pull, pasted("/passblame trace -- '--@maintainer<img>'", BUG)))

    pull.push(project.commit(files=failing_build(f"printf '\\n```\\n%s\\n' '{HOSTILE}'")))
    assert_is_plain_text(ask(pull, "/passblame compare"))
    assert_is_plain_text(ask(pull, f"/passblame {HOSTILE}"))
    assert_is_plain_text(ask(pull, f"/passblame compare {HOSTILE}"))


def test_a_report_too_long_for_github_is_cut_with_care(fleet, project):
    deep = "/".join(["é" * 120] * 12)
    pull = open_fix(fleet, project, head={f"other/{deep}/{n}.mlir": BUG for n in range(4)})

    report = ask(pull, "/passblame compare")

    assert report.startswith("**Fixed:**")
    assert len(pull.replies[0].body.encode()) <= 60_000
    page = MarkdownIt().render(report)
    assert page.endswith("<p><em>The report is too long for GitHub, and was cut here.</em></p>\n")
    assert page.count("<details>") == page.count("</details>")
