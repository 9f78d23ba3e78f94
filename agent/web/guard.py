"""Which requests are answered at all, and what a browser may do with the answers."""

import re
import socket
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

from agent.web.address import address_of

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser would not name our own forms' origin.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def guard(app: Flask, *, is_loopback: bool, web_url: str | None) -> None:
    public = urlsplit((web_url or "").lower())
    own_name = socket.gethostname().lower()
    names = {public.hostname} | (set() if is_loopback else {own_name, f"{own_name}.local"})

    @app.before_request
    def refuse_foreign_hosts() -> None:
        """Another site can point a name of its own at this machine, but not an address."""
        host = re.sub(r":\d+$", "", request.host).lower().removeprefix("[").removesuffix("]")
        address = address_of(host)
        if host not in names and not (address and (address.is_loopback or not is_loopback)):
            abort(400, "The page does not answer to this name. Set web_url to its address.")

    @app.before_request
    def refuse_other_sites() -> None:
        headers = request.headers
        if site := headers.get("Sec-Fetch-Site"):
            is_foreign = site not in ("same-origin", "none")
        else:  # A browser sends that only to HTTPS and to loopback.
            source = headers.get("Origin") or headers.get("Referer")
            origin = source and source.lower().partition("://")[2].partition("/")[0]
            is_foreign = source is not None and origin not in (request.host, public.netloc or None)
        # Such as the link in a notification.
        is_link = request.method in ("GET", "HEAD") and "Origin" not in headers
        if is_foreign and not (is_link and headers.get("Sec-Fetch-Dest", "document") == "document"):
            abort(403, "The page takes no requests from other sites.")

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response
