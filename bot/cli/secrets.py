"""Take the values of the user's secret variables out of a reproducer's command."""

import os
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from compiler.commands.reproducer import Reproducer
from compiler.commands.stages import Stage
from compiler.commands.variables import references_in, secrets_among, with_references


def without_secrets(reproducers: Sequence[Reproducer]) -> list[Reproducer]:
    """Replace the values of secret variables in the reproducers' commands with their names."""
    for stage in (it for each in reproducers if each.is_own_command for it in _stages_of(each)):
        os.environ.update(secrets_among(stage.env))
    secrets = secrets_among(os.environ)
    return [_hiding(secrets, each) for each in reproducers]


def _stages_of(reproducer: Reproducer) -> list[Stage]:
    return [Stage("", reproducer.args or (), reproducer.env), *reproducer.stages]


def _hiding(secrets: Mapping[str, str], reproducer: Reproducer) -> Reproducer:
    stages = _stages_of(reproducer)
    hidden = [
        replace(
            stage,
            args=tuple(with_references(word, secrets) for word in stage.args),
            env={name: with_references(value, secrets) for name, value in stage.env.items()},
        )
        for stage in stages
    ]
    # A file's own RUN line may be a stranger's, and gets no variable by naming it.
    forged = [] if reproducer.is_own_command else references_in(repr(stages))
    names = (name for name in references_in(repr(hidden)) if name in os.environ)
    return replace(
        reproducer,
        args=None if reproducer.args is None else hidden[0].args,
        env=hidden[0].env,
        stages=tuple(hidden[1:]),
        later_stage=with_references(reproducer.later_stage, secrets),
        inherits=tuple(sorted(set(names) - set(forged))),
    )
