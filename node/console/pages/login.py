"""Logging in and out."""

import logging

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from node.audit import Signature, audit
from node.console.guard import COOKIE, local_address
from node.console.logins import LockedOutError
from node.console.rendering import render
from node.console.users import list_users
from node.console.visit import Text, ViewerForm

router = APIRouter()
log = logging.getLogger(__name__)


@router.get("/login")
def login_form(request: Request, next: str = "/") -> Response:
    return _form(request, next)


@router.post("/login")
def log_in(request: Request, name: Text = "", password: Text = "", next: Text = "/") -> Response:
    home, address = request.app.state.home, request.client.host if request.client else ""
    try:
        login = request.app.state.logins.begin(name, password, address)
    except LockedOutError:
        minutes = home.settings.console.lockout_minutes
        return _form(request, next, f"Too many failed logins. Try again in {minutes:g} minutes.", status=429)
    if login is None:
        # People type passwords into the name field, so the name stays out of the log.
        log.warning("A login from %s failed.", address)
        return _form(request, next, "The name or the password is wrong.", status=401)
    with home.session() as session:
        audit(session, Signature(login.account.name), "log-in", f"user {login.account.name}", address=address)
    response = RedirectResponse(local_address(next), 303)
    response.set_cookie(COOKIE, login.token, httponly=True, secure=request.url.scheme == "https")
    return response


@router.post("/logout")
def log_out(visit: ViewerForm) -> Response:
    visit.request.app.state.logins.end(visit.login)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _form(request: Request, next: str, refusal: str = "", *, status: int = 200) -> Response:
    has_users = bool(list_users(request.app.state.home))
    return render("login.html", status=status, next=next, refusal=refusal, has_users=has_users)
