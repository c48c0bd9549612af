"""The name of every key in Redis. Stored state is found by these, so none may change."""

_PREFIX = "pb:"


def _family(name: str) -> str:
    """Return the prefix `pb:NAME:` for a group of Redis keys."""
    return f"{_PREFIX}{name}:"


# Work
WORK = _family("work")  # item: a hash with its payload, attempts and lease
QUEUE = _family("queue")  # queue: its items, by the time from which they may be claimed
REPO_QUEUE = _family("repo-queue")  # queue:repository: its items in that queue, likewise
TURNS = _family("turns")  # queue: the repositories that use it, by when each was last served
WAKE_UPS = _family("wake")  # queue: Celery's messages
WORKERS = _family("workers")  # queue: its workers, by when each was last heard
WAITERS = _family("waiters")  # step key: the jobs that need the step
REFUSED = _family("refused")  # item: why a snapshot or a build will not come
TIMES_ASKED = _family("requests")  # item: how often a snapshot or a build was asked for
COUNTERS = f"{_PREFIX}counters"
FAILED_BUILDS = f"{_PREFIX}failed-builds"  # the latest few
BUILD_LOG = _family("build-log")  # the file of a failed build's log: its text, compressed

# Jobs
JOB = _family("job")  # job: a hash with its request, state, spec and report
OBSERVATIONS = ":seen"  # after a job's key: the results of its steps
AWAITED = ":awaited"  # after a job's key: the steps that it waits for
ACTIVE_JOBS = f"{_PREFIX}active"

# GitHub. A repository is named by its handle: see bot/store/repos.py.
HANDLES = f"{_PREFIX}handles"  # for each of GitHub's ids, and each name it has had, the handle
REPO = _family("repo")  # repository
REPOS = f"{_PREFIX}repos"  # for each repository, up to when its comments were read
REPLY = _family("thread")  # reply: one comment of the bot, and the job that it shows
VERDICTS = _family("verdicts")  # repository:number: a pull request's last comparison
HEAD = _family("head")  # repository:number: a pull request's head, as it was last seen
FINISHED = _family("finished")  # repository: its latest jobs that have ended, by when they began
PAUSED = _family("paused")  # installation: there while its rate limit lasts
WRITES = _family("writes")  # installation: its writes of the last hour, by time
PACED = _family("paced")  # reply: there until it may show progress again
TURNED_AWAY = _family("turned-away")  # comment: the one job that answers a stranger
DELIVERIES_CHECKED = f"{_PREFIX}deliveries-checked"
LINK = _family("link")  # digest of a link's key: the page that it opens, until it expires
TICKED = _family("ticked")  # kind of periodic work: there until it is due again

# Sweeps
SCHEDULES = f"{_PREFIX}schedules"  # for each repository, its cron line
SLOTS = f"{_PREFIX}slots"  # for each repository, the last time of its schedule that was run
LATEST_SWEEPS = f"{_PREFIX}latest-sweeps"  # for each repository, a job
SWEEP = _family("sweep")  # repository: what its last sweep found
SWEPT_BY = _family("swept-by")  # repository: for each commit, the first sweep of it
WATCHED = _family("watched")  # repository: reproducers by name
PROBLEM = _family("problem")  # repository:problem: its issue, marks and unposted updates
EVIDENCE = _family("evidence")  # repository:problem: a trace of it with diffs, until it expires
ABOUT = _family("about")  # repository:number: the problems of an issue or a pull request
OUTAGE = _family("outage")  # repository: why it cannot be swept
OUTAGE_ISSUE = _family("outage-issue")  # repository: the open issue that says so
UNPOSTED = _family("unposted")  # repository: the work that waits for Issues to be turned on
