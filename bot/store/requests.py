"""Who asked for what, and where the answer goes. Each job holds one request."""

import hashlib
from typing import ClassVar, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from compiler.model.problem import Problem
from workers.fleet.jobs import Job, Jobs

SCRIPT_FENCE = "```python\n"  # begins a pasted block that is a script
Place = Literal["conversation", "review", "diff"]
WhyIgnored = Literal["no-python", "link", "no-ir", "quoted", "unfenced", "no-pipeline"]


class Repo(Struct, frozen=True, kw_only=True):
    name: str  # owner/name
    clone_url: str
    default_branch: str
    private: bool
    installation: int | None = None
    id: int | None = None  # GitHub's, which survives a rename; records of format 1 may lack it
    format: int = 1

    @property
    def site(self) -> str | None:
        return self.clone_url.removesuffix(".git") if self.clone_url.startswith("http") else None


class Pull(Struct, frozen=True, kw_only=True):
    """A pull request as it was when the job was accepted. An issue has the default branch's tip."""

    head: str
    base: str  # the base branch's tip as GitHub last saw it; not the merge base
    base_branch: str
    is_fork: bool
    head_branch: str = ""
    title: str = ""


class Answer(Struct, frozen=True):
    """A reply that needs no build. The templates word each code."""

    code: str
    detail: str = ""


class Verdicts(Struct, frozen=True, kw_only=True):
    """What a pull request's last comparison said."""

    job: str
    base: str
    verdicts: dict[str, str]
    base_problems: dict[str, list[Problem]]
    format: int = 1

    def differing_from(self, later: "Verdicts") -> "Verdicts":
        """Keep only the reproducers of which a later comparison says something else."""
        common = self.verdicts.keys() & later.verdicts.keys()
        names = [name for name in sorted(common) if self._of(name) != later._of(name)]
        problems = {name: self.base_problems.get(name, []) for name in names}
        return replace(
            self, verdicts={it: self.verdicts[it] for it in names}, base_problems=problems
        )

    def _of(self, name: str) -> tuple[str, list[Problem]]:
        return self.verdicts[name], self.base_problems.get(name, [])


class Ignored(Struct, frozen=True):
    what: WhyIgnored
    start: str  # enough for its author to know it by


class FollowUp(Struct, frozen=True):
    """What a comparison has left for a bisection to answer."""

    why: Literal["regressed", "base-moved"]
    reproducer: str
    problem: Problem
    old: str
    new: str


class _Request(Struct, frozen=True, kw_only=True, tag_field="trigger"):
    repo: Repo
    number: int  # of the issue or pull request
    answer: Answer | None = None
    format: int = 1


class SweepRequest(_Request, frozen=True, kw_only=True, tag="sweep"):
    """A repository's schedule has come due."""

    line: ClassVar[str] = "sweep"
    number: int = 0
    missed: int = 0  # how often the schedule came due since the last sweep, before this time


class _OnGitHub(_Request, frozen=True, kw_only=True):
    """A request that is answered in a comment. Its fields are filled in as the job goes on."""

    reply: str | None = msgspec.field(default=None, name="thread")  # None while it is silent
    pull: Pull | None = None
    previous: Verdicts | None = None


class _Unasked(_OnGitHub, frozen=True, kw_only=True):
    """Nobody gave a command. If this runs anything, it is a bare `/passblame compare`."""

    line: ClassVar[str] = "compare"
    blocks: ClassVar[list[str]] = []
    ignored: ClassVar[list[Ignored]] = []
    pasted_command: ClassVar[str] = ""


class MergeGroupRequest(_Unasked, frozen=True, kw_only=True, tag="merge-group"):
    """A merge queue waits for the check of a commit. `number` is its last pull request's, or 0."""

    group: Pull  # its `base` is the commit that it is built on, which may be another group's
    is_destroyed: bool = False  # so the check is no longer needed


class PushRequest(_Unasked, frozen=True, kw_only=True, tag="push"):
    """A pull request has a new head."""

    pushed: str
    before: str = ""  # the head that it replaces


class CommentRequest(_OnGitHub, frozen=True, kw_only=True, tag="comment"):
    """One command of a comment, or a label or a "Re-run" that stands for one."""

    is_pull: bool
    author: str
    comment: int  # 0 where there is none
    asked_at: str  # GitHub's time of the comment
    line: str  # what follows `/passblame`
    blocks: list[str]  # pasted IR and scripts
    untagged: list[str] = []  # `prepare` moves each of these to `blocks` or to `ignored`
    ignored: list[Ignored] = []
    pasted_command: str = ""  # the compiler's, for IR that brings none
    other_commands: list[str] = []  # an issue may show several, and not say which one fails
    tells_of_failure: bool = False  # so a finding alone is not what it reports
    label: str | None = None  # it asks for something only if the configuration names it
    rerun_of: str | None = None  # a job
    rerun_of_suite: tuple[int, str] | None = None  # the id and the commit of a check suite
    place: Place = "conversation"  # where the comment stands; each has ids of its own


class FollowUpRequest(_OnGitHub, frozen=True, kw_only=True, tag="follow-up"):
    """A bisection that nobody asked for. It has the command and the IR of its comparison."""

    follow_up: FollowUp
    line: str
    blocks: list[str]
    ignored: list[Ignored] = []
    pasted_command: str = ""


# Those that are answered in a comment or a check run.
IssueRequest = CommentRequest | PushRequest | FollowUpRequest | MergeGroupRequest
Request = IssueRequest | SweepRequest

_DECODER = msgspec.json.Decoder(Request)


def command_of(request: Request) -> str:
    """Return the command to show users for a request. An automatic follow-up is `bisect`."""
    return "bisect" if isinstance(request, FollowUpRequest) else request.line


def is_on_issue(request: Request) -> bool:
    return isinstance(request, CommentRequest) and not request.is_pull


def job_id(*parts: object) -> str:
    """Hash the parts of a request into a job id, so that a repeated webhook gives the same id."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


def merge_group_job(request: MergeGroupRequest) -> str:
    return job_id(request.repo.name, "merge group", request.group.head)


def request_of(job: Job) -> Request:
    request: Request = _DECODER.decode(job.request)
    return request


def open_job(jobs: Jobs, new_id: str, request: Request) -> bool:
    """Store a new job for a request, and queue it. Returns False if that id exists already."""
    data = msgspec.json.encode(request)
    if isinstance(request, CommentRequest | PushRequest | MergeGroupRequest):
        return jobs.create(new_id, data, "publish", "intake")
    kind = "prepare-sweep" if isinstance(request, SweepRequest) else "prepare"
    return jobs.create(new_id, data, "source", kind)


def save_request(jobs: Jobs, job: str, request: Request) -> None:
    jobs.set_request(job, msgspec.json.encode(request))
