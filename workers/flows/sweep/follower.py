"""Ask each kind of regression what has become of an old bug in one reproducer."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from msgspec.structs import replace

from compiler.commands.reproducer import file_name
from compiler.model.measured import Located
from compiler.model.problem import Occurrence
from compiler.regressions import follow_of, is_of_whole_test, kind_of, match
from compiler.regressions.kind import Runs
from compiler.support.errors import PassblameError
from workers.flows.observations import Observations, gather
from workers.flows.sides import clean_builds
from workers.flows.sweep.blame import measure_between
from workers.flows.sweep.model import SweepResult, SweepSpec, Tracked
from workers.flows.sweep.screen import edited_reproducers
from workers.steps import LocateStep

Fate = Literal["there", "hidden", "unknown", "healed", "dropped"]


class Follower:
    def __init__(
        self, spec: SweepSpec, results: Iterable[SweepResult], observed: Observations
    ) -> None:
        self.results = {each.reproducer: each for each in results}
        self._spec, self._observed = spec, observed
        self._reproducers = {each.name: each for each in spec.reproducers}
        self._skipped = {each.name for each in spec.skipped}
        self._edited = edited_reproducers(spec)

    def fate(self, bug: Tracked, name: str) -> tuple[Fate, Occurrence | None]:
        """Say whether a reproducer still has a known bug. Also return its amounts, if measured."""
        # An edit above a test's red part renames that part, and an edit may be the test's fix.
        is_of_test = is_of_whole_test(bug.problem)
        others = (it for it in self.results.values() if file_name(it.reproducer) == file_name(name))
        if (
            result := self.results.get(name) or (next(others, None) if is_of_test else None)
        ) is None:
            return "unknown" if name in self._skipped else "dropped", None
        forms = [bug.own_forms[name]] if name in bug.own_forms else bug.forms
        is_edited = name in self._edited and not is_of_test
        if is_of_test and result.head and result.head.test and result.head.test.is_xfail:
            return "dropped", None  # it is green again only because it is now expected to fail
        if is_edited and not (forms := self._after_edit(bug, forms, result)):
            return "dropped", None
        own = forms[0] if forms[0].measured else None
        is_unknown_kind = own and not follow_of(bug.problem)  # another release recorded it
        if result.head is None or result.verdict == "inconclusive" or is_unknown_kind:
            return "unknown", own
        head = replace(result.head, seconds=result.seconds)
        runs = Runs(lambda: head, partial(self._locate, bug, name))
        are_gone = {kind_of(form.problem).is_gone(form, runs) for form in forms}
        if (False in are_gone or None in are_gone) and not (own and self._is_overtaken(bug, name)):
            return "there" if False in are_gone else "hidden", own
        # Otherwise it is the reproducer that was edited, and not the compiler.
        return "healed" if own or result.differs else "dropped", own

    def without_returns(self) -> list[SweepResult]:
        """Return the results, marking an output or a time that is back to normal as improved."""

        def judged(result: SweepResult) -> SweepResult:
            name, kinds = result.reproducer, set(map(kind_of, result.new_problems))
            own = (bug for bug in bugs if name in bug.own_forms and kind_of(bug.problem) in kinds)
            healed = {kind_of(bug.problem) for bug in own if self.fate(bug, name)[0] == "healed"}
            return result.as_improvement() if result.measured and kinds <= healed else result

        bugs = self._spec.previous.problems if self._spec.previous else []
        return gather([partial(judged, each) for each in self.results.values()])

    def _is_overtaken(self, bug: Tracked, name: str) -> bool:
        """Whether a reproducer is back to what it was before an earlier bug of the same kind."""
        assert self._spec.previous is not None
        order = {sha: at for at, sha in enumerate(self._spec.previous.commits)}
        earlier = (
            each
            for each in self._spec.previous.problems
            if name in each.own_forms
            and kind_of(each.problem) is kind_of(bug.problem)
            and order.get(each.bad, -1) < order.get(bug.bad, -1)
        )
        return any(self.fate(each, name)[0] == "healed" for each in earlier)

    def _after_edit(
        self, bug: Tracked, forms: list[Occurrence], result: SweepResult
    ) -> list[Occurrence]:
        """Return the bug's symptoms that still apply to a reproducer whose text was edited."""
        if forms[0].measured and bug.good:  # its old amounts no longer apply
            spec, edited = self._spec, [self._reproducers[result.reproducer]]
            found = measure_between(spec, bug.problem, bug.good, bug.bad, edited, self._observed)
            return [replace(forms[0], measured=each) for each in found.values()]
        traces = filter(None, (result.base, result.head))
        return forms if any(match(it, trace).is_present for trace in traces for it in forms) else []

    def _locate(self, bug: Tracked, name: str) -> Located:
        spec = self._spec
        revisions = [spec.revision(bug.good or bug.bad), spec.head]
        if not (builds := clean_builds(revisions, self._observed)):
            raise PassblameError("the last good commit does not build.")
        step = LocateStep(*builds[1], builds[0], self._reproducers[name], spec.comparing)
        return self._observed.locate(replace(step, kind=kind_of(bug.problem).name))
