"""What every request passes before a page sees it. A new page is closed unless it is named here."""

from secrets import compare_digest
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, RedirectResponse
from starlette.middleware.base import RequestResponseEndpoint

COOKIE = "rhonode-login"
REFRESH_HEADER = "X-Refresh"
MAX_FORM_BYTES = 65536

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # A shared workstation's cache must keep nothing of a patient.
    "Cache-Control": "no-store",
}


async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    request.state.login = await run_in_threadpool(
        request.app.state.logins.resume,
        request.cookies.get(COOKIE, ""),
        active=REFRESH_HEADER not in request.headers,
    )
    response = _unfit_form(request) or _missing_login(request) or await call_next(request)
    response.headers.update(_HEADERS)
    if response.status_code == 200 and request.scope["path"].startswith(("/assets/", "/login/assets/")):
        response.headers["Cache-Control"] = "private, max-age=300"
    return response


def local_address(address: str) -> str:
    """Where to send a browser that asks for `address`: never to another site."""
    is_local = address.startswith("/") and address[1:2] not in ("/", "\\") and address.isprintable()
    return address if is_local else "/"


def _unfit_form(request: Request) -> Response | None:
    if request.method in ("GET", "HEAD"):
        return None
    # The login form has no token yet, so this is its defence against forgery.
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        return PlainTextResponse("A form of another site is not accepted.", 403)
    length = request.headers.get("Content-Length", "")
    if "Transfer-Encoding" in request.headers or not length.isdecimal() or int(length) > MAX_FORM_BYTES:
        return PlainTextResponse(f"A form must state its length, of at most {MAX_FORM_BYTES} bytes.", 413)
    return None


def _missing_login(request: Request) -> Response | None:
    path = request.scope["path"]
    if request.state.login or path in ("/health", "/login") or path.startswith("/login/"):
        return None
    if path == "/metrics":
        token = request.app.state.home.settings.monitoring.metrics_token
        offered = request.headers.get("Authorization", "")
        if token and compare_digest(offered.encode(), f"Bearer {token}".encode()):
            return None
        return PlainTextResponse("Give monitoring.metrics_token.", 401, {"WWW-Authenticate": "Bearer"})
    if "text/html" not in request.headers.get("Accept", ""):
        return PlainTextResponse("Log in first.", 401)
    wanted = f"{path}?{request.url.query}".rstrip("?") if request.method == "GET" else "/"
    return RedirectResponse("/login" if wanted == "/" else f"/login?next={quote(wanted)}", 303)
