"""Under a thousand random faults no job is lost, nothing is posted twice, and no blame is wrong.

FAULTS=100 makes a shorter run, and FAULT_SEED=2 another.
"""

import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis

from bot.store.records import Records
from bot.store.requests import job_id
from tests.bot.service.conversation import BUG, BUGGY, FIXED, UNDER_WAY, config, pasted, text_of
from tests.bot.service.memory import unbounded_keys
from tests.bot.service.random_faults import KILLS, KINDS, Faults
from tests.bot.service.test_bisecting import DISTINCT
from tests.bot.service.test_issues import IR, REPORT
from tests.bot.service.test_sweeping import EVERY_TWO_SECONDS, issues
from tests.helpers import Project, wait_until

FAULTS = int(os.environ.get("FAULTS", 1000))
SEED = int(os.environ.get("FAULT_SEED", 1))
KILLS_OF_EACH = FAULTS * 36 // 1000
PATIENCE = 240
# Long enough for kills to meet builds, at no cost in processor time.
BUILD = {"build.sh": f"sleep 1.5\n{DISTINCT}"}
# The pass at fault in BUG, and the one that crashes on IR with MLIR 22.
BREAKS, CRASHES = "`duplicate-function-elimination`", "`generate-runtime-verification`"


class Story:
    """A new repository, and what its people do. Every answer is known beforehand."""

    def __init__(self, fleet, name, creating):
        self.fleet, self.name, self.creating = fleet, name, creating
        self.random = random.Random(f"{SEED} {name}")
        self.project = Project(fleet.folder / name)
        self.jobs = Counter()
        self.replies = {}  # each issue, and for each comment that it must end with, words of it
        self.conclusions = {}  # of the check run of each job
        self.issue_states = []  # of those that the bot opens

    def publish(self):
        with self.creating:
            name = f"example/{self.name}"
            self.repository = self.fleet.github.create_repository(self.project.folder, name=name)
        return self.repository

    def turn_to(self, old, new):
        """A few commits, of which one at random changes the compiler. Returns that one."""
        releases = [old] * self.random.randint(0, 2) + [new] * self.random.randint(1, 2)
        commits = [self.project.commit(release) for release in releases]
        return f"`{commits[releases.index(new)][:10]}`"

    def expect(self, kind, issue, reply, *words):
        self.jobs[kind] += 1
        self.replies.setdefault(issue, {})[reply] = words

    def command(self, pull, text, conclusion, *words):
        job = job_id(self.repository.full_name, pull.say(text).id, 0)
        self.expect(text.split()[1], pull, job, *words)
        self.conclusions[job] = conclusion

    def wait(self, condition):
        def met():
            with suppress(redis.RedisError):
                return condition()

        try:
            return wait_until(met, PATIENCE, pause=0.2)
        except AssertionError as error:
            for issue in self.repository.issues.values():
                error.add_note(f"{self.name} #{issue.number}: {issue.body}\n{issue.transcript()}")
            raise

    def wait_for_answers(self):
        for issue, replies in self.replies.items():
            for reply, words in replies.items():
                text = self.wait(lambda: answer(issue, reply))  # noqa: B023
                assert all(word in text for word in words), f"{self.name} lacks {words}: {text}"

    def comments(self):
        # A glob that matches no file would fail the check run.
        only_builds = {".passblame.toml": Project.CONFIG.partition("[reproducers]")[0]}
        self.project.commit(BUGGY, BUILD | only_builds)
        repository = self.publish()
        for _ in range(2):
            self.project.commit(FIXED)
            pull = repository.open_pull()
            for number in range(3):
                source = BUG.replace("@handlers", f"@h{number}")
                compare = pasted("/passblame compare", source)
                self.command(pull, compare, "success", "**Fixed:**", BREAKS)
                place = self.random.randint(1, 4)
                passes = "-cse " * (place - 1) + "-generate-runtime-verification -canonicalize"
                trace = pasted(f"/passblame trace -- {passes}", IR)
                self.command(pull, trace, "neutral", f"{CRASHES} (pass {place} of {place + 1})")
            self.wait_for_answers()

    def bisection(self):
        self.project.commit(FIXED, {"tests/bug.mlir": BUG} | BUILD)
        repository = self.publish()
        self.project.commit()
        cause = f"**Cause:** {self.turn_to(FIXED, BUGGY)}"
        pull = repository.open_pull()
        if self.random.random() < 0.5:
            self.command(pull, "/passblame bisect", "neutral", cause, BREAKS)
        else:
            self.command(pull, "/passblame compare", "failure", "**Regressed:**", BREAKS)
            unasked = job_id(repository.full_name, pull.number, "regressed")
            self.expect("bisect", pull, unasked, cause, BREAKS)
        self.wait_for_answers()

    def triage(self):
        self.project.commit(19, config('[bot]\ntriage-label = "crash"') | BUILD)
        cause = f"**Cause:** {self.turn_to(19, 22)}"
        issue = self.publish().open_issue("A crash", REPORT, by="stranger")
        issue.label("crash")
        reply = job_id(self.repository.full_name, issue.number, "triage")
        self.expect("triage", issue, reply, "**Reproduces**", f"{CRASHES} (pass 2 of 2)", cause)
        self.wait_for_answers()

    def sweeps(self):
        files = config(EVERY_TWO_SECONDS) | {"tests/bug.mlir": BUG}
        first = self.project.commit(FIXED, files)
        repository = self.publish()
        records = Records(self.fleet.jobs()).sweeps(repository.full_name)
        self.wait(lambda: (state := records.state()) and state.sha == first)

        culprit = self.turn_to(FIXED, BUGGY)
        repository.push()
        [issue] = self.wait(lambda: issues(repository))
        assert BREAKS in issue.title and f"since {culprit}" in issue.body, issue.body

        fix = self.turn_to(BUGGY, FIXED)
        repository.push()
        self.wait(lambda: issue.state == "closed")
        self.expect("sweep's issue", issue, name_of(issue.replies[0]), f"with {fix}")
        self.issue_states = ["closed"]
        self.project.commit(files=config())  # no schedule, or the fleet would never be idle
        repository.push()

    def assert_all_is_there_once(self):
        self.wait_for_answers()
        repository = self.repository
        for issue in repository.issues.values():
            expected = sorted(self.replies.get(issue, ()))
            assert sorted(map(name_of, issue.replies)) == expected, issue.transcript()
        runs = [(run["external_id"], run["conclusion"]) for run in repository.check_runs]
        assert Counter(runs) == Counter(self.conclusions.items())
        own = [issue for issue in issues(repository) if issue.author in self.fleet.github.BOTS]
        assert [issue.state for issue in own] == self.issue_states


