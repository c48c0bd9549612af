"""A reverse proxy that offers a local server under a path prefix, and nothing else."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


@contextmanager
def proxy(target, prefix, strips):
    """Yields its address. nginx removes the prefix or not, as `proxy_pass` ends in a slash."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith(prefix):
                return self.send_error(502)
            path = "/" + self.path.removeprefix(prefix).lstrip("/") if strips else self.path
            answer = requests.get(target + path, allow_redirects=False)
            self.send_response_only(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{prefix}"
        finally:
            server.shutdown()
