import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import create_mock_engine, delete, text, update
from sqlalchemy.exc import IntegrityError

import db.migrations
import db.schema.cases
import db.schema.constancy
import db.schema.images
import db.schema.users
from db.database import SCHEMA_REVISION, Database
from db.errors import NewerSchemaError
from db.schema.base import Table
from db.schema.records import AuditEntry
from db.schema.site import Source


@pytest.fixture
def database(tmp_path):
    with closing(Database(tmp_path / "test.db")) as database:
        yield database


def test_the_migrations_give_the_schema_and_end_at_the_known_revision(database):
    with database.connection() as connection:
        context = MigrationContext.configure(connection, opts={"compare_type": True})
        assert compare_metadata(context, Table.metadata) == []
    assert ScriptDirectory(Path(db.migrations.__file__).parent).get_heads() == [SCHEMA_REVISION]


def test_the_schema_can_be_written_for_postgresql():
    statements = []
    engine = create_mock_engine(
        "postgresql://", lambda sql, _: statements.append(str(sql.compile(dialect=engine.dialect)))
    )
    Table.metadata.create_all(engine, checkfirst=False)
    assert sum("CREATE TABLE" in statement for statement in statements) == len(Table.metadata.tables)


def test_commits_wait_for_the_disk(database):
    with database.reading() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"
        assert session.scalar(text("PRAGMA synchronous")) == 2


def test_a_failed_transaction_leaves_nothing(database):
    def add_twice():
        with database.writing() as session:
            for _ in range(2):
                session.add(Source(ae_title="A", host="a"))
                session.flush()

    with pytest.raises(IntegrityError):
        add_twice()
    with database.reading() as session:
        assert session.query(Source).count() == 0


@pytest.mark.parametrize("change", [update(AuditEntry).values(actor="other"), delete(AuditEntry)])
def test_the_audit_trail_can_only_grow(database, change):
    with database.writing() as session:
        session.add(AuditEntry(actor="one", action="release", subject="case 1", reason="", details={}))
    with pytest.raises(IntegrityError, match="permanent"), database.connection() as connection:
        connection.execute(change)


def test_a_later_releases_database_is_refused(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "test.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(NewerSchemaError, match="9999"):
        Database(tmp_path / "test.db")


def test_several_processes_may_make_one_database_at_once(tmp_path):
    code = "import pathlib, sys, db.database; db.database.Database(pathlib.Path(sys.argv[1]))"
    processes = [subprocess.Popen([sys.executable, "-c", code, tmp_path / "new.db"]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
