"""Copy a tool, and the files that it needs, from its checkout into the cache."""

import hashlib
import os
import posixpath
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from compiler.build.artifacts import FORMAT, BuildCache, Manifest, write_manifest
from compiler.build.built_tree import BadArtifact, BuiltTree
from compiler.build.identity import digest
from compiler.build.needed_files import MOST_FILES, is_library, needed_files
from compiler.build.relocation import blocks_of
from compiler.config import Recipe
from compiler.host.disk import has_room
from compiler.host.sandbox import CHECKOUT
from compiler.support.errors import LimitExceeded

_COPIES_IN_THE_SERVICE = 3  # the build, its archive, and that of a store on the same disk


def collect(
    cache: BuildCache,
    key: str,
    tree: BuiltTree,
    recipe: Recipe,
    record_lit: Callable[[Path], None] = lambda _: None,
) -> None:
    """Copy the built compiler and the files that it loads from a checkout into the cache.

    `record_lit` then writes the project's LIT settings to the path that it is given.
    """
    declared = _declared(tree, recipe)
    sizes = needed_files(tree, declared)
    sources = {name: tree.source_of(name) or name for name in sorted(sizes)}
    links = {name: source for name, source in sources.items() if source != name}
    size = sum(sizes.values())
    if tree.is_sandboxed and not has_room(cache.root, _COPIES_IN_THE_SERVICE * size):
        raise LimitExceeded("made artifacts that would fill the worker's disk")
    with cache.adding(key) as staged:
        contents, naming_top = list(links.items()), []
        for name in sorted(sources.keys() - links):
            content, names_top = _copy(tree, name, staged / "files" / name)
            contents.append((name, content))
            if names_top and not tree.is_sandboxed:
                naming_top.append(name)
        folders = _library_folders(sources, declared)
        top = str(tree.seen_as)
        manifest = Manifest(
            recipe.tool, digest(contents), size, folders, links, top, naming_top, FORMAT
        )
        write_manifest(staged, manifest)
        # Last, because it runs the project's code, which could change the files.
        record_lit(staged / cache.lit_record(key).name)


def _copy(tree: BuiltTree, name: str, copy: Path) -> tuple[str, bool]:
    """Copy a built file. Return its hash, and whether it holds the checkout's own path."""
    top, content, names_top = os.fsencode(tree.seen_as), hashlib.sha256(), False
    copy.parent.mkdir(parents=True, exist_ok=True)
    with copy.open("wb") as stream:
        for block in blocks_of(tree.folder / name):
            stream.write(block)
            content.update(block.replace(top, os.fsencode(CHECKOUT)))
            names_top |= top in block
    copy.chmod(0o755 if (tree.folder / name).stat().st_mode & 0o100 else 0o644)
    return content.hexdigest(), names_top


def _library_folders(sources: dict[str, str], declared: set[str]) -> list[str]:
    """Choose the folders for `LD_LIBRARY_PATH`, leaving out any with an ambiguous library name."""
    libraries = list(filter(is_library, sources))
    uses = Counter(name for name, _ in {(posixpath.basename(n), sources[n]) for n in libraries})
    unclear = {Path(name).parent for name in libraries if uses[posixpath.basename(name)] > 1}
    wanted = (name for name in libraries if name in declared or Path(name).parent not in unclear)
    return sorted({str(Path(name).parent) for name in wanted})


def _declared(tree: BuiltTree, recipe: Recipe) -> set[str]:
    checkout, tool = tree.folder, posixpath.normpath(recipe.tool)
    pending = [tool]
    matches = (path for pattern in recipe.artifacts for path in checkout.glob(pattern))
    pending += [str(path.relative_to(checkout)) for path in matches]
    names: set[str] = set()
    while pending and len(names) <= MOST_FILES:
        name = pending.pop()
        source = tree.source_of(name)
        if source is None:
            raise BadArtifact(f"a symbolic link leads the artifact '{name}' out of the checkout.")
        path = checkout / source
        if name == tool and not os.path.lexists(path):
            raise BadArtifact(f"the build left no '{recipe.tool}'. Check [build] tool.")
        if name == tool and not (path.is_file() and os.access(path, os.X_OK)):
            raise BadArtifact(f"'{recipe.tool}' is not an executable file. Check [build] tool.")
        if path.is_file():
            names.add(name)
        elif not path.is_dir():
            raise BadArtifact(f"the artifact '{name}' is not a regular file.")
        elif not (checkout / name).is_symlink():
            pending += (f"{name}/{inner.name}" for inner in path.iterdir())
    return names
