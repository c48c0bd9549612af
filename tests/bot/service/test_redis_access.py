"""Redis's password and certificate, for the ledger's client and for Celery's."""

import subprocess
from urllib.parse import quote

import pytest
from kombu.exceptions import OperationalError
from redis import RedisError

from tests.bot.service.processes import free_port, listens
from tests.bot.service.test_operating import doctor
from tests.helpers import PASSBLAME, wait_until
from workers.fleet.broker import WAKE_TASK, connect, make_celery

PASSWORD = "open/sesame@#?%41"


def ping(url):
    with connect(url, patient=True).pipeline() as pipe:
        pipe.connection_pool.set_retry(None)
        return pipe.ping().execute()


def wake(url):
    """On a connection of its own, since Celery's pool tells addresses apart only by the host."""
    with make_celery(url) as celery, celery.connection_for_write() as connection:
        return celery.send_task(WAKE_TASK, ["run"], connection=connection)


@pytest.mark.parametrize("use", [ping, wake])
def test_a_certificate_must_be_trusted_and_for_that_host(new_fleet, tmp_path, monkeypatch, use):
    port, key, certificate = free_port(), tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    names = ["-addext", "subjectAltName=DNS:localhost"]
    subprocess.run([*make.split(), *names, "-keyout", key, "-out", certificate], check=True)
    server = ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--tls-port", port]
    server += ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    new_fleet().launch("redis", server).wait_until(lambda: listens(port))

    with pytest.raises((RedisError, OperationalError), match="self-signed certificate"):
        use(f"rediss://localhost:{port}/0")
    assert use(f"rediss://localhost:{port}/0?ssl_ca_certs={certificate}")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert use(f"rediss://localhost:{port}/0")
    with pytest.raises((RedisError, OperationalError), match="IP address mismatch"):
        use(f"rediss://127.0.0.1:{port}/0")


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("rediss://:sesame@127.0.0.1:{port}/0?ssl_cert_reqs=none", "ssl_ca_certs"),
        ("rediss://:sesame@127.0.0.1:{port}/0?ssl_check_hostname=false", "ssl_ca_certs"),
        ("redis://:sesame/more@127.0.0.1:{port}/0", "PASSBLAME_REDIS_PASSWORD"),
        ("redis://:sesame#more@127.0.0.1:{port}/0", "PASSBLAME_REDIS_PASSWORD"),
        ("unix://:open/sesame@{folder}/redis.sock", "PASSBLAME_REDIS_PASSWORD"),
    ],
)
def test_an_unsafe_address_is_refused_and_not_repeated(tmp_path, home, address, words):
    url = address.format(port=free_port(), folder=tmp_path)
    env = {"PASSBLAME_REDIS_URL": url, "PASSBLAME_HOME": str(home)}
    command = [PASSBLAME, "doctor", "--role", "schedule"]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr and "sesame" not in done.stderr


@pytest.mark.parametrize("given_in", ["variable", "address", "query"])
def test_a_password_is_used_and_never_shown(new_fleet, given_in):
    fleet = new_fleet()
    file = fleet.folder / "redis.sock"
    server = ["redis-server", "--port", 0, "--unixsocket", file, "--appendonly", "yes"]
    redis = fleet.launch("redis", [*server, "--requirepass", PASSWORD]).wait_until(file.exists)
    quoted = quote(PASSWORD, safe="")
    fleet.env |= {
        "variable": {"PASSBLAME_REDIS_URL": f"unix://{file}", "PASSBLAME_REDIS_PASSWORD": PASSWORD},
        "address": {"PASSBLAME_REDIS_URL": f"unix://:{quoted}@{file}"},
        "query": {"PASSBLAME_REDIS_URL": f"unix://{file}?password={quoted}"},
    }[given_in]

    worker = fleet.start_worker("run", PASSBLAME_SANDBOX="off")
    right = doctor(fleet, "--role", "schedule")
    wrong = doctor(fleet, "--role", "schedule", PASSBLAME_REDIS_PASSWORD="wrong-sesame")
    redis.kill()
    wait_until(lambda: "Cannot connect" in worker.log.read_text())

    assert "ok      Redis" in right and "FAILED  Redis" in wrong
    assert "sesame" not in right + wrong + worker.log.read_text()
