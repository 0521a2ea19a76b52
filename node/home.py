"""The one folder that holds a node's state."""

from contextlib import AbstractContextManager, suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from conversion.errors import InputError
from db.database import Database
from db.errors import NewerSchemaError
from node.disk import create_private, make_folder

if TYPE_CHECKING:
    from conversion.dicom.patterns import RolePatterns
    from node.settings import Settings

DATABASE_FILE = "rhonode.db"


class Home:
    """Made on first use. The database names files relative to `folder`, so a home can be moved."""

    def __init__(self, folder: Path) -> None:
        try:
            self.folder = folder.expanduser().resolve()
        except RuntimeError as error:
            raise InputError(f"{folder} cannot be the node's home: {error} Give another --home.") from error
        self.settings_file = self.folder / "settings.toml"
        self.database_file = self.folder / DATABASE_FILE
        self.models_folder = self.folder / "models"
        self.instances_folder = self.folder / "instances"
        self.quarantine_folder = self.folder / "quarantine"
        self.results_folder = self.folder / "results"
        self.deliveries_folder = self.folder / "deliveries"
        try:
            make_folder(self.folder)
            self._write_default_settings()
            self.database = Database(self.database_file)
        except OSError as error:
            raise InputError(f"{folder} cannot be the node's home: {error}. Give another --home.") from error
        except NewerSchemaError as error:
            raise InputError(
                f"{self.database_file} was written by a later rhonode: {error}. Upgrade this one."
            ) from error
        except DatabaseError as error:
            raise InputError(
                f"{self.database_file} cannot be opened: {error.orig}. "
                "Check its owner and the disk, or restore it from a backup."
            ) from error

    @cached_property
    def settings(self) -> "Settings":
        from node.settings import load_settings

        return load_settings(self.settings_file)

    @property
    def patterns(self) -> "RolePatterns":
        """The site's role patterns as they are now, or the shipped ones if it has none."""
        from conversion.dicom.patterns import site_patterns

        return site_patterns(self.folder)

    def session(self) -> AbstractContextManager[Session]:
        """A write transaction. Keep it short and never nest it: receiving waits for it."""
        return self.database.writing()

    def reading(self) -> AbstractContextManager[Session]:
        return self.database.reading()

    def day_folder(self, day: date) -> Path:
        """Where the objects lie that first came on that day, in UTC."""
        return self.instances_folder / f"{day:%Y-%m-%d}"

    def delivery_folder(self, delivery_id: int) -> Path:
        return self.deliveries_folder / f"delivery-{delivery_id}"

    def relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _write_default_settings(self) -> None:
        if not self.settings_file.exists():
            from node.settings import default_settings_text

            with suppress(FileExistsError), create_private(self.settings_file) as file:
                file.write(default_settings_text().encode())
