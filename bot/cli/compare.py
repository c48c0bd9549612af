"""`passblame compare`"""

import sys
from argparse import Namespace

from bot.cli.building import file_or_committed, prebuilt_sides, project_config, run_flow
from bot.cli.inputs import nearest_config, reproducers_in, trace_options
from bot.cli.output import show
from bot.report.styles import printable
from compiler.build.revision import Revision
from compiler.host.git import Repository
from compiler.project.change import Change, Selection
from compiler.project.files import config_at, lit_tests, no_reproducer, recipe_of
from compiler.support.errors import PassblameError
from workers.flows.compare import CompareSpec, compare
from workers.flows.sides import Side


def run(options: Namespace) -> int:
    revisions, tools = (options.base, options.head), (options.base_tool, options.head_tool)
    if all(revisions) and not any(tools):
        spec = _of_revisions(options)
    elif all(tools) and not any(revisions):
        spec = _of_tools(options)
    else:
        raise PassblameError("give either --base and --head, or --base-tool and --head-tool.")
    report = run_flow(lambda observed: compare(spec, observed), options)
    show(report, options)
    refusals = (r.doubt.detail for r in report.results if r.doubt and r.doubt.reason == "refused")
    for reason in dict.fromkeys(refusals):
        print(f"passblame: {printable(reason)}", file=sys.stderr)
    return report.exit_status


def _of_tools(options: Namespace) -> CompareSpec:
    if not options.files:
        raise PassblameError("with --base-tool and --head-tool, name at least one FILE.")
    config = nearest_config(options, options.files[0])
    reproducers = [r for file in options.files for r in reproducers_in(file, options, config)]
    wanted = trace_options(options, config)
    base, head = prebuilt_sides([options.base_tool, options.head_tool], reproducers, wanted)
    return CompareSpec(base=base, head=head, reproducers=reproducers, options=wanted)


def _of_revisions(options: Namespace) -> CompareSpec:
    repository = Repository.find(options.repo)
    base, head = repository.resolve(options.base), repository.resolve(options.head)
    config = project_config(options, repository, base)
    recipe = recipe_of(config)
    change = Change(repository, base, repository.merge_base(base, head) or base, head)
    if options.files:
        reproducers = [
            reproducer
            for file in options.files
            for reproducer in file_or_committed(file, options, config, repository, head)
        ]
        for reproducer in reproducers:
            reproducer.require_arguments()
        selection = Selection(reproducers)
    else:
        selection = change.select(options.args, config)
    if not selection.reproducers:
        raise PassblameError(no_reproducer(config, selection.skipped))
    base_was_used = not options.config and config_at(repository, base) is not None

    def side(label: str, sha: str) -> Side:
        folder = str(repository.folder)
        return Side(label, Revision(repository=folder, sha=sha, recipe=recipe, fetch_from=base))

    return CompareSpec(
        base=side(options.base, base),
        head=side(options.head, head),
        reproducers=selection.reproducers,
        options=trace_options(options, config),
        skipped=selection.skipped,
        newer=selection.newer,
        reproducer_changes=selection.changes,
        config_change=change.config_change(base_was_used),
        tests=[] if options.files else lit_tests(repository, base, head),
        lit=config.lit,
        offers_test=not options.files,
    )
