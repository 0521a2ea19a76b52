"""Alembic migrations. A new one also raises `db.database.SCHEMA_REVISION`."""
