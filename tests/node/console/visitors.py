"""Users of a console that runs in the test's own process."""

import re

from fastapi.testclient import TestClient

from node.console.roles import UserRole
from node.console.users import add_user
from tests.node.clinic import PHYSICIST

PASSWORD = "a long enough password"


class Visitor(TestClient):
    """Asks for pages as a browser does."""

    def __init__(self, app, **options):
        super().__init__(app, headers={"Accept": "text/html"}, **options)
        self.form_token = ""

    def log_in(self, name, password=PASSWORD, **fields):
        response = self.post("/login", data={"name": name, "password": password, **fields})
        if token := re.search(r'name="form_token" value="(.*?)"', response.text):
            self.form_token = token[1]
        return response

    def submit(self, address, **fields):
        return self.post(address, data={"form_token": self.form_token, **fields})


def logged_in(app, role):
    """A new user, who is named after the role."""
    add_user(app.state.home, role, UserRole(role), PASSWORD, PHYSICIST)
    visitor = Visitor(app)
    assert visitor.log_in(role).url.path == "/"
    return visitor