def name_of(reply):
    return reply.body.split()[1].removeprefix("passblame:")


def answer(issue, name):
    texts = (text_of(reply) for reply in issue.replies if name_of(reply) == name)
    return next((text for text in texts if not text.startswith(UNDER_WAY)), None)


# Each lane tells its stories in turn, while the others tell theirs.
LANES = [
    [Story.comments],
    [Story.comments],
    [Story.bisection],
    [Story.triage],
    [Story.sweeps],
    [Story.sweeps],
]


@pytest.mark.long
@pytest.mark.soak
def test_random_faults_lose_nothing_double_nothing_and_change_no_answer(new_fleet):
    fleet = new_fleet(PASSBLAME_LEASE_SECONDS=2, PASSBLAME_CATCH_UP_SECONDS=4)
    fleet.start("publish schedule", "build run", "build run")
    faults, stories, started = Faults(fleet, SEED), [], time.monotonic()
    is_enough, creating = threading.Event(), threading.Lock()

    def lane(index):
        for number, tell in enumerate(itertools.cycle(LANES[index])):
            stories.append(story := Story(fleet, f"{tell.__name__}-{index}-{number}", creating))
            tell(story)
            if is_enough.is_set():
                return

    def has_enough():
        kills = min(faults.counts[kind] for kind in KILLS)
        rarest = min(faults.counts[kind] for kind in KINDS)
        return (
            faults.counts.total() >= FAULTS and kills >= KILLS_OF_EACH and rarest >= FAULTS // 500
        )

    with ThreadPoolExecutor(len(LANES)) as pool:
        lanes = [pool.submit(lane, index) for index in range(len(LANES))]
        try:
            while not has_enough() and not any(each.done() for each in lanes):
                faults.turn()
        finally:
            is_enough.set()
            faults.end()
        while not all(each.done() for each in lanes):
            faults.pass_time()
    fleet.github.hooks.clear()
    print(f"\nseed {SEED}: {faults.counts.total()} faults in {time.monotonic() - started:.0f} s")
    print(*(f"{faults.counts[kind]:5} {kind}" for kind in KINDS), sep="\n")
    print(dict(sum((story.jobs for story in stories), Counter())))
    print(f"work taken over, by how many leases in a row it had lost: {faults.takeovers()}")
    for each in lanes:
        each.result()

    wait_until(lambda: fleet.hurry() or not Records(fleet.jobs()).scheduled_repos())
    fleet.settle()
    for story in stories:
        story.assert_all_is_there_once()
    ends = fleet.jobs().ledger.counts("jobs")
    print(f"jobs: {ends}")
    assert ends == {"accepted": ends["accepted"], "done": ends["accepted"]}
    assert unbounded_keys(fleet.redis_client()) == []
    assert has_enough()
