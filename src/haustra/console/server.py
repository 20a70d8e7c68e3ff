"""The console's server. It listens on loopback only, and answers only its own page."""

import json
import logging
import re
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from websockets.datastructures import Headers
from websockets.exceptions import ConnectionClosed
from websockets.http11 import Request, Response
from websockets.sync.server import ServerConnection, serve

from haustra.console.base import Console
from haustra.console.commands import COMMANDS
from haustra.errors import HaustraError
from haustra.pages.render import render_page

HEARTBEAT_S = 0.15
LONGEST_MESSAGE_BYTES = 2**15
LINGER_S = 8.0  # For a page to take its copy of the report.
IMAGE = r"findings/[0-9]{1,9}(-plain)?\.jpg|reviewed/[0-9a-f]+(-marked)?\.jpg"
PAINTED = "painted"
MOST_UNPAINTED = 2  # One being painted and one on its way. Beyond that, a slow browser just misses pictures.
SAFE_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Content-Security-Policy": "frame-ancestors 'none'",
}

_quiet = logging.getLogger("haustra-console")  # A page that is closed or refused is no news.
_quiet.disabled = True


class _Site:
    def __init__(self, console: Console, port: int) -> None:
        self.console, self.token = console, secrets.token_urlsafe(24)
        self.pages, self.is_closed = set[ServerConnection](), False
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")
        self.page = render_page("console.html", setup=console.setup()).encode()

    def answer(self, connection: ServerConnection, request: Request) -> Response | None:
        """None lets the WebSocket's handshake go on."""
        token, _, name = request.path.removeprefix("/").partition("?")[0].partition("/")
        hosts, origins = request.headers.get_all("Host"), request.headers.get_all("Origin")
        if (
            len(hosts) != 1
            or hosts[0] not in self.hosts
            or origins not in ([], [f"http://{hosts[0]}"])
            or not secrets.compare_digest(token.encode(errors="replace"), self.token.encode())
        ):
            return _response(HTTPStatus.FORBIDDEN, b"Open the address that haustra printed.\n")
        if name == "socket":
            return None
        if not name:
            return _response(HTTPStatus.OK, self.page, "text/html; charset=utf-8")
        if re.fullmatch(IMAGE, name):
            with suppress(OSError):
                return _response(HTTPStatus.OK, (self.console.folder / name).read_bytes(), "image/jpeg")
        if name == "report" and self.console.report:
            return _response(HTTPStatus.OK, self.console.report.read_bytes())
        return _response(HTTPStatus.NOT_FOUND, b"Not found.\n")

    def talk(self, connection: ServerConnection) -> None:
        room = threading.Semaphore(MOST_UNPAINTED)
        threading.Thread(target=self._send, args=(connection, room), daemon=True).start()
        self.pages.add(connection)
        try:
            # A slow command must not hold up the word that a picture is painted.
            with ThreadPoolExecutor(1) as in_order, suppress(ConnectionClosed, ValidationError):
                for message in connection:
                    if message == PAINTED:
                        room.release()
                    else:
                        done = in_order.submit(self.console.handle, COMMANDS.validate_json(message))
                        done.add_done_callback(Future.result)  # So that a bug is logged.
            if not self.console.stop.is_set():
                self.console.keep_typed()
        finally:
            self.pages.discard(connection)
            room.release()

    def _send(self, connection: ServerConnection, room: threading.Semaphore) -> None:
        """A message is the state's length in four bytes, the state as JSON, and any new picture as JPEG."""
        known: dict[str, Any] = {}
        sent = None
        with suppress(ConnectionClosed):
            while room.acquire() and not self.is_closed:
                picture = self.console.picture.after(sent, HEARTBEAT_S)
                state = self.console.state(known)
                if picture:
                    sent, state["picture"] = picture, {"time_s": picture.time_s, "boxes": picture.boxes}
                text = json.dumps(state, separators=(",", ":"), default=str).encode()
                connection.send(len(text).to_bytes(4) + text + (picture.jpeg if picture else b""))
            connection.close()


def _response(status: HTTPStatus, body: bytes, kind: str = "text/plain") -> Response:
    headers = Headers(
        {"Content-Type": kind, "Content-Length": str(len(body)), "Connection": "close"} | SAFE_HEADERS
    )
    return Response(status.value, status.phrase, headers, body)


def listen(port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError):
        raise HaustraError(
            f"Port {port} is in use, or not allowed. Choose another, or leave --port out."
        ) from None


@contextmanager
def serving(console: Console, listener: socket.socket) -> Iterator[str]:
    """Yield the page's address, which holds its token."""
    site = _Site(console, listener.getsockname()[1])
    options: dict[str, Any] = {"compression": None, "max_size": LONGEST_MESSAGE_BYTES, "close_timeout": 1}
    with serve(
        site.talk, sock=listener, process_request=site.answer, server_header=None, logger=_quiet, **options
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{site.hosts[0]}/{site.token}/"
        finally:
            deadline = time.monotonic() + LINGER_S
            while console.ending and site.pages and time.monotonic() < deadline:
                time.sleep(0.02)
            site.is_closed = True
