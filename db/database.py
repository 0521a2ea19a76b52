"""Opens the SQLite file, keeps its schema current, and hands out transactions."""

import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, create_engine, event, inspect, text
from sqlalchemy.orm import Session

from db.inserter import Inserter

# Known here so that opening a current database need not import Alembic.
SCHEMA_REVISION = "0002"
LOCK_WAIT_S = 20.0


class Database:
    def __init__(self, path: Path) -> None:
        # SQLite gives its journal files the permissions of this one.
        if not path.exists():
            path.touch(mode=0o600)
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": LOCK_WAIT_S, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite makes a second writer sleep and poll. Our own threads queue here instead.
        self._writer = threading.RLock()
        self.inserter = Inserter(self._engine.connect(), self._writer)
        # At the latest when the program ends, so that the write-ahead log is folded into the file.
        self.close = weakref.finalize(self, _close, self.inserter, self._engine)
        if self._revision() != SCHEMA_REVISION:
            from db.migrations.upgrade import upgrade

            with self.connection() as connection:
                upgrade(connection, SCHEMA_REVISION)

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """One write transaction, on disk when the block ends. No other writer runs meanwhile."""
        with self._writer, self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def copy_to(self, path: Path) -> None:
        """One consistent state as a new file. Writers go on meanwhile."""
        path.touch(mode=0o600, exist_ok=False)
        with self._engine.connect() as connection:
            connection.execute(text("VACUUM INTO :path"), {"path": str(path)})

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """The same with mapped objects."""
        with self.connection() as connection, Session(connection, expire_on_commit=False) as session:
            yield session
            session.flush()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """One consistent view, which neither waits for writers nor delays them."""
        with Session(self._engine, autoflush=False) as session:
            session.connection().exec_driver_sql("BEGIN")
            yield session

    def rows(self, query: Executable, **values: object) -> Sequence[Any]:
        """One query without mapped objects. For loops that poll: a session would cost several times more."""
        with self._engine.connect() as connection:
            return connection.execute(query, values).all()

    def _revision(self) -> str | None:
        with self._engine.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def _close(inserter: Inserter, engine: Engine) -> None:
    inserter.close()
    engine.dispose()


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
