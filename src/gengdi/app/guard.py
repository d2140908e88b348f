"""Lets through only the browser that was given the printed URL. Land data is sensitive."""

import hmac
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.types import Message as Event
from starlette.websockets import WebSocketClose

from gengdi.core import Message

HOST = "127.0.0.1"
TICKET = "ticket"
"""In a query, it admits to that one path. A route finds its own in the request's scope."""
HEADERS = {
    # Vue compiles its templates in the browser. Nothing may come from another host, or go to one.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:; "
    "form-action 'self'; frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self._app, self._token = app, secrets.token_urlsafe(32)
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}
        # A browser shares its cookies between ports, and two workbenches may be open.
        self._cookie = f"gengdi-{port}"
        self.url = f"http://{HOST}:{port}/?token={self._token}"

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(errors="replace"), self._token.encode())

    def _ticket(self, path: str) -> str:
        return hmac.new(self._token.encode(), path.encode(errors="replace"), "sha256").hexdigest()

    def _admits(self, request: HTTPConnection) -> bool:
        host, origin = request.headers.get("host"), request.headers.get("origin")
        if host not in self._hosts or origin not in (None, f"http://{host}"):
            return False
        if self._is_token(request.query_params.get("token")):
            return True
        # A page in a sandbox counts as foreign, so it is reloaded without the cookie.
        ticket = request.query_params.get(TICKET, "").encode(errors="replace")
        if secrets.compare_digest(ticket, self._ticket(request.scope["path"]).encode()):
            return True
        # A page on another port of this machine can make the browser send the cookie.
        is_from_here = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        return is_from_here and self._is_token(request.cookies.get(self._cookie))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        if not self._admits(request := HTTPConnection(scope)):
            advice = Message("app.refused")
            page = PlainTextResponse(f"{advice.zh}\n{advice.en}", 403)
            return await (page if scope["type"] == "http" else WebSocketClose())(
                scope, receive, send
            )

        async def send_with_headers(event: Event) -> None:
            if event["type"] == "http.response.start":
                headers = MutableHeaders(scope=event)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
                if "token" in request.query_params:
                    cookie = f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(event)

        scope[TICKET] = self._ticket(scope["path"])
        return await self._app(scope, receive, send_with_headers)
