"""The receiver's quick way in: rows go straight to the driver, and those that wait together share a sync."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

from sqlalchemy import Connection
from sqlalchemy.dialects import sqlite
from sqlalchemy.exc import OperationalError

from db.schema.base import Table


@dataclass
class _Insertion:
    sql: str
    values: Mapping[str, object]
    outcome: bool | Exception | None = None


class Inserter:
    def __init__(self, connection: Connection, writer: "threading.RLock") -> None:
        self._connection, self._writer = connection, writer
        self._driver = cast(sqlite3.Connection, connection.connection.driver_connection)
        self._waiting: deque[_Insertion] = deque()

    def insert_new(self, table: type[Table], row: Mapping[str, object]) -> bool:
        """The row is on disk on return. False if one of its unique values is taken."""
        sql, converters = _statement(table, tuple(row))
        ours = _Insertion(sql, {**row, **{name: convert(row[name]) for name, convert in converters.items()}})
        self._waiting.append(ours)
        with self._writer:
            if ours.outcome is None:
                self._commit([self._waiting.popleft() for _ in range(len(self._waiting))])
        if isinstance(ours.outcome, sqlite3.OperationalError):
            raise OperationalError(sql, None, ours.outcome) from ours.outcome
        if isinstance(ours.outcome, Exception):
            raise ours.outcome
        return bool(ours.outcome)

    def close(self) -> None:
        self._connection.close()

    def _commit(self, batch: list[_Insertion]) -> None:
        outcomes: list[bool | Exception]
        try:
            with self._driver as driver:
                if len(batch) > 1:
                    driver.execute("BEGIN IMMEDIATE")
                outcomes = [driver.execute(one.sql, one.values).rowcount > 0 for one in batch]
        except Exception as error:
            outcomes = [error] * len(batch)
        for one, outcome in zip(batch, outcomes, strict=True):
            one.outcome = outcome


@cache
def _statement(
    table: type[Table], names: tuple[str, ...]
) -> tuple[str, dict[str, Callable[[object], object]]]:
    """The SQL, and what turns some columns' values into the driver's."""
    dialect = sqlite.dialect(paramstyle="named")
    sql = sqlite.insert(table).on_conflict_do_nothing().compile(dialect=dialect, column_keys=list(names))
    types = {name: table.__table__.columns[name].type.dialect_impl(dialect) for name in names}
    return str(sql), {name: found for name in names if (found := types[name].bind_processor(dialect))}
