"""The fleet starts a job's timings one by one, when its other steps are done."""

from tests.bot.service.conversation import ask
from tests.support.compilers import logging_compiler, runs_at_once_while_timing


def test_nothing_else_of_a_job_runs_beside_a_timing(new_fleet, project, tmp_path):
    fleet = new_fleet(PASSBLAME_SANDBOX="off").start("")  # so that the compiler can write its log
    files = logging_compiler(tmp_path / "log")
    project.commit(files=files)
    repository = fleet.github.create_repository(project.folder)
    project.git("checkout", "--quiet", "-b", "topic")
    project.commit(files={name: files[name] + "\n" for name in ("opt.sh", "tests/1.mlir")})

    ask(repository.open_pull(), "/passblame compare time")
    assert runs_at_once_while_timing(tmp_path / "log") == {1}
