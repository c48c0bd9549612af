"""What a clean tree is called, which says who may build in a copy of it, and how many are kept."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from compiler.build.eviction import Stored
from compiler.build.identity import digest
from compiler.build.risk import CleanTree

_TRUSTED = "trusted"
_MOST_KEPT = 4


@dataclass(frozen=True)
class TreeNames:
    """The names of the trees that concern one commit: PROJECT-OWNER-RECIPE-CONTENT."""

    project: str
    recipe: str
    branches: tuple[str, ...]  # those of a `Revision`

    def of(self, tree: CleanTree) -> str:
        return self._prefix(self.branches) + digest(tree.inputs, tree.slot)

    @property
    def usable(self) -> tuple[str, ...]:
        """The prefixes of the trees that the commit may start from: its branch's and its bases'."""
        return tuple(self._prefix(self.branches[:end]) for end in range(len(self.branches) + 1))

    def _prefix(self, branches: tuple[str, ...]) -> str:
        return f"{self.project}-{digest(branches) if branches else _TRUSTED}-{self.recipe}-"


def surplus(trees: Iterable[Stored]) -> list[str]:
    """List the least used trees that a project has too many of, whatever their recipes.

    Other branches have one tree each, and are counted apart, so that they cannot push out the
    default branch's.
    """
    counts, names = Counter[tuple[str, object]](), []
    for tree in sorted(trees, reverse=True):
        project, owner, *_ = tree.name.split("-")
        is_trusted = owner == _TRUSTED
        is_replaced = not is_trusted and counts[project, owner] > 0
        if is_replaced or counts[project, is_trusted] == _MOST_KEPT:
            names.append(tree.name)
        else:
            counts.update([(project, owner), (project, is_trusted)])
    return names
