import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from node.cli.app import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("RHONODE_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"A skip is a failure here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def data():
    """The folder of outside test data."""
    folder = Path(os.environ.get("RHONODE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no test data in {folder}: set RHONODE_TEST_DATA")
    return folder.resolve()


@pytest.fixture(autouse=True)
def home_folder(tmp_path, monkeypatch):
    """Keeps every test away from the user's own node."""
    monkeypatch.setenv("RHONODE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def rhonode(monkeypatch, capsys):
    """Runs the command line in this process, and checks its exit code unless `expect` is None."""

    def run(*arguments, expect=0):
        monkeypatch.setattr(sys, "argv", ["rhonode", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        outcome = Outcome(stop.value.code or 0, *capsys.readouterr())
        assert expect is None or outcome.code == expect, outcome
        return outcome

    return run
