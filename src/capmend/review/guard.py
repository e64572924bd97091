"""What keeps other accounts, other web sites, and oversized requests, away from the review server."""

import ipaddress
import secrets
import socket
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 32 * 2**20
_TOO_LARGE = f"the upload is over the limit of {MAX_UPLOAD // 2**20} MB"
_NO_TOKEN = "open the whole link that `capmend review` printed, or send its token as `Authorization: Bearer`"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    """Refuses a foreign Host (DNS rebinding) or Origin (cross-site requests), and a body over the limit.

    The API also needs the token. That is never put in a cookie, which a browser would send to every port.
    """

    def __init__(self, app: ASGIApp, host: str, token: str) -> None:
        self.app, self.token = app, token.encode()
        self.host = host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_UPLOAD:
                raise HTTPException(413, _TOO_LARGE)
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        respond = self._refusal(Request(scope)) or self.app
        await respond(scope, receive_within_limit, send_with_headers)

    def _refusal(self, request: Request) -> JSONResponse | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return JSONResponse({"detail": "the Host header does not name this server"}, 403)
        origin = headers.get("origin", f"http://{host}").lower()
        from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if origin != f"http://{host}" or (from_elsewhere and headers.get("sec-fetch-dest") != "document"):
            return JSONResponse({"detail": "requests from other web pages are refused"}, 403)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" else request.query_params.get("token", "")
        is_api = request.scope["path"].startswith("/api/")
        if is_api and not secrets.compare_digest(token.encode(), self.token):
            return JSONResponse({"detail": _NO_TOKEN}, 401, {"WWW-Authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MAX_UPLOAD:
            return JSONResponse({"detail": _TOO_LARGE}, 413)
        return None

    def _is_ours(self, host: str) -> bool:
        """Any port will do, so that a forwarded one works."""
        name, _, port = host.rpartition(":")
        name = (name if port.isdigit() else host).removeprefix("[").removesuffix("]")
        if is_loopback(name) or name == self.host:
            return True
        if is_loopback(self.host):
            return False
        with suppress(ValueError):  # an address cannot be rebound, as a name can
            return bool(ipaddress.ip_address(name))
        return name == socket.gethostname().lower()
