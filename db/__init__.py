"""The SQLite schema, its migrations and its queries."""
