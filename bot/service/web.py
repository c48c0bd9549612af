"""The web service. It records jobs and nothing more, so no worker can make it slow."""

import asyncio
import hashlib
import hmac
from urllib.parse import unquote, urlsplit

import msgspec
import structlog
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bot.github.events.webhooks import requests_in
from bot.service.metrics import Metrics
from bot.service.pages import Pages, not_found
from bot.settings import Settings
from bot.store.records import Records, Unavailable
from bot.store.requests import open_job
from workers.fleet.jobs import Jobs
from workers.fleet.status import roles

_LARGEST_PAYLOAD = 25 << 20  # GitHub sends none that is larger
_DEADLINE = 0.9

log = structlog.get_logger()


def make_app(settings: Settings, jobs: Jobs) -> ASGIApp:
    metrics = Metrics(jobs)

    def record(event: str, body: bytes) -> list[str]:
        requests = requests_in(event, body, Records(jobs).identities.meet)
        for job, asked in requests.items():
            if open_job(jobs, job, asked):
                log.info("accepted", job=job, repository=asked.repo.name, number=asked.number)
        return list(requests)

    async def receive(request: Request) -> Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > _LARGEST_PAYLOAD:
                return _error(413, "the payload is larger than 25 MB")
        expected = hmac.new(settings.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
        given = request.headers.get("x-hub-signature-256", "")
        if not hmac.compare_digest(given.encode(), f"sha256={expected}".encode()):
            return _error(401, "the signature does not match the webhook secret")
        event = request.headers.get("x-github-event", "")
        try:
            recording = asyncio.to_thread(record, event, bytes(body))
            recorded = await asyncio.wait_for(recording, _DEADLINE)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return _error(400, f"set the webhook's content type to application/json ({error})")
        except (Unavailable, TimeoutError) as error:
            log.error("not recorded", error=repr(error))
            return _error(503, "the job could not be recorded")
        return JSONResponse({"jobs": recorded}, 202 if recorded else 200)

    async def webhook(request: Request) -> Response:
        with metrics.webhook_seconds.time():
            response = await receive(request)
        metrics.webhooks.labels(response.status_code).inc()
        if 400 <= response.status_code < 500:
            reason = msgspec.json.decode(response.body)["error"]
            delivery = request.headers.get("x-github-delivery", "")[:100]
            log.warning(
                "webhook refused", status=response.status_code, reason=reason, delivery=delivery
            )
        return response

    def health(_: Request) -> Response:
        # Still 200: restarting this process would bring no worker back.
        if missing := [role.name for role in roles(jobs.ledger) if not role.workers]:
            return JSONResponse({"status": "degraded", "no_worker": missing})
        return JSONResponse({"status": "ok"})

    def scrape(_: Request) -> Response:
        return Response(metrics.text(), media_type=CONTENT_TYPE_LATEST)

    routes = [Route("/webhook", webhook, methods=["POST"]), Route("/healthz", health)]
    routes += [Route("/metrics", scrape), *Pages(settings, jobs).routes()]
    app = Starlette(routes=routes)
    app.add_exception_handler(404, not_found)
    app.add_exception_handler(Unavailable, lambda *_: _error(503, "Redis does not answer"))
    return _below(unquote(urlsplit(settings.public_url).path), app)


def _below(prefix: str, app: ASGIApp) -> ASGIApp:
    """Serve each path with and without the public URL's prefix, which only some proxies remove."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            # A redirect for a trailing slash would lead to the address behind the proxy.
            below = f"{scope['path']}/".removeprefix(f"{prefix}/").strip("/")
            scope = {**scope, "path": f"/{below}"}
        await app(scope, receive, send)

    return serve


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
