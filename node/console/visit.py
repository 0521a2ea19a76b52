"""What a page gets to work with. The type that it asks for says who may come."""

from collections.abc import Callable
from dataclasses import dataclass
from secrets import compare_digest
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from node.audit import Signature
from node.console.guard import REFRESH_HEADER
from node.console.logins import Login, Notice
from node.console.rendering import render
from node.console.roles import UserRole
from node.home import Home
from node.monitoring.counts import count_open_alerts

PAGE_LENGTH = 50


@dataclass(frozen=True)
class Visit:
    request: Request
    home: Home
    login: Login

    def signature(self, reason: str = "") -> Signature:
        return Signature(self.login.account.name, reason.strip())

    def page(self, template: str, *, status: int = 200, **values: object) -> Response:
        notice = None
        if REFRESH_HEADER not in self.request.headers:
            notice, self.login.notice = self.login.notice, None
        return render(
            template,
            status=status,
            user=self.login.account,
            form_token=self.login.form_token,
            notice=notice,
            open_alerts=sum(count_open_alerts(self.home).values()),
            **values,
        )

    def go_to(self, address: str, notice: str, *, refused: bool = False) -> Response:
        self.login.notice = Notice(notice, refused)
        return RedirectResponse(address, 303)


def visit_of(request: Request) -> Visit:
    return Visit(request, request.app.state.home, request.state.login)


def _form_from(role: UserRole) -> Callable[..., Visit]:
    def checked(request: Request, form_token: Annotated[str, Form()] = "") -> Visit:
        visit = visit_of(request)
        if not compare_digest(form_token.encode(), visit.login.form_token.encode()):
            raise HTTPException(403, "This form is from an earlier login or another site. Reload the page.")
        if not visit.login.account.role.includes(role):
            raise HTTPException(403, f"This needs the {role} role. Yours is {visit.login.account.role}.")
        return visit

    return checked


Looking = Annotated[Visit, Depends(visit_of)]
ViewerForm = Annotated[Visit, Depends(_form_from(UserRole.VIEWER))]
PhysicistForm = Annotated[Visit, Depends(_form_from(UserRole.PHYSICIST))]
AdminForm = Annotated[Visit, Depends(_form_from(UserRole.ADMIN))]

Text = Annotated[str, Form()]
