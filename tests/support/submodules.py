"""A project whose compiler comes from a submodule, and whose reproducers are in Git LFS."""

from tests.helpers import Project, corpus_test, git

# MLIR 19 leaves invalid IR in `duplicate-function-elimination`, and MLIR 22 does not.
BUG = corpus_test("dedupe-function-constant")
GOOD, BAD = 22, 19
# The project builds only with the APIs that it takes. A release of its own outranks LLVM's.
BUILD = """
    grep -qx "$(cat llvm/api)" takes || { echo 'error: no such API'; exit 1; }
""" + Project.BUILD.replace("cat release", "cat release llvm/release 2> /dev/null | head -c 2")


def use_lfs(project, *patterns):
    project.git("lfs", "install", "--local", "--skip-repo")
    project.git("lfs", "track", *patterns)


def llvm_history(folder, states):
    """A commit for each release and API, made by one process."""
    llvm = Project(folder)
    commit = "printf $1 > release; echo $2 > api; git add -A; git commit -q --allow-empty"
    steps = (
        f"set {release} {api}; {commit} -m 'Change {index} (#{900 + index})'"
        for index, (release, api) in enumerate(states)
    )
    llvm.git("-c", f"alias.make=!{'; '.join(steps)}", "make")
    return llvm, llvm.git("rev-list", "--reverse", "HEAD").split()


def add_llvm(project, llvm, sha, url=None):
    project.git("clone", "--quiet", llvm.folder, "llvm")
    modules = f'[submodule "llvm"]\npath = llvm\nurl = {url or llvm.folder}\n'
    files = {".gitmodules": modules, "build.sh": BUILD, "takes": "1\n", "tests/bug.mlir": BUG}
    return bump(project, sha, files)


def bump(project, sha, files=None):
    git(project.folder / "llvm", "checkout", "--quiet", sha)
    return project.commit(files=files, message="Bump LLVM")
