"""What the first release stored opens whole."""

import sqlite3
from contextlib import closing

import pytest

from node.audit import list_audit
from node.cases.decisions import release_case
from node.cases.views import describe_case
from node.home import Home
from node.monitoring.counts import count_instances
from tests.node.clinic import PHYSICIST, scan
from tests.node.console.results import hold_result


def contents(home_folder):
    with closing(sqlite3.connect(home_folder / "rhonode.db")) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: database.execute(f"SELECT * FROM {table}").fetchall() for (table,) in tables}


@pytest.fixture
def released(open_clinic, monkeypatch, rhonode, tmp_path):
    """A home with a held case, and its backup, both at the first release's revision."""
    with monkeypatch.context() as release:
        release.setattr("db.database.SCHEMA_REVISION", "0001")
        clinic = open_clinic({"matching.quiet_s": 0})
        clinic.destination("tps")
        clinic.rule()
        clinic.store(scan("mr_t1"))
        hold_result(clinic.home)
        rhonode("backup", tmp_path / "backup")
    assert contents(tmp_path / "backup")["alembic_version"] == [("0001",)]
    return clinic


def test_its_home_keeps_every_row_and_counts_on(released):
    before = contents(released.home.folder)
    assert before.pop("alembic_version") == [("0001",)]
    released.home = Home(released.home.folder)
    assert before.items() <= contents(released.home.folder).items()
    assert released.instance_count() == 15
    released.store(2 * scan("ct", slices=2))
    assert released.instance_count() == 17


def test_its_backup_restores(released, rhonode, tmp_path):
    rhonode("restore", tmp_path / "backup", "--home", tmp_path / "new")
    home = Home(tmp_path / "new")
    assert (count_instances(home), list_audit(home)[1:]) == (15, list_audit(released.home)[1:])
    release_case(home, 1, PHYSICIST)
    assert describe_case(home, 1)["state"] == "sending"
