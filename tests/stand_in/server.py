"""HTTP: hands a request to the API or to git, and applies the faults that a test asked for."""

import json
import os
import re
import subprocess
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.stand_in import spec
from tests.stand_in.api import HANDLERS, Call, by_id
from tests.stand_in.credentials import Refusal

GIT_PATH = re.compile(r"/([^/]+/[^/]+?)(?:\.git)?/(info/refs|git-upload-pack)")


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, github):
        super().__init__(("127.0.0.1", 0), Handler)
        self.github = github


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # Tests kill clients.
            super().handle()

    def answer(self):
        github, url = self.server.github, urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise ConnectionError("the client was killed in the middle of its request")
        try:
            if match := GIT_PATH.fullmatch(url.path):
                status, headers, content = self.git(github, *match.groups(), url.query, body)
            else:
                status, headers, content = self.api(github, url, body)
        except Refusal as refusal:
            status, headers = refusal.status, refusal.headers
            content = json.dumps({"message": refusal.message}).encode()
        except Exception:
            github.violations.append(traceback.format_exc(limit=-2))
            status, headers, content = 500, {}, b"{}"
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = answer

    def api(self, github, url, body):
        if not url.path.startswith(f"{github.prefix}/"):
            raise spec.Violation(f"{url.path} is outside {github.prefix}")
        operation, path = spec.route(self.command, self.by_name(github, url))
        query, document = dict(parse_qsl(url.query)), json.loads(body or "null")
        path = {name: unquote(text) for name, text in path.items()}
        parameters = operation.check_request(path, query, document)
        caller = github.credentials.for_api(self.headers.get("Authorization"))
        call = Call(github, caller, github.origin + url.path, query, parameters, document or {})
        github.record(operation.name, self.headers)
        github.run_hook("before", operation.name)
        with github.lock:
            status, value = HANDLERS[operation.name](call)
        value = operation.response(status, value)
        github.run_hook("after", operation.name)
        return status, call.headers, b"" if value is None else json.dumps(value).encode()

    def by_name(self, github, url):
        """A former name redirects to `/repositories/ID`, which the description leaves out."""
        path = url.path.removeprefix(github.prefix)
        if match := re.fullmatch(r"/repositories/(\d+)(.*)", path):
            repository = by_id(list(github.repositories.values()), int(match[1]))
            return f"/repos/{repository.full_name}{match[2]}"
        match = re.fullmatch(r"/repos/([^/]+/[^/]+)(.*)", path)
        if match and (moved := github.former_names.get(match[1])):
            location = f"{github.url}/repositories/{moved.id}{match[2]}?{url.query}".rstrip("?")
            status = 301 if self.command == "GET" else 307
            raise Refusal(status, "Moved Permanently", {"Location": location})
        return path

    def git(self, github, name, action, query, body):
        if moved := github.former_names.get(name):
            location = f"{moved.clone_url}/{action}?{query}"
            raise Refusal(301, "Moved Permanently", {"Location": location})
        repository = github.repositories.get(name)
        caller = github.credentials.for_git(self.headers.get("Authorization"))
        if repository is None or (repository.private and not caller.sees(repository)):
            status = 401 if caller.kind == "nobody" else 404
            raise Refusal(status, "Not Found", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        github.record("git", self.headers)
        github.run_hook("before", "git")
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(github.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": f"/{repository.folder.name}/{action}",
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(["git", "http-backend"], input=body, env=env, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200").split()[0]), headers, content
