import pytest
from argon2 import PasswordHasher, profiles

from node.console.app import build_app


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    """The browser's test logs in at the real cost."""
    monkeypatch.setattr("node.console.users._hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture
def app(desk):
    return build_app(desk.home)
