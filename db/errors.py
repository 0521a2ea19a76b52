"""What can be wrong with a database, besides SQLAlchemy's own errors."""


class NewerSchemaError(RuntimeError):
    """A later release has migrated this database."""
