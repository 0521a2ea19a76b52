"""Who is logged in, and who has failed too often. Both are forgotten when the console stops."""

import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from node.console.users import Account, authenticate, find_account
from node.home import Home

# Several people may share one address, so it gets more tries than a name.
_NAMES_PER_ADDRESS = 4
_LONGEST_LOGIN_S = 12 * 3600


class LockedOutError(Exception):
    """Too many wrong passwords have been tried."""


@dataclass(frozen=True)
class Notice:
    """Shown once, on the next page."""

    text: str
    refused: bool = False


@dataclass
class Login:
    account: Account
    began: float
    last_used: float
    token: str = field(default_factory=secrets.token_urlsafe)
    form_token: str = field(default_factory=secrets.token_urlsafe)
    notice: Notice | None = None


@dataclass(frozen=True)
class _Failure:
    at: float
    name: str
    address: str


class Logins:
    def __init__(self, home: Home, clock: Callable[[], float] = time.monotonic) -> None:
        self._home, self._settings, self._clock = home, home.settings.console, clock
        self._by_token: dict[str, Login] = {}
        self._failures: list[_Failure] = []
        # One attempt at a time: parallel guesses cannot outrun the count, and each hash takes 64 MB.
        self._attempt = threading.Lock()

    def begin(self, name: str, password: str, address: str) -> Login | None:
        """None for a wrong name or password."""
        name, limit = name.strip().lower(), self._settings.max_failed_logins
        with self._attempt:
            now = self._clock()
            forgiven = now - 60 * self._settings.lockout_minutes
            self._failures = [failure for failure in self._failures if failure.at > forgiven]
            if (
                sum(failure.name == name for failure in self._failures) >= limit
                or sum(failure.address == address for failure in self._failures) >= _NAMES_PER_ADDRESS * limit
            ):
                raise LockedOutError
            account = authenticate(self._home, name, password)
            if account is None:
                self._failures.append(_Failure(now, name, address))
                return None
            self._failures = [failure for failure in self._failures if failure.name != name]
            for stale in filter(self._has_expired, list(self._by_token.values())):
                self.end(stale)
            login = Login(account, began=now, last_used=now)
            self._by_token[login.token] = login
            return login

    def resume(self, token: str, *, active: bool) -> Login | None:
        """A page that refreshes itself is not `active`, so it keeps nobody logged in."""
        login = self._by_token.get(token)
        if login is None:
            return None
        account = find_account(self._home, login.account.name)
        if not account or account.password_hash != login.account.password_hash or self._has_expired(login):
            self.end(login)
            return None
        login.account = account
        if active:
            login.last_used = self._clock()
        return login

    def end(self, login: Login) -> None:
        self._by_token.pop(login.token, None)

    def _has_expired(self, login: Login) -> bool:
        idle_s = 60 * self._settings.idle_logout_minutes
        return self._clock() > min(login.last_used + idle_s, login.began + _LONGEST_LOGIN_S)
