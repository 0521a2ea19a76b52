"""The console's accounts. There is none until someone adds one."""

import secrets
from dataclasses import dataclass
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from sqlalchemy import select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.schema.users import User
from node.audit import Signature, audit
from node.console.roles import UserRole
from node.home import Home
from node.records import Record, timestamp
from node.validation import valid_name

PASSWORD_LENGTHS = range(12, 257)

_hasher = PasswordHasher()


@dataclass(frozen=True)
class Account:
    name: str
    role: UserRole
    password_hash: str


def add_user(home: Home, name: str, role: UserRole, password: str, signature: Signature) -> None:
    name = valid_name(name.lower(), subject="The user")
    password_hash = _hashed(password)
    with home.session() as session:
        if _stored(session, name):
            raise InputError(f"There is already a user named {name!r}. Use `rhonode user password`.")
        session.add(User(name=name, role=role, password_hash=password_hash))
        audit(session, signature, "add", f"user {name}", role=role)


def set_password(home: Home, name: str, password: str, signature: Signature) -> None:
    password_hash = _hashed(password)
    with home.session() as session:
        user = _existing(session, name)
        user.password_hash = password_hash
        audit(session, signature, "set-password", f"user {user.name}")


def set_user_role(home: Home, name: str, role: UserRole, signature: Signature) -> None:
    with home.session() as session:
        user = _existing(session, name)
        user.role = role
        audit(session, signature, "set-role", f"user {user.name}", role=role)


def remove_user(home: Home, name: str, signature: Signature) -> None:
    with home.session() as session:
        user = _existing(session, name)
        session.delete(user)
        audit(session, signature, "remove", f"user {user.name}")


def list_users(home: Home) -> list[Record]:
    with home.reading() as session:
        return [
            {"name": user.name, "role": user.role, "added_at": timestamp(user.created_at)}
            for user in session.scalars(select(User).order_by(User.name))
        ]


def find_account(home: Home, name: str) -> Account | None:
    with home.reading() as session:
        user = _stored(session, name)
        return Account(user.name, UserRole(user.role), user.password_hash) if user else None


def authenticate(home: Home, name: str, password: str) -> Account | None:
    """An unknown name takes as long as a wrong password, so the time does not tell which names exist."""
    account = find_account(home, name)
    try:
        _hasher.verify(account.password_hash if account else _decoy_hash(), password)
    except VerifyMismatchError:
        return None
    return account


@cache
def _decoy_hash() -> str:
    return _hasher.hash(secrets.token_hex())


def _hashed(password: str) -> str:
    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(
            f"The password has {len(password)} characters. "
            f"Choose one of {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]}."
        )
    return _hasher.hash(password)


def _stored(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.name == name.lower()))


def _existing(session: Session, name: str) -> User:
    if user := _stored(session, name):
        return user
    raise InputError(f"There is no user named {name!r}. See `rhonode user list`.")
