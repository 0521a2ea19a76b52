import pytest

from node.console.app import build_app


@pytest.fixture
def app(desk):
    return build_app(desk.home)
