"""What the bot obeys, whom, and what it answers."""

import requests

from tests.bot.service.conversation import (
    BUG,
    BUGGY,
    FIXED,
    Gate,
    ask,
    config,
    open_fix,
    pasted,
    report_for,
    text_of,
)
from tests.helpers import Project, corpus_case, corpus_test, wait_until

ZERO_DIM = "zero-canonicalize-divui"


def test_compare_gets_a_reaction_one_comment_and_a_check_run(fleet, project):
    pull = open_fix(fleet, project)

    command = pull.say("Thanks! Let's see.\n\n/passblame compare")
    report = report_for(command)

    assert report.startswith("**Fixed:**")
    assert "`duplicate-function-elimination`" in report
    assert pull.repository.branches["main"][:10] in report and pull.head[:10] in report
    fleet.settle()
    assert command.reactions == ["eyes"]
    assert len(pull.replies) == 1
    [check] = pull.check_runs
    assert (check["status"], check["conclusion"]) == ("completed", "success")
    assert check["output"]["summary"] == report


def test_a_regression_fails_the_check_run(fleet, project):
    project.commit(FIXED, {"tests/bug.mlir": BUG})
    pull = fleet.github.create_repository(project.folder).open_pull(project.commit(BUGGY))

    assert ask(pull, "/passblame compare").startswith("**Regressed:**")
    fleet.settle()
    assert [check["conclusion"] for check in pull.check_runs] == ["failure"]


def test_the_comment_is_edited_from_queued_through_progress_to_the_report(fleet, project):
    gate = Gate(fleet, "progress")
    pull = open_fix(fleet, project, gate.config, gate.build)

    command = pull.say("/passblame compare")
    reply = pull.wait_for("**Queued:**")
    wait_until(lambda: fleet.hurry() or "**Building** " in reply.body)  # progress is held back
    assert [check["status"] for check in pull.check_runs] == ["in_progress"]
    gate.open()

    assert report_for(command).startswith("**Fixed:**")
    assert "**Queued:**" in reply.history[0]
    assert pull.replies == [reply]


def test_trace_takes_a_pasted_reproducer_with_a_run_line(fleet, project):
    pull = open_fix(fleet, project)

    report = ask(pull, pasted("/passblame trace", corpus_test(ZERO_DIM)))

    assert report.startswith("**Found:** `canonicalize` (pass 3 of 6)")
    assert "comment-1.mlir" in report and "tests/bug.mlir" not in report


def test_the_pipeline_can_be_in_the_command(fleet, project):
    pull = open_fix(fleet, project)
    source = corpus_case(ZERO_DIM)[0].read_text()

    report = ask(pull, pasted("/passblame trace -- --cse --canonicalize", source))
    assert report.startswith("**Found:** `canonicalize` (pass 2 of 2)")

    without_one = ask(pull, pasted("/passblame trace", source))
    assert without_one.startswith("**Not run:**") and "RUN" in without_one


def test_reproducers_come_from_the_configuration_the_change_and_the_comment(fleet, project):
    pull = open_fix(fleet, project, {"other/old.mlir": BUG}, {"other/new.mlir": BUG})

    report = ask(pull, pasted("/passblame compare", BUG))

    for name in ("tests/bug.mlir", "other/new.mlir", "comment-1.mlir"):
        assert f"| `{name}`" in report
    assert "old.mlir" not in report


def test_help_and_mistyped_commands_get_a_helpful_answer(fleet, project):
    pull = open_fix(fleet, project)

    assert "`/passblame cancel`" in ask(pull, "/passblame help")
    assert "Did you mean `/passblame compare`?" in ask(pull, "/passblame compair")
    assert "`please` is not a commit's SHA" in ask(pull, "/passblame compare please")
    assert "no closing quotation" in ask(pull, "/passblame compare -- '--cse")
    assert "zero-dim" in ask(pull, "/passblame compare --check zero-dims").partition("```")[2]
    assert "has no commit abcdef1234" in ask(pull, "/passblame compare abcdef1234")


