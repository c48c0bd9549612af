"""`passblame serve`"""

import socket
from argparse import Namespace

import structlog
import uvicorn

from bot.service.logs import configure_logging
from bot.service.roles import open_jobs
from bot.service.web import make_app
from bot.settings import Settings
from compiler.support.errors import PassblameError
from workers.fleet.broker import make_celery


def run(options: Namespace) -> int:
    settings = Settings.read()
    if not settings.webhook_secret:
        raise PassblameError("set PASSBLAME_WEBHOOK_SECRET to the secret of the GitHub webhook.")
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    try:
        listener = socket.create_server((options.host, options.port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise PassblameError(f"cannot listen on {options.host}:{options.port}: {error}.") from None
    configure_logging()
    app = make_app(settings, open_jobs(settings, make_celery(settings.redis_url), patient=False))
    structlog.get_logger().info("ready", host=options.host, port=options.port)
    uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False)).run([listener])
    return 0
