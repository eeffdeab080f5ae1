"""Posts events to a user's server, from a thread that nothing waits for."""

import base64
import json
import string
import threading
from collections import deque
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any, Self
from urllib.parse import quote, unquote_to_bytes, urlsplit

from skyspeck.core.progress import log
from skyspeck.media.address import parse_address

TIMEOUT = 5.0
RETRY_WAITS = (0.5, 2.0)
MOST_WAITING = 10_000
"""Beyond this the oldest event gives way, since a fresh alarm matters more."""
CLOSING_WAIT, LONGEST_CLOSING = 3.0, 10.0
"""Seconds that a run's end waits for the last events: at first, and if they are being taken."""
_WORTH_RETRYING = {408, 429, *range(500, 600)}


class Webhook:
    """Use it in a `with` block. Each event is one POST of JSON, in order."""

    def __init__(self, url: str) -> None:
        address = parse_address(url, ("http", "https"), "--webhook")
        self.name = address.server
        """Without the path, which is the secret of most webhooks."""
        self._parts = urlsplit(address.url)
        self._waiting: deque[bytes] = deque(maxlen=MOST_WAITING)
        self._changed = threading.Condition()
        self._offered = self._delivered = 0
        self._busy = self._closed = self._failing = False

    @property
    def undelivered(self) -> int:
        return self._offered - self._delivered

    def __enter__(self) -> Self:
        threading.Thread(target=self._work, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._changed.wait_for(self._finished, CLOSING_WAIT)
            if not self._failing and self._delivered:
                self._changed.wait_for(self._finished, LONGEST_CLOSING - CLOSING_WAIT)
            self._closed = True
            self._changed.notify_all()
        if self.undelivered:
            missed = f"{self.undelivered:,} of {self._offered:,} events"
            log.warning("note: %s did not take %s; events.jsonl has them all", self.name, missed)

    def send(self, event: dict[str, Any]) -> None:
        with self._changed:
            self._waiting.append(json.dumps(event).encode())
            self._offered += 1
            self._changed.notify_all()

    def _finished(self) -> bool:
        return not (self._waiting or self._busy)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                body, self._busy = self._waiting.popleft(), True
            self._deliver(body)

    def _deliver(self, body: bytes) -> None:
        for wait in (0, *RETRY_WAITS):
            with self._changed:
                if self._changed.wait_for(lambda: self._closed, wait):
                    return
            try:
                status = self._post(body)
                cause = f"status {status}"
            except (OSError, HTTPException, ValueError) as error:
                # The error's own text may quote the address.
                status, cause = None, getattr(error, "strerror", None) or type(error).__name__
            if status and 200 <= status < 300:
                self._delivered, self._failing = self._delivered + 1, False
                return
            if not self._failing:
                log.warning("note: the webhook %s fails (%s); detection goes on", self.name, cause)
            self._failing = True
            if status and status not in _WORTH_RETRYING:
                return

    def _post(self, body: bytes) -> int:
        parts = self._parts
        host = parts.netloc.rpartition("@")[2]
        headers = {"Content-Type": "application/json", "User-Agent": "skyspeck"}
        if parts.username is not None:
            login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        with closing(kind(host, timeout=TIMEOUT)) as connection:
            connection.request("POST", quote(path, safe=string.punctuation), body, headers)
            return connection.getresponse().status