def test_each_command_of_a_comment_has_its_own_reply(fleet, project):
    pull = open_fix(fleet, project)

    pull.say("/passblame help\r\n/passblame cancel\r\n")
    fleet.settle()

    answers = sorted(text_of(reply)[:18] for reply in pull.replies)
    assert answers == ["Nothing is running", "| Command | What i"]


def test_what_only_looks_like_a_command_is_ignored(fleet, project):
    pull = open_fix(fleet, project)
    issue = pull.repository.open_issue("Not a pull request")

    pull.say("> /passblame compare")
    pull.say("> You wrote:\n> /passblame compare")
    pull.say("- Try this:\n  /passblame compare")
    pull.say("```\n/passblame compare\n```")
    pull.say("    /passblame compare")
    pull.say("`/passblame compare`")
    pull.say("<!--\n/passblame compare\n-->")
    pull.say("Try /passblame compare some time")
    pull.say("/passblamed compare")
    pull.repository.roles["helper[bot]"] = "write"
    pull.say("/passblame compare", by="helper[bot]")
    issue.say("Does /passblame triage help?")
    fleet.settle()

    assert pull.replies == issue.replies == []
    assert {comment.delivery.status for comment in pull.comments + issue.comments} == {200}


def test_only_people_with_write_access_give_commands(fleet, project):
    pull = open_fix(fleet, project)
    fleet.settle()
    fetches = len(fleet.github.times_of("git"))

    for login in ("triager", "contributor", "passer-by"):
        assert ask(pull, "/passblame compare", by=login).startswith("Only people with write access")

    fleet.settle()
    assert pull.check_runs == []
    assert len(fleet.github.times_of("git")) == fetches


def test_a_forks_code_runs_only_when_its_sha_is_named(fleet, project):
    pull = open_fix(fleet, project, fork=True)
    read = pull.head

    assert f"\n/passblame compare {read}\n" in ask(pull, "/passblame compare")
    assert f"\n/passblame compare {read}\n" in ask(pull, f"/passblame compare {read[:10]}")
    assert pull.check_runs == []
    assert ask(pull, f"/passblame compare {read}").startswith("**Fixed:**")

    pull.push(project.commit(BUGGY))
    answer = ask(pull, f"/passblame compare {read}")
    assert "nothing was run" in answer and f"/passblame compare {pull.head}" in answer


def test_cancel_ends_the_build(fleet, project):
    gate = Gate(fleet, "cancel")
    pull = open_fix(fleet, project, gate.config, gate.build)
    command = pull.say("/passblame compare")
    gate.wait_for_build()
    pull.wait_for("The report will appear here")

    assert ask(pull, "/passblame cancel", by="contributor").startswith("Only people")
    assert gate.holders()
    assert ask(pull, "/passblame cancel").startswith("Cancelled 1 job.")

    assert report_for(command).startswith("**Cancelled:**")
    wait_until(lambda: not gate.holders(), 10)
    fleet.settle()
    assert [check["conclusion"] for check in pull.check_runs] == ["cancelled"]


def test_a_repository_without_a_configuration_is_told_so(fleet, project):
    (project.folder / ".passblame.toml").unlink()
    pull = open_fix(fleet, project, head=config())

    assert "the base branch has no .passblame.toml" in ask(pull, "/passblame compare")


def test_a_head_that_does_not_build_blames_nothing(fleet, project):
    pull = open_fix(fleet, project)
    pull.push(project.commit("broken", {"build.sh": f"seq -f 'step <%g>' 500\n{Project.BUILD}"}))

    report = ask(pull, "/passblame compare")
    job = fleet.events("accepted")[-1]["job"]
    page = requests.get(f"{fleet.url}/jobs/{job}").text
    assert "step <1>" not in report and "step &lt;1&gt;" in page

    assert report.startswith("**Inconclusive:**") and "error: this does not compile" in report
    fleet.settle()
    assert [check["conclusion"] for check in pull.check_runs] == ["failure"]


def test_reduce_answers_with_a_test_that_both_builds_have_run(fleet, project):
    report = ask(open_fix(fleet, project), "/passblame reduce")

    assert report.startswith("**Reduced:** it takes 1 pass and")
    assert "was seen to fail there, and to pass on" in report and "// RUN: opt %s" in report
