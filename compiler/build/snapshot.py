"""A commit and its submodules as one file, for machines that have no access to the repository."""

import tarfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from compiler.host.git import Repository, Tree
from compiler.host.scratch import scratch_folder


class _Contents(msgspec.Struct):
    trees: list[tuple[str, str]]  # path and commit
    format: int = 1


def write_snapshot(trees: Sequence[Tree], archive: Path) -> None:
    """Write an archive of a shallow git directory that holds the objects of all the trees."""
    with scratch_folder(archive.parent) as folder:
        (folder / "objects/pack").mkdir(parents=True)
        for tree in trees:
            repository = Repository(tree.git_dir)
            objects = repository.run("rev-list", "--objects", "--no-walk", tree.sha)
            repository.run("pack-objects", "-q", str(folder / "objects/pack/pack"), stdin=objects)
        (folder / "shallow").write_text("".join(f"{tree.sha}\n" for tree in trees))
        contents = _Contents([(tree.path, tree.sha) for tree in trees])
        (folder / "contents.json").write_bytes(msgspec.json.encode(contents))
        pack(folder, archive)
    large = {str(name): tree.git_dir / name for tree in trees for name in tree.large_files}
    # git-lfs makes hard links, which `unpack` would refuse.
    with tarfile.open(archive, "a", dereference=True) as tar:
        for name, file in large.items():
            tar.add(file, name)


def read_snapshot(archive: Path, folder: Path) -> list[Tree]:
    unpack(archive, folder)
    # With these, git takes the folder for a repository, and can list a commit's files.
    (folder / "refs").mkdir()
    (folder / "HEAD").write_text("ref: refs/heads/none\n")
    contents = msgspec.json.decode((folder / "contents.json").read_bytes(), type=_Contents)
    return [Tree(path, sha, folder) for path, sha in contents.trees]


def pack(folder: Path, archive: Path) -> None:
    with tarfile.open(archive, "w") as tar:
        for path in sorted(folder.rglob("*")):
            if not path.is_symlink() and path.is_file():  # a build's manifest lists its links
                tar.add(path, str(path.relative_to(folder)))


def unpack(archive: Path, folder: Path) -> None:
    """Extract only plain files. The extraction filters of `tarfile` would let links through."""
    with tarfile.open(archive) as tar:
        for member in tar:
            name = Path(member.name)
            if not member.isreg() or name.is_absolute() or ".." in name.parts:
                raise tarfile.TarError(f"'{member.name}' is not a plain file of the archive")
            tar.extract(member, folder, set_attrs=False)
            (folder / name).chmod(0o755 if member.mode & 0o100 else 0o644)
