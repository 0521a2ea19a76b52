import pytest

from tests.node.pipeline.patients import calibrated_home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return calibrated_home(tmp_path_factory.mktemp("site"))
