"""Who may log in to the console."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from db.schema.base import Table, now


class User(Table):
    """`name` is stored in lower case."""

    __tablename__ = "users"

    name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str]
    password_hash: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
