"""The page's password. A browser that has given it gets a signed cookie, and nothing is stored."""

import hashlib
import hmac
import logging
import math
import time
from collections import deque
from threading import Lock
from urllib.parse import quote

from flask import Flask, redirect, render_template, request
from flask.typing import ResponseReturnValue
from itsdangerous import TimestampSigner

from agent.text import DAY, MINUTE

log = logging.getLogger(__name__)

# A page comes about once a month, and nobody wants to look for a password then.
COOKIE_SECONDS = 180 * DAY
# So many wrong passwords are tried in that time: from one address, and from all.
FOR_ONE, FOR_ALL, WITHIN_SECONDS = 5, 30, 5 * MINUTE
# The cookie's key comes from the password, which a stolen cookie must not make cheap to guess.
KEY_ROUNDS = 200_000


class Attempts:
    def __init__(self) -> None:
        self._failures: deque[tuple[float, str | None]] = deque(maxlen=FOR_ALL)

    def seconds_to_wait(self, address: str | None, now: float) -> float:
        everyone = [at for at, _ in self._failures]
        own = [at for at, who in self._failures if who == address]
        limits = (everyone, FOR_ALL), (own, FOR_ONE)
        firsts = [times[-most] for times, most in limits if len(times) >= most]
        return max([0, *(first + WITHIN_SECONDS - now for first in firsts)])

    def fail(self, address: str | None, now: float) -> None:
        self._failures.append((now, address))


def require_password(app: Flask, password: str, name: str) -> None:
    key = hashlib.pbkdf2_hmac("sha256", password.encode(), f"ecd {name}".encode(), KEY_ROUNDS)
    signer, attempts, lock = TimestampSigner(key), Attempts(), Lock()
    # The pages of two agents on one machine share their cookies.
    cookie = f"ecd-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    def form(status: int, complaint: str = "") -> ResponseReturnValue:
        return render_template("login.html", complaint=complaint), status

    def log_in(given: str) -> ResponseReturnValue:
        address, now = request.remote_addr, time.monotonic()
        with lock:
            if seconds := attempts.seconds_to_wait(address, now):
                minutes = math.ceil(seconds / MINUTE)
                return form(429, f"Too many wrong passwords. Try again in {minutes} min.")
            if not hmac.compare_digest(given.encode(), password.encode()):
                attempts.fail(address, now)
                log.warning("a wrong password from %s", address)
                return form(401, "That is not the password.")
        here = quote(request.script_root + request.path)
        query = quote(request.query_string, safe="%&=+")
        response = redirect(f"{here}?{query}" if query else here, 303)
        response.set_cookie(
            cookie,
            signer.sign("in").decode(),
            COOKIE_SECONDS,
            secure=request.headers.get("Origin", "").startswith("https:"),
            httponly=True,
            samesite="Lax",
        )
        return response

    @app.before_request
    def ask_for_it() -> ResponseReturnValue | None:
        """The form stands in for the page that was asked for, and leads back to it."""
        if "password" in request.form and request.method == "POST":
            return log_in(request.form["password"])
        is_in = signer.validate(request.cookies.get(cookie, ""), COOKIE_SECONDS)
        return None if is_in or request.endpoint in ("static", "style") else form(401)

    @app.post("/logout")
    def log_out() -> ResponseReturnValue:
        response = redirect(f"{request.script_root}/", 303)
        response.delete_cookie(cookie)
        return response
