"""Signs and sends webhooks, and keeps the record of deliveries."""

import hmac
import http.client
import json
import time
import uuid
from dataclasses import dataclass
from urllib.parse import urlsplit

from tests.stand_in import spec
from tests.stand_in.model import now


@dataclass
class Delivery:
    id: int
    guid: str
    event: str
    payload: dict
    redelivery: bool
    delivered_at: str
    status: int  # 0: no answer
    seconds: float


class Webhooks:
    def __init__(self, github):
        self.github = github
        self.url = None  # While there is none, every delivery fails.
        self.secret = "the-webhook-secret"
        self.deliveries = []

    def send(self, event, payload):
        return self._attempt(str(uuid.uuid4()), event, spec.webhook(event, payload), False)

    def redeliver(self, delivery):
        return self._attempt(delivery.guid, delivery.event, delivery.payload, True)

    def headers(self, guid, event, body):
        signature = hmac.new(self.secret.encode(), body, "sha256").hexdigest()
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": guid,
            "X-Hub-Signature-256": f"sha256={signature}",
        }

    def post(self, body, headers):
        """The status of the answer, or 0 if none came in GitHub's ten seconds."""
        if self.url is None:
            return 0
        url = urlsplit(self.url)
        connection = http.client.HTTPConnection(url.netloc, timeout=10)
        try:
            connection.request("POST", url.path, body, headers)
            return connection.getresponse().status
        except OSError:
            return 0
        finally:
            connection.close()

    def _attempt(self, guid, event, payload, again):
        body = json.dumps(payload).encode()
        started = time.monotonic()
        status = self.post(body, self.headers(guid, event, body))
        seconds = time.monotonic() - started
        number = self.github.next_id()
        delivery = Delivery(number, guid, event, payload, again, now(), status, seconds)
        self.deliveries.append(delivery)
        return delivery
