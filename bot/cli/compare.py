"""`passblame compare`"""

from argparse import Namespace
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from bot.cli.building import file_or_committed, project_at, project_options, run_flow
from bot.cli.inputs import made_safe, nearest_config, reproducers_in, trace_options
from bot.cli.output import say, show
from bot.cli.releases import all_releases
from compiler.build import pip
from compiler.host.git import Repository
from compiler.host.home import cache_folder
from compiler.project.change import Change, Selection
from compiler.project.files import config_at, no_reproducer
from compiler.support.errors import PassblameError
from workers import plan
from workers.flows.base_runs import FolderRunCache, compare_reusing_base
from workers.flows.compare import CompareReport, CompareSpec, compare, compare_so_far
from workers.flows.observations import Observations
from workers.flows.sides import Side
from workers.steps import Observation


def run(options: Namespace) -> int:
    revisions, tools = (options.base, options.head), (options.base_tool, options.head_tool)
    if options.pip or options.tool:
        spec = _of_releases(options)
    elif all(revisions) and not any(tools):
        spec = _of_revisions(options)
    elif all(tools) and not any(revisions):
        spec = _of_tools(options)
    else:
        raise PassblameError("give either --base and --head, or --base-tool and --head-tool.")
    spec = replace(spec, expects_same=options.expect_same, compares_times=options.time)
    flow: Callable[[Observations], CompareReport] = partial(compare, spec)
    # What the command line names may read files that no commit holds, and that have changed.
    if not (options.files or options.args is not None or options.run or options.config):
        flow = partial(compare_reusing_base, spec, cache=FolderRunCache(cache_folder("base-runs")))
    known: dict[str, Observation] = {}
    try:
        report = run_flow(flow, options, known)
    except KeyboardInterrupt:
        if so_far := compare_so_far(spec, Observations(known)):
            show(so_far, options)
        raise
    show(report, options)
    refusals = (r.doubt.detail for r in report.results if r.doubt and r.doubt.reason == "refused")
    for reason in dict.fromkeys(refusals):
        say(reason)
    return report.exit_status


def _of_releases(options: Namespace) -> CompareSpec:
    has_ends = options.base and options.head and not (options.base_tool or options.head_tool)
    if not (options.pip and options.files and has_ends):
        raise PassblameError(
            "to compare releases, give FILE --pip NAME --base VERSION --head VERSION."
        )
    config = nearest_config(options, options.files[0])
    reproducers = [r for file in options.files for r in reproducers_in(file, options, config)]
    wanted = replace(trace_options(options, config), output="as-seen")
    like, versions = all_releases(options, options.tool)
    ends = (pip.among(each, versions, like.wheels) for each in (options.base, options.head))
    base, head = (Side(it.label, it) for it in (replace(like, version=each) for each in ends))
    return CompareSpec(base=base, head=head, reproducers=reproducers, options=wanted)


def _of_tools(options: Namespace) -> CompareSpec:
    if not options.files:
        raise PassblameError("with --base-tool and --head-tool, name at least one FILE.")
    config = nearest_config(options, options.files[0])
    reproducers = [r for file in options.files for r in reproducers_in(file, options, config)]
    wanted = trace_options(options, config)
    return plan.compare_tools(options.base_tool, options.head_tool, reproducers, wanted)


def _of_revisions(options: Namespace) -> CompareSpec:
    repository = Repository.find(options.repo)
    base, head = repository.resolve(options.base), repository.resolve(options.head)
    project = project_at(options, repository, base)
    fork_point = repository.merge_base(base, head)
    if fork_point is None and repository.shallow_commits() and not options.files:
        say(
            "where the two revisions forked is not known, so all that differs counts "
            f"as the head's change. {repository.how_to_deepen}"
        )
    elif fork_point not in (None, base, head):
        say(
            f"{options.base} has commits that {options.head} lacks, and what they mended will look "
            f"like a regression. To judge the head's own commits, give --base {fork_point:.10}."
        )
    change = Change(repository, base, fork_point or base, head)
    if options.files:
        named = (file_or_committed(file, options, project, head) for file in options.files)
        selection = Selection([reproducer for found in named for reproducer in found])
    else:
        selection = change.select(options.args, project.config)
        if options.args is not None:
            selection = replace(selection, reproducers=made_safe(selection.reproducers, options))
    if not selection.reproducers:
        raise PassblameError(no_reproducer(project.config, selection.skipped))
    return plan.compare_commits(
        project,
        change,
        project.side(base, options.base),
        project.side(head, options.head),
        selection,
        project_options(options, project),
        with_lit_tests=not options.files,
        uses_base_config=not options.config and config_at(repository, base) is not None,
    )
