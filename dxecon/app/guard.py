"""Only this computer's browser, on the app's own page, gets an answer."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self' ws://{host}; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app = app
        ending = f":{port}" if port != 80 else ""  # a browser leaves out the default port
        self.hosts = [name + ending for name in (ADDRESS, "localhost")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        headers = Headers(scope=scope)
        if not self._allows(scope, headers):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close"})
            text = f"Refused. Type http://{self.hosts[0]} in the address bar to open dxecon."
            return await PlainTextResponse(text, 403)(scope, receive, send)

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = {"Content-Security-Policy": POLICY.format(host=headers["host"])}
                MutableHeaders(scope=message).update(HEADERS | policy)
            await send(message)

        await self.app(scope, receive, with_headers)

    def _allows(self, scope: Scope, headers: Headers) -> bool:
        host = headers.get("host", "").lower()
        own = f"http://{host}"
        # Another site's name can be pointed at this address, and then only Host gives it away.
        if host not in self.hosts or headers.get("origin", own).lower() != own:
            return False
        if scope["type"] == "websocket":
            return True
        # Files arrive over the websocket, which limits their size, so nothing is ever posted.
        site = headers.get("sec-fetch-site", "none")
        return scope["method"] in ("GET", "HEAD") and site in ("none", "same-origin")
