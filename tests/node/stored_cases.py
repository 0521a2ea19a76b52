"""Fills a home with copies of one simulated case that was held, released and delivered to "tps"."""

import sqlite3
from contextlib import closing
from datetime import timedelta

from pydicom.uid import PYDICOM_ROOT_UID

from conversion.checks.check import Check
from db.schema.base import now
from db.schema.cases import Delivery
from node.cases.decisions import release_case
from node.cases.results import resume_delivery
from node.disk import sync
from node.send.outcomes import mark_delivered
from tests.node.clinic import PHYSICIST, scan
from tests.node.console.results import hold_result

SLICES, EXPIRED, UNFINISHED = 5, 10, 10


def fill(clinic, case_count):
    """Only one slice of each copy has a file. `EXPIRED` are past retention, and `UNFINISHED` wait."""
    clinic.rule(with_ct=True, min_extent_mm=0)
    clinic.store(scan("mr_t1", "ct", slices=SLICES, PatientID="PATIENT"))
    _deliver(clinic.home)
    with closing(sqlite3.connect(clinic.home.database_file)) as database:
        database.execute("PRAGMA cache_size = -100000")
        _copy_rows(database, case_count - 1 - UNFINISHED)
        paths = database.execute("SELECT min(path) FROM instances GROUP BY patient_id").fetchall()
        database.commit()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    content = next(clinic.home.instances_folder.glob("*/*.dcm")).read_bytes()
    for path in (clinic.home.folder / name for (name,) in paths):
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
    sync(clinic.home.instances_folder.glob("*"))
    for number in range(UNFINISHED):
        clinic.store(scan("mr_t1", PatientID=f"WAITING{number}"))


def _deliver(home):
    hold_result(
        home,
        checks=[Check(name=f"check {n}", passed=True, reason="It is within its limit.") for n in range(12)],
    )
    release_case(home, 1, PHYSICIST)
    with home.session() as session:
        delivery = session.get(Delivery, 1)
        delivery.files = [f"deliveries/delivery-1/{n}.dcm" for n in range(2 * SLICES)]
        delivery.file_count = delivery.files_done = len(delivery.files)
        resume_delivery(delivery)
        mark_delivered(session, delivery, "Delivered.")


def _copy_rows(database, copies):
    database.execute("CREATE TEMP TABLE copies (n INTEGER PRIMARY KEY, day TEXT)")
    ages_days = [100] * EXPIRED + [80 - 78 * n // copies for n in range(EXPIRED, copies)]
    days = [(f"{now() - timedelta(days=age):%Y-%m-%d}",) for age in ages_days]
    database.executemany("INSERT INTO copies (day) VALUES (?)", days)
    changes = {
        "PATIENT": "'P' || n",
        PYDICOM_ROOT_UID: f"'{PYDICOM_ROOT_UID[:-7]}' || n || '.'",
        ".dcm": "'-' || n || '.dcm'",
        "case 1": "'case ' || (n + 1)",
        "results/1": "'results/' || (n + 1)",
        f"{now():%Y-%m-%d}": "day",
    }
    special = {
        "id": "NULL",
        "case_id": "n + 1",
        "result_id": "n + 1",
        "inputs": "(SELECT json_group_object(key, value + 2 * n) FROM json_each(inputs))",
    }
    for table in ("instances", "volumes", "cases", "results", "deliveries", "alerts", "audit"):
        original = f"SELECT * FROM {table}" + " WHERE subject = 'case 1'" * (table == "audit")
        cursor, columns = database.execute(original), []
        for (name, *_), value in zip(cursor.description, cursor.fetchall()[0], strict=True):
            column = f'"{name}"'
            for old, new in changes.items():
                column = f"replace({column}, '{old}', {new})" if old in str(value) else column
            columns.append(special.get(name, column))
        database.execute(f"CREATE TEMP TABLE original_{table} AS {original}")
        database.execute(
            f"INSERT INTO {table} SELECT {', '.join(columns)} FROM copies CROSS JOIN original_{table}"
        )
