#!/bin/sh
# Makes quantc's git repository in DIR. Its SHAs are the same each time.
set -eu

die() {
    echo "make-repo.sh: $1" >&2
    exit 2
}

case $#:${1-} in 1:[!-]*) ;; *) die "usage: make-repo.sh DIR" ;; esac
if [ -e "$1" ]; then
    [ -d "$1" ] || die "$1 is not a directory"
    [ -z "$(ls -A "$1")" ] || die "$1 is not empty; name a new or empty directory"
fi

unset CDPATH
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"

# The user's settings, hooks and ignore files must not shape the commits.
for name in $(env | sed -n 's/^\(GIT_[A-Z0-9_]*\)=.*/\1/p'); do unset "$name"; done
export HOME=/nonexistent XDG_CONFIG_HOME=/nonexistent GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1
export GIT_AUTHOR_NAME="quantc example" GIT_AUTHOR_EMAIL=quantc@example.invalid
export GIT_COMMITTER_NAME="$GIT_AUTHOR_NAME" GIT_COMMITTER_EMAIL="$GIT_AUTHOR_EMAIL"

now=1735732800
next_day() {
    now=$((now + 86400))
    export GIT_AUTHOR_DATE="$now +0000" GIT_COMMITTER_DATE="$now +0000"
}

# apply NAME [SUFFIX]: commits a patch, whose message is the text above its "---" line.
apply() {
    next_day
    git apply --index "$here/patches/$1.patch"
    sed -e '/^---$/,$d' -e "1s/\$/${2-}/" "$here/patches/$1.patch" |
        git -c maintenance.auto=false commit -q -F -
}

# squash NAME...: commits patches as GitHub's squash merges do. A name starts with its PR number.
squash() {
    for name; do
        number=${name%%-*}
        apply "$name" " (#${number#0})"
    done
}

# branch BRANCH BASE [NAME...]
branch() {
    git checkout -q -b "$1" "$2"
    shift 2
    for name; do apply "$name"; done
}

git init -q --template= --initial-branch=main --object-format=sha1
git -c core.fileMode=false --work-tree="$here/project" add -A
next_day
git commit -q -m "Add quantc, a compiler for quantized models (#1)"
git reset -q --hard
git tag v0.1

squash 02-hardware-docs 03-matmul-test 04-free-reshapes 05-peel-tail
git tag zero-dim-introduced
squash 06-softmax-test 07-match-failure 08-rename 09-fix-build 10-location-docs
git tag pr-base

branch q2-lite pr-base 11a-q2-lite 11b-q2-lite-test
git checkout -q main
squash 12-pack-on-dma
next_day
git merge -q --no-ff -m "Merge pull request #11 from quantc/q2-lite" q2-lite >/dev/null
git branch -q -d q2-lite

squash 13-unroll-test 14-promote-f16
git tag duplicates-hidden
squash 15-scale-docs 16-add-on-conv 17-skip-empty-tail
git tag zero-dim-fixed
squash 18-arch-hint 19-link-docs

branch pr/guard-zero-dim pr-base guard-zero-dim
branch pr/fix-zero-dim pr-base 17-skip-empty-tail
branch pr/unique-slice-locations pr-base unique-slice-locations
branch pr/unique-slice-locations-rebased duplicates-hidden unique-slice-locations
branch pr/fix-unpack pr-base fix-unpack
branch pr/strict-pack-verifier pr-base strict-pack-verifier
branch pr/fold-rank-zero pr-base fold-rank-zero
branch pr/speed-up-split zero-dim-fixed speed-up-1-reserve speed-up-2-hoist speed-up-3-one-loop
git tag zero-dim-returns
apply speed-up-4-early-exit

branch with-interpreter main add-interpreter
branch pr/slice-scale-once with-interpreter slice-scale-once
branch pr/spell-out-banks with-interpreter spell-out-banks
branch pr/compare-printed-names with-interpreter compare-printed-names

git checkout -q main
