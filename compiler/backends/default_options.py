"""Options that a pipeline spells out although they have their default values.

A crash reproducer lists every option of every pass, and an older compiler may lack some. It is safe
to leave one out only if it had its default value, which only a compiler with the option can tell.
"""

from collections.abc import Collection

from compiler.backends.opt_tool import OptTool
from compiler.commands.pipeline import PipelinePass, options_in, with_options

# Nearly every reproducer has these, and they are the same in every compiler that has them.
_UPSTREAM_DEFAULTS = frozenset(
    f"canonicalize{{{option}}}"
    for option in (
        *("max-iterations=10", "max-num-rewrites=-1", "test-convergence=false", "top-down=true"),
        *("region-simplify=normal", "cse-between-iterations=false"),
    )
)


def default_options(tool: OptTool) -> list[str]:
    """List the default options of the user's passes in this tool, as `pass{option=value}`."""
    bare = [each._replace(options="") for each in tool.typed_passes()]
    spelled = (_spelled(it, name) for it in tool.accepts(bare) or () for name in options_in(it))
    return sorted(set(spelled))


def without_lacking(
    tool: OptTool, defaults: Collection[str]
) -> tuple[list[PipelinePass], list[str]]:
    """Drop the pass options that this tool does not know and that only restate a default.

    Returns the new passes and the dropped options.
    """
    is_lacking: dict[str, bool] = {}
    passes = []
    for each in tool.typed_passes():
        kept = options_in(each)
        for name, value in list(kept.items()):
            option = _spelled(each, name)
            if option not in is_lacking and (option in defaults or option in _UPSTREAM_DEFAULTS):
                is_lacking[option] = tool.accepts([with_options(each, {name: value})]) is None
            if is_lacking.get(option):
                del kept[name]
        passes.append(with_options(each, kept))
    return passes, [option for option, is_dropped in is_lacking.items() if is_dropped]


def _spelled(pass_: PipelinePass, name: str) -> str:
    return f"{pass_.name}{{{name}{options_in(pass_)[name]}}}"
