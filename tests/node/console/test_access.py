"""Who gets in, and who may do what."""

import json
import re
from io import StringIO

import pytest

from node.audit import list_audit
from node.console.app import build_app
from node.console.guard import MAX_FORM_BYTES, local_address
from node.console.logins import LockedOutError, Logins
from node.console.roles import UserRole
from node.console.users import add_user
from tests.node.clinic import PHYSICIST
from tests.node.console.visitors import PASSWORD, Visitor, logged_in

OPEN = {"/login", "/health"}
ADMIN_ONLY = ("/destinations/add", "/destinations/remove", "/sources/", "/rules/")


def addresses(app, method):
    """Every route, so that a new one is covered too."""
    paths = {path for path, methods in app.openapi()["paths"].items() if method in methods} - OPEN
    assert len(paths) > 10
    return [re.sub(r"{.*?}", "1", path) for path in paths]


def test_nothing_but_login_and_health_answers_without_a_login(app):
    stranger = Visitor(app, follow_redirects=False)
    for method in ("get", "post"):
        for address in [*addresses(app, method), "/assets/viewer.js", "/docs"]:
            assert stranger.request(method, address, headers={"Accept": "*/*"}).status_code == 401, address
    assert stranger.get("/cases/1").headers["Location"] == "/login?next=/cases/1"
    for address in (*OPEN, "/login/assets/base.css"):
        assert stranger.get(address).status_code == 200


def test_a_new_node_has_no_user_and_says_how_to_add_one(app):
    response = Visitor(app).log_in("admin", "admin")
    assert (response.status_code, "rhonode user add" in response.text) == (401, True)


def test_a_viewer_can_change_nothing_and_a_physicist_cannot_set_the_node_up(app, desk):
    viewer, physicist = logged_in(app, "viewer"), logged_in(app, "physicist")
    before = list_audit(desk.home)
    for address in set(addresses(app, "post")) - {"/logout"}:
        assert viewer.submit(address).status_code == 403, address
        assert (physicist.submit(address).status_code == 403) == address.startswith(ADMIN_ONLY), address
    assert list_audit(desk.home) == before


def test_every_form_needs_its_own_logins_token(app):
    admin = logged_in(app, "admin")
    admin.form_token = logged_in(app, "viewer").form_token
    for address in addresses(app, "post"):
        assert admin.submit(address).status_code == 403, address


def test_a_login_form_from_another_site_or_of_great_length_is_refused(app, desk):
    add_user(desk.home, "ada", UserRole.ADMIN, PASSWORD, PHYSICIST)
    visitor, form = Visitor(app), {"name": "ada", "password": PASSWORD}
    assert visitor.post("/login", data=form, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    assert visitor.log_in("ada", next="x" * MAX_FORM_BYTES).status_code == 413
    assert visitor.log_in(" Ada ", next="/rules").url.path == "/rules"


@pytest.mark.parametrize(
    "address", ["//other.invalid", "/\\other.invalid", "/\t/other.invalid", "https://a", ""]
)
def test_a_login_never_leads_to_another_site(address):
    assert local_address(address) == "/"


def test_pages_allow_no_inline_script_and_stay_out_of_the_cache(app):
    headers = logged_in(app, "viewer").get("/").headers
    assert "default-src 'none'; script-src 'self';" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_wrong_passwords_lock_a_name_until_the_time_has_passed(open_clinic):
    home, clock = open_clinic({"console.max_failed_logins": 2}).home, [0.0]
    for name in ("ada", "bo"):
        add_user(home, name, UserRole.VIEWER, PASSWORD, PHYSICIST)
    app = build_app(home)
    app.state.logins, visitor = Logins(home, lambda: clock[0]), Visitor(app)
    assert [visitor.log_in(name, "wrong").status_code for name in ("ada", "ADA")] == [401, 401]
    assert visitor.log_in("ada").status_code == 429
    assert visitor.log_in("bo").status_code == 200
    clock[0] = 15 * 60 + 1
    assert visitor.log_in("ada").status_code == 200


def test_one_address_cannot_try_name_after_name(open_clinic):
    logins = Logins(open_clinic({"console.max_failed_logins": 1}).home)
    assert [logins.begin(name, "wrong", "here") for name in "abcd"] == [None] * 4
    with pytest.raises(LockedOutError):
        logins.begin("e", "wrong", "here")
    assert logins.begin("e", "wrong", "there") is None


def test_clicks_keep_a_login_alive_and_a_pages_own_refreshes_do_not(app, desk):
    clock = [0.0]
    app.state.logins = Logins(desk.home, lambda: clock[0])
    viewer, refresh = logged_in(app, "viewer"), {"X-Refresh": "1"}
    for minutes, headers, path in ((20, {}, "/"), (40, refresh, "/"), (60, refresh, "/login")):
        clock[0] = 60 * minutes
        assert viewer.get("/", headers=headers).url.path == path


def test_logging_out_ends_the_login_on_the_node(app):
    viewer = logged_in(app, "viewer")
    same_cookie = Visitor(app, cookies=dict(viewer.cookies))
    assert same_cookie.get("/").url.path == "/"
    viewer.submit("/logout")
    assert same_cookie.get("/").url.path == "/login"


def test_changes_to_a_user_apply_to_the_open_login(app, rhonode, monkeypatch):
    def with_password(password, *arguments, **options):
        monkeypatch.setattr("sys.stdin", StringIO(f"{password}\r\n"))
        return rhonode("user", *arguments, **options)

    assert "12 to 256" in with_password("short", "add", "Ada", expect=2).err
    with_password(PASSWORD, "add", "Ada", "--role", "admin")
    assert "already" in with_password(PASSWORD, "add", "ada", expect=2).err
    (listed,) = json.loads(rhonode("user", "list", "--json").out)["users"]
    assert listed.keys() == {"name", "role", "added_at"}

    ada = Visitor(app)
    ada.log_in("ada")
    assert ada.submit("/sources/add", ae_title="CT", host="127.0.0.1").status_code == 200
    rhonode("user", "set-role", "ada", "viewer")
    assert ada.submit("/sources/add", ae_title="MR", host="127.0.0.1").status_code == 403
    with_password("another long password", "password", "ada")
    assert ada.get("/").url.path == "/login"
    assert ada.log_in("ada", "another long password").url.path == "/"
    rhonode("user", "remove", "ada")
    assert ada.get("/").url.path == "/login"
