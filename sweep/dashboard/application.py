"""The Bokeh server behind a dashboard's link, and the gate in front of it."""

import asyncio
import io
import logging
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakSet

from bokeh.resources import Resources
from bokeh.server.tornado import BokehTornado
from bokeh.server.views.static_handler import StaticHandler
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.web import RequestHandler
from tornado.websocket import WebSocketHandler

from sweep.results.spreadsheets import write_csv
from sweep.store.files import Store

from .access import TOKEN_NAME, Access, dashboard_command
from .page import Page
from .watching import REFRESH_MS, Watched, fill_document

_ROUTES = ("/", "/ws", "/results.csv", "/report.html")
_HANDOVER_S = 30

# It warns of each message that was on its way when someone closed a tab.
logging.getLogger("bokeh.server.views.ws").setLevel(logging.ERROR)


class _Gate(RequestHandler):
    """Trades the link's token for a cookie, and refuses everything else."""

    application: "_Application"

    def prepare(self) -> None:
        token = self.get_query_argument(TOKEN_NAME, "")
        if not self.application.access.accepts(token):
            self.set_status(403)
            self.finish("Open the whole link that spect-sweep printed, with its token.")
            return
        # Without a Path, the cookie holds for the page's own folder, whatever a proxy calls that.
        # A frame in a notebook on another host name needs a cookie of its own partition.
        headers = self.request.headers
        framed = (headers.get("Sec-Fetch-Site"), headers.get("Sec-Fetch-Dest"))
        site = "None; Secure; Partitioned" if framed == ("cross-site", "iframe") else "Lax"
        self.set_header("Set-Cookie", f"{TOKEN_NAME}={token}; HttpOnly; SameSite={site}")
        self.redirect("./")

    def log_exception(self, *_: Any) -> None:
        """Keep quiet about a malformed request: the log would quote its address and token."""


class _Knock(RequestHandler):
    """Open to all, and tells them nothing: the token goes out through the kernel."""

    application: "_Application"

    def get(self) -> None:
        self.application.access.on_knock()
        self.set_status(204)


class _Table(RequestHandler):
    application: "_Application"

    async def get(self) -> None:
        text = io.StringIO()
        try:
            cells, _ = self.application.watched.current()
            cells = cells.of(self.get_query_argument("metric", cells.variable.name))
            table = await _in_background(lambda: cells.table(cells.ranking(cells.rows)))
        except (ValueError, OSError) as error:
            self.set_status(409)
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.write(str(error))
            return
        write_csv(cells.for_csv(table), text)
        self.set_header("Content-Type", "text/csv; charset=utf-8")
        self.write(text.getvalue())


class _Report(RequestHandler):
    application: "_Application"

    def get(self) -> None:
        self.write(self.application.watched.report or "")


class _Application(BokehTornado):
    def __init__(self, store: Store, access: Access) -> None:
        self.watched, self.access = Watched(store), access
        self.websockets: WeakSet[WebSocketHandler] = WeakSet()
        super().__init__(
            partial(fill_document, self.watched),
            prefix=access.prefix,
            extra_patterns=[("/results.csv", _Table), ("/report.html", _Report)],
            # Tunnels and proxies change the origin. A socket needs a signed session instead,
            # which only the page itself can read.
            extra_websocket_origins=["*"],
            sign_sessions=True,
            secret_key=secrets.token_bytes(32),
            include_cookies=[],
            include_headers=[],
            log_function=lambda handler: None,  # Tornado's own would print the token
        )

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        cookie, route = request.cookies.get(TOKEN_NAME), request.path.removeprefix(self.prefix)
        if route == "/knock" and not request.query:
            return self.get_handler_delegate(request, _Knock)
        ours = route in _ROUTES or route.startswith("/static/js/")
        admitted = cookie and self.access.accepts(cookie.value)
        if ours and admitted and TOKEN_NAME not in request.arguments:
            return super().find_handler(request, **kwargs)
        return self.get_handler_delegate(request, _Gate)

    def new_connection(self, protocol: Any, socket: Any, *args: Any, **kwargs: Any) -> Any:
        """Note each websocket: neither Bokeh nor Tornado closes them when it stops."""
        self.websockets.add(socket)
        return super().new_connection(protocol, socket, *args, **kwargs)

    def is_watched(self) -> bool:
        return any(session.connection_count for session in self.get_sessions("/"))

    async def turn_pages_into_report(self) -> None:
        """Offer the open pages a report, which needs no server, and wait until they have it."""
        from .reporting import page_and_table

        cells, command = self.watched.current()[0], dashboard_command(self.watched.store.folder)
        self.watched.report, _ = await _in_background(lambda: page_and_table(cells, command))
        while self.is_watched():
            await asyncio.sleep(0.1)

    def resources(self, absolute_url: str | bool | None = None) -> Resources:
        """Name the scripts by relative addresses, which hold behind any proxy."""
        return Resources(
            mode="server",
            root_url="./",
            path_versioner=StaticHandler.append_version,
            components=["bokeh", "bokeh-widgets"],
            log_level="warn",
        )


async def serve(
    listener: socket.socket,
    store: Store,
    access: Access,
    closing: Callable[[], bool],
    leaves_report: Callable[[], bool],
) -> None:
    """Answer on a bound socket until ``closing``."""
    application = _Application(store, access)
    with suppress(ValueError, OSError):  # the page says what is wrong with the folder
        Page(*application.watched.current(), {})  # reads the first view ahead of its visitor
    server = HTTPServer(application, max_body_size=1024)
    server.add_sockets([listener])
    application.initialize(IOLoop.current())
    application.start()
    while not closing():
        await asyncio.sleep(0.1)
    if application.is_watched() and leaves_report():
        with suppress(ValueError, OSError, TimeoutError):  # the pages then keep their last view
            await asyncio.wait_for(application.turn_pages_into_report(), _HANDOVER_S)
    if application.is_watched():
        await asyncio.sleep(3 * REFRESH_MS / 1000)  # so that open pages show how the run ended
    server.stop()
    for websocket in list(application.websockets):
        websocket.close()
    await server.close_all_connections()
    await asyncio.sleep(0.1)
    application.stop()


def _in_background(function: Callable[[], Any]) -> "asyncio.Future[Any]":
    """Run a function on a thread that, unlike an executor's, does not delay the process's exit."""
    outcome: Future[Any] = Future()

    def work() -> None:
        outcome.set_running_or_notify_cancel()
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(outcome)
