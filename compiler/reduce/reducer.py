"""Reduce a reproducer: first to the fewest passes, as a rule one, and then its IR."""

import itertools
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from compiler import arguments
from compiler.errors import PassblameError
from compiler.ir.scanner import Ir
from compiler.model import Finding, Outcome, Trace
from compiler.pipeline import MODULE_OP, Leaf, format_pipeline
from compiler.problem import find, problem_of
from compiler.progress import Progress, silent
from compiler.reduce.edits import EDITS, Edit
from compiler.reduce.model import Reduction, Status
from compiler.reduce.shrink import Shrinker
from compiler.reduce.tree import NotUnderstood, parse, render
from compiler.reproducer import Reproducer
from compiler.tool import Compiler
from compiler.trace.options import TraceOptions
from compiler.trace.replay import READABLE
from compiler.trace.session import WHOLE_IR, Session, read_ir
from compiler.trace.symptom import ends_with_violation, fails_alike
from compiler.trace.tracer import open_session, trace


def reduce(
    compiler: Compiler,
    reproducer: Reproducer,
    options: TraceOptions,
    seconds: float,
    jobs: int,
    on_better: Callable[[Reduction], None] = lambda _: None,
    progress: Progress = silent,
) -> Reduction:
    shrinker, runs = Shrinker(jobs, time.monotonic() + seconds), itertools.count()
    launch = compiler.launch
    compiler = replace(compiler, launch=lambda command: (next(runs), launch(command))[1])
    with open_session(compiler, reproducer, options, progress) as session:
        reducer = _Reducer(session, reproducer, options, shrinker, on_better)
        return msgspec.structs.replace(reducer.run(), runs=next(runs))


def worth_reducing(found: Trace) -> Finding | Outcome | None:
    """The cause rather than its effect. Duplicate locations only if nothing else is wrong."""
    outcome = found.outcome
    at_failure = outcome.pass_.position - 1 if outcome.pass_ else found.reached
    blames_duplicates = "duplicat" in outcome.message
    causes = [
        each
        for each in found.findings
        if (each.check != "duplicate-location" or blames_duplicates)
        and (not outcome.failed or (each.pass_ is not None and each.count_at(at_failure)))
    ]
    candidates: list[Finding | Outcome] = [*causes, *[outcome] * outcome.failed, *found.findings]
    return candidates[0] if candidates else None


