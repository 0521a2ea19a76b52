"""The SQLite schema, its migrations, and the moves of cases and deliveries."""
