"""`passblame register`: create the GitHub App from its manifest, and save its credentials."""

import html
import json
import os
import secrets
from argparse import Namespace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

from github import Github, GithubException

from bot.cli.ignore_files import ignore_everywhere
from bot.github.app_manifest import manifest
from bot.settings import Settings
from compiler.support.errors import PassblameError

_FILES = (Path(".env"), Path("passblame.pem"))


def run(options: Namespace) -> int:
    api = Settings.read().github_url
    if existing := [str(file) for file in _FILES if file.exists()]:
        raise PassblameError(f"{existing[0]} exists already. Move it away to register a new App.")
    ignore_everywhere([file.name for file in _FILES])
    code = _ask_in_browser(options, api.removesuffix("/api/v3").replace("//api.", "//"))
    try:
        requester = Github(base_url=api, retry=None, api_version="2022-11-28").requester
        _, app = requester.requestJsonAndCheck("POST", f"/app-manifests/{quote(code)}/conversions")
    except GithubException as error:
        raise PassblameError(f"GitHub refused the code ({error.status}). Try again.") from None
    variables = {
        "APP_ID": app["id"],
        "APP_KEY_FILE": _FILES[1].absolute(),
        "WEBHOOK_SECRET": app["webhook_secret"],
        "REDIS_PASSWORD": secrets.token_hex(32),
        "GITHUB_URL": api,
        "PUBLIC_URL": options.url,
    }
    settings = "".join(f"PASSBLAME_{name}={value}\n" for name, value in variables.items())
    for file, text in zip(_FILES, (settings, app["pem"]), strict=True):
        with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
            stream.write(text)
    print(f"Wrote .env and passblame.pem. Now install the App: {app['html_url']}/installations/new")
    return 0


def _ask_in_browser(options: Namespace, site: str) -> str:
    """Serve a form that creates the GitHub App, and return the one-time code that GitHub sends."""
    state, codes = secrets.token_urlsafe(), list[str]()
    owner = f"/organizations/{quote(options.org)}" if options.org else ""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = parse_qs(urlsplit(self.path).query)
            if "code" not in query:
                action = html.escape(f"{site}{owner}/settings/apps/new?state={state}")
                value = html.escape(json.dumps(manifest(options.url.rstrip("/"), address)))
                field = f'<input type="hidden" name="manifest" value="{value}">'
                button = "<button>Create the passblame App on GitHub</button>"
                self._send(200, f'<form method="post" action="{action}">{field}{button}</form>')
            elif query.get("state") == [state]:
                codes.append(query["code"][0])
                try:
                    self._send(200, "Done. Go back to the terminal.")
                finally:
                    server.shutdown()
            else:
                self._send(400, "This answer is not for this registration.")

        def _send(self, status: int, body: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None:
            pass

    # Browsers open connections ahead of need, and send nothing on them.
    with ThreadingHTTPServer(("127.0.0.1", options.port), Page) as server:
        address = f"http://127.0.0.1:{server.server_port}/"
        print(f"Open {address} in a browser.", flush=True)
        server.serve_forever()
    return codes[0]