@dataclass
class _Reducer:
    session: Session
    reproducer: Reproducer
    options: TraceOptions
    shrinker: Shrinker
    on_better: Callable[[Reduction], None]

    def run(self) -> Reduction:
        found = self._trace(self.session.compiler, self.reproducer, self.options)
        target = worth_reducing(found)
        if target is None or found.outcome.kind == "rejected" or found.flaky:
            status: Status = (
                "no-problem" if target is None else "flaky" if found.flaky else "rejected"
            )
            return Reduction(status=status, trace=found)
        if not self.session.takes_pipelines:
            raise PassblameError(
                "a driver cannot run one pass. Give the project's opt tool as --tool."
            )
        self._target, self._tried = target, dict[int, bool]()
        original = self._reprint(self.session.source, WHOLE_IR)
        self._start = Reduction(
            status="reduced",
            problem=problem_of(target),
            ops_before=_count_ops(original),
            passes_before=len(found.passes),
        )
        self._leaves, text = self._fewest_passes(original)
        if isinstance(target, Outcome) and target.kind == "timeout":
            # Every step towards a hang costs the timeout. The result is checked with the full one.
            parsing = self.session.compile_to_file([], ())[0].seconds
            self.session = replace(
                self.session, timeout=min(self.session.timeout, 0.5 + 5 * parsing)
            )
        self.on_better(self._result(text))
        for candidate in dict.fromkeys([self._smallest_ir(text), text]):
            for readable in self._readable_forms(candidate):
                if result := self._verified(readable, candidate):
                    return result
        return Reduction(status="flaky", trace=found)

    def _trace(self, compiler: Compiler, reproducer: Reproducer, options: TraceOptions) -> Trace:
        def keep(file: Path, _: str) -> Path:
            return Path(shutil.copyfile(file, self.session.new_path()))

        return trace(compiler, reproducer, options, keep, self.session.progress)

    @cached_property
    def _bare_compiler(self) -> Compiler:
        """Without a pipeline that came with the tool's own arguments."""
        compiler = self.session.compiler
        return replace(
            compiler, own_args=arguments.without_passes(compiler.own_args, compiler.features.passes)
        )

    def _reprint(self, file: Path, flags: Sequence[str]) -> str:
        finished, output = self.session.compile_to_file([], flags, file)
        return read_ir(output) if finished.ok else ""

    def _args(self, leaves: Sequence[Leaf]) -> list[str]:
        typed = arguments.without_printing(arguments.without_side_effects(self.session.typed_args))
        return self.session.with_pipeline(typed, leaves)

    def _write(self, text: str) -> Path:
        file = self.session.new_path()
        file.write_bytes(text.encode("latin-1"))
        return file

    def _shows_problem(self, leaves: Sequence[Leaf], text: str) -> bool:
        target, key = self._target, hash((tuple(leaves), text))
        if key not in self._tried:
            file = self._write(text)
            if isinstance(target, Outcome):
                self._tried[key] = fails_alike(self.session, target, leaves, file)
            elif len(leaves) > 1:
                self._tried[key] = self._traced_problem(leaves, text, quick=True) is not None
            else:
                [check] = (each for each in self.session.checks if each.name == target.check)
                # What a pass made must not become something that the input has.
                has_origin = (check.count_in(text) > 0) == (target.origin == "input")
                self._tried[key] = has_origin and ends_with_violation(
                    self.session, check, leaves, file
                )
            file.unlink()
        return self._tried[key]

    def _fewest_passes(self, original: str) -> tuple[list[Leaf], str]:
        target, features = self._target, self.session.compiler.features
        if isinstance(target, Finding) and target.origin == "input":
            return [], original
        if target.replay and target.replay.confirmed and target.replay.command:
            words = shlex.split(target.replay.command)
            alone = self.session.anchored(arguments.typed_leaves(words[1:-1], features.passes))
            text = self._reprint(Path(target.replay.file), WHOLE_IR)
            if text and self._shows_problem(alone, text):
                return alone, text
        leaves = self.session.ask_for_pipeline()
        if not leaves or not self._shows_problem(leaves, original):
            raise PassblameError("the problem is gone once the input is printed again.")
        return self.shrinker.shrink(
            leaves,
            len,
            lambda each, span: each[: span.start] + each[span.stop :],
            lambda each: self._shows_problem(each, original),
            lambda _: None,
        ), original

    def _smallest_ir(self, text: str) -> str:
        def apply(edit: Edit, state: str) -> str:
            def without(current: str, span: slice) -> str | None:
                root = parse(current)
                edit.apply(root, edit.targets(root)[span])
                smaller = render(root)
                return smaller if _size(smaller) < _size(current) else None

            return self.shrinker.shrink(
                state,
                lambda current: len(edit.targets(parse(current))),
                without,
                lambda candidate: self._shows_problem(self._leaves, candidate),
                lambda better: self.on_better(self._result(better)),
            )

        try:
            text, before = render(parse(text)), ""
        except NotUnderstood:
            return text
        while text != before and not self.shrinker.is_out_of_time:
            before = text
            for edit in EDITS:
                text = apply(edit, text)
        return text

    def _readable_forms(self, text: str) -> Iterator[str]:
        """Custom form without locations; then with them; then the text as it is."""
        file = self._write(text)
        # A test for duplicates names a location, which must not depend on where the test is.
        forms = (
            [READABLE] if problem_of(self._target).kind == "duplicate-location" else [(), READABLE]
        )
        yield from filter(None, (self._reprint(file, flags) for flags in forms))
        yield text

    def _traced_problem(self, leaves: Sequence[Leaf], text: str, quick: bool) -> Trace | None:
        args = tuple(self._args(leaves))
        reproducer = Reproducer(name="reduced.mlir", args=args, content=text.encode("latin-1"))
        options = msgspec.structs.replace(self.options, evidence=False, plain_runs=int(not quick))
        found = self._trace(self._bare_compiler, reproducer, options)
        return found if find(found, problem_of(self._target)) and not found.flaky else None

    def _verified(self, readable: str, generic: str) -> Reduction | None:
        found = self._traced_problem(self._leaves, readable, quick=False)
        ir = readable.encode("latin-1").decode("utf-8", "replace")
        return msgspec.structs.replace(self._result(generic), ir=ir, trace=found) if found else None

    def _result(self, text: str) -> Reduction:
        self.session.progress(f"reducing: {_count_ops(text)} ops")
        return msgspec.structs.replace(
            self._start,
            status="out-of-time" if self.shrinker.is_out_of_time else "reduced",
            pipeline=format_pipeline(self._leaves) or f"{MODULE_OP}()",
            args=self._args(self._leaves),
            ir=text,
            ops_after=_count_ops(text),
            passes_after=len(self._leaves),
        )


def _count_ops(text: str) -> int:
    """All but the module around them."""
    return max(len(Ir(text).ops) - 1, 0)


def _size(text: str) -> tuple[int, int]:
    """An opaque cast in place of an op is no gain."""
    return 2 * text.count("\n") + text.count("unrealized_conversion_cast"), len(text)
