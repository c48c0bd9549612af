"""The four requests to GitHub that the comment action makes."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit


class Api(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pulls, self.comments, self.can_write = [], [], True

    def add_pull(self, number, label, sha, repository):
        head = {"label": label, "ref": label.partition(":")[2], "sha": sha}
        repo = f"{self.url}/repos/acme/toy"
        links = {"url": f"{repo}/pulls/{number}", "issue_url": f"{repo}/issues/{number}"}
        self.pulls.append({"number": number, "head": head | {"repo": {"id": repository}}} | links)

    def add_comment(self, number, login, body):
        index = len(self.comments)
        url = f"{self.url}/repos/acme/toy/issues/comments/{index}"
        comment = {"id": index, "url": url, "on": number, "user": {"login": login}, "body": body}
        self.comments.append(comment)
        return comment

    def answer(self, method, path, query, body):
        route = re.sub(r"\d+", "N", f"{method} {path.removeprefix('/repos/acme/toy')}")
        number = int(re.sub(r"\D", "", path) or 0)
        if route == "GET /pulls":
            return 200, [pull for pull in self.pulls if [pull["head"]["label"]] == query["head"]]
        if route == "GET /issues/N/comments":
            return 200, [comment for comment in self.comments if comment["on"] == number]
        if not self.can_write:
            return 403, {"message": "Resource not accessible by integration"}
        if route == "POST /issues/N/comments":
            return 201, self.add_comment(number, "github-actions[bot]", body["body"])
        if route == "PATCH /issues/comments/N":
            self.comments[number]["body"] = body["body"]
            return 200, self.comments[number]
        return 404, {"message": f"Not Found: {route}"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, answer = 401, {"message": "Bad credentials"}
        if self.headers["Authorization"] == "token the-jobs-token":
            status, answer = self.server.answer(self.command, url.path, parse_qs(url.query), body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
