"""Puts the pages together, and turns refusals into something to read."""

from http import HTTPStatus
from urllib.parse import urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from conversion.errors import InputError
from node.console.guard import guard, local_address
from node.console.logins import Logins
from node.console.pages import cases, commissioning, images, login, peers, records, rules, system
from node.console.visit import visit_of
from node.home import Home


def build_app(home: Home) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.exception_handler(InputError)(_on_input_error)
    app.exception_handler(RequestValidationError)(_on_invalid_request)
    app.exception_handler(HTTPException)(_on_http_error)
    app.state.home, app.state.logins = home, Logins(home)
    app.middleware("http")(guard)
    for pages in (login, cases, images, records, peers, rules, commissioning, system):
        app.include_router(pages.router)
    app.mount("/assets", StaticFiles(packages=[("node.console", "assets")]))
    app.mount("/login/assets", StaticFiles(packages=[("node.console", "login_assets")]))
    return app


def _on_input_error(request: Request, error: InputError) -> Response:
    if request.method == "GET":
        return _refusal(request, HTTPStatus.NOT_FOUND, str(error))
    form_page = urlsplit(request.headers.get("Referer", ""))._replace(scheme="", netloc="").geturl()
    return visit_of(request).go_to(local_address(form_page), str(error), refused=True)


def _on_invalid_request(request: Request, error: RequestValidationError) -> Response:
    faults = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    return _refusal(request, HTTPStatus.BAD_REQUEST, faults)


def _on_http_error(request: Request, error: HTTPException) -> Response:
    return _refusal(request, HTTPStatus(error.status_code), error.detail)


def _refusal(request: Request, status: HTTPStatus, message: str) -> Response:
    if request.state.login and "text/html" in request.headers.get("Accept", ""):
        return visit_of(request).page("refusal.html", status=status, title=status.phrase, message=message)
    return PlainTextResponse(message, status)
