"""Merge queues, reviews, and "Re-run all checks"."""

import pytest

from tests.bot.service.conversation import BUGGY, Gate, ask, open_fix, report_for, text_of
from tests.helpers import wait_until


def ended(group):
    [run] = wait_until(lambda: [each for each in group.check_runs if each["conclusion"]])
    return run["name"], run["conclusion"], run["output"]["title"].partition(":")[0]


def test_each_merge_group_is_compared_with_the_one_ahead_of_it(fleet, project):
    fix = open_fix(fleet, project, fork=True)
    first = fix.enqueue("HEAD")
    # Against the base branch this changes nothing. Behind the fix, it brings the bug back.
    undo = fix.repository.open_pull(project.commit(BUGGY))
    second = undo.enqueue("HEAD", behind=first)

    assert ended(first) == ("passblame", "success", "Fixed")
    assert ended(second) == ("passblame", "failure", "Regressed")
    fleet.settle()
    assert fix.replies + undo.replies == []


def test_a_merge_group_that_is_destroyed_frees_its_builder(fleet, project):
    gate = Gate(fleet, "merge-group")
    group = open_fix(fleet, project, base=gate.config, head=gate.build).enqueue("HEAD")
    gate.wait_for_build()
    group.destroy()

    assert ended(group) == ("passblame", "cancelled", "Cancelled")
    wait_until(lambda: not gate.holders())


def test_a_repository_that_does_not_use_passblame_gets_no_check_in_its_queue(fleet, project):
    (project.folder / ".passblame.toml").unlink()
    group = open_fix(fleet, project).enqueue("HEAD")
    fleet.settle()
    assert group.check_runs == []


@pytest.mark.parametrize("on_a_line", [False, True])
def test_a_command_in_a_review_is_answered_in_the_conversation(fleet, project, on_a_line):
    pull = open_fix(fleet, project)
    assert pull.review("", on_a_line=on_a_line).delivery.status == 200

    command = pull.review("Does this fix it?\n\n/passblame compare", on_a_line=on_a_line)
    assert report_for(command).startswith("**Fixed:**")
    assert command.reactions == ["eyes"] * on_a_line

    stranger = pull.review("/passblame trace", by="contributor", on_a_line=on_a_line)
    assert report_for(stranger).startswith("Only people with write access")

    command.edit(f"{command.body}\n/passblame help")
    fleet.settle()
    assert [text_of(each)[:10] for each in pull.replies[2:]] == ["| Command "]


def test_rerun_all_checks_repeats_each_runs_command(fleet, project):
    pull = open_fix(fleet, project, fork=True)
    ask(pull, f"/passblame compare {pull.head}"), ask(pull, f"/passblame trace {pull.head}")
    fleet.settle()

    pull.repository.rerun_all(pull.head, by="contributor")
    fleet.settle()
    assert len(pull.check_runs) == 2

    pull.repository.rerun_all(pull.head)
    fleet.settle()
    again = {(run["name"], run["conclusion"]) for run in pull.check_runs[2:]}
    assert again == {("passblame", "success"), ("passblame trace", "neutral")}
