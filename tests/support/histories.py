"""Histories of a compiler whose every commit is known, to check blames against.

The compiler is a script around the real `mlir-opt-19`, with one named pipeline. Its build joins
whatever lies in an object folder, so, like make, it keeps using the files that a commit deleted.
"""

import subprocess
from dataclasses import dataclass
from functools import cache

from tests.helpers import git

PIPELINE = "--sparsifier"  # any registered name will do: the script gives it its passes
REPRODUCER = f"""// RUN: opt %s {PIPELINE}
func.func private @log(i32)
func.func @shape() -> tensor<?xf32> {{
  %c0 = arith.constant 0 : index
  %empty = tensor.empty(%c0) : tensor<?xf32>
  return %empty : tensor<?xf32>
}}
func.func @loop(%x: i32) {{
  affine.for %i = 0 to 24 {{
    func.call @log(%x) : (i32) -> () loc("layer")
  }}
  return
}}
"""
CONFIG = """
[build]
command = '''
echo $PASSBLAME_SHA >> {folder}/builds
mkdir -p out/obj && cp src/* out/obj/ && cat out/obj/* > out/opt && chmod +x out/opt &&
! grep -q syntax-error out/opt
'''
tool = "out/opt"
[reproducers]
paths = ["model.mlir"]
"""
MAIN = f"""
[ "$1" = --help-hidden ] && exec cat "$folder/help"
for arg; do
  shift
  [ "$arg" = {PIPELINE} ] && arg="--pass-pipeline=builtin.module($early$fold,$unroll$late)"
  set -- "$@" "$arg"
done
if [ -e "$folder/kill" ]; then
  read -r runs delay < "$folder/kill"
  echo "$((${{runs:-0}} - 1)) $delay" > "$folder/kill"
  [ "$runs" = 0 ] && exec timeout -s KILL "$delay" mlir-opt-19 "$@"
fi
exec mlir-opt-19 "$@"
"""


@dataclass(frozen=True)
class State:
    """What the compiler is at one commit."""

    zero_dim: bool = False  # the folding pass makes a zero-sized dimension
    crash: str | None = None  # `early`, before the other passes, or `late`
    duplicates: int = 0  # how many locations the unrolling pass repeats
    is_renamed: bool = False  # the folding pass and the crashing one have other names
    is_broken: bool = False
    stamp: str = ""  # changes the binary, and nothing that it does

    @property
    def sources(self):
        """Each bug is a file of its own, which comes and goes with it."""
        fold, harmless = "canonicalize", "{enable-patterns=None}"
        crash = "remove-dead-values"
        if self.is_renamed:
            fold, harmless = "inline", "{default-pipeline=cse}"
            crash = f"composite-fixed-point-pass{{pipeline={crash}}}"
        unroll = "unroll='func.func(affine-loop-unroll{{unroll-factor={}}})'\n".format
        files = {
            "1-passes": f"name={fold} fold='{fold}{harmless}' crash='{crash}' # {self.stamp}\n",
            "2-unroll": unroll(1 + min(self.duplicates, 1)),
            "3-unroll-more": self.duplicates > 1 and unroll(1 + self.duplicates),
            "4-zero-dim": self.zero_dim and "fold=$name\n",
            "5-crash": {None: "", "early": "early=$crash,\n", "late": "late=,$crash\n"}[self.crash],
            "6-broken": self.is_broken and "syntax-error\n",
            "9-main": MAIN,
        }
        return {name: text for name, text in files.items() if text}


@cache
def _help():
    return subprocess.run(["mlir-opt-19", "--help-hidden"], capture_output=True, check=True).stdout


def make_history(folder, states):
    """A repository with one commit for each state. Returns the commits."""
    folder.mkdir()
    (folder / "help").write_bytes(_help())
    git(folder, "init", "--quiet", "--initial-branch=main")
    stream = ""
    for number, state in enumerate(states):
        files = {f"src/{name}": text for name, text in state.sources.items()}
        files["src/0-start"] = f"#!/bin/sh\nfolder={folder}\n"
        files["README"], files["model.mlir"] = f"{number}\n", REPRODUCER
        files[".passblame.toml"] = CONFIG.format(folder=folder)
        stream += f"commit refs/heads/main\ncommitter test <t@example.invalid> {number + 1} +0000\n"
        stream += f"data <<END\nCommit {number}\nEND\ndeleteall\n"
        for name, text in files.items():
            stream += f"M 644 inline {name}\ndata {len(text.encode())}\n{text}\n"
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input=stream.encode(), check=True)
    return git(folder, "rev-list", "--reverse", "main").split()


def kill_run(folder, number, seconds):
    """That run of the compiler gets SIGKILL, so long after its start."""
    (folder / "kill").write_text(f"{number} {seconds}\n")


def builds(folder):
    return (folder / "builds").read_text().split()
