import sqlite3

from sqlalchemy.exc import OperationalError


def test_a_database_that_cannot_be_written_is_no_traceback(rhonode, monkeypatch):
    def full(*arguments, **options):
        raise OperationalError("INSERT", {}, sqlite3.OperationalError("database or disk is full"))

    monkeypatch.setattr("node.site.sources.add_source", full)
    assert "disk is full" in rhonode("source", "add", "CT", "--host", "127.0.0.1", expect=2).err
