"""How `train` and `evaluate` name a model."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models.bundle import Bundle
    from node.home import Home


def named_model(site: "Home", name_or_folder: str) -> "Bundle":
    """A model that was just trained is still a folder: it is judged before it is added."""
    from models.bundle import CARD_FILE, open_bundle
    from node.commissioning.models import find_model

    folder = Path(name_or_folder)
    if folder.name != name_or_folder or (folder / CARD_FILE).is_file():
        return open_bundle(folder)
    return find_model(site, name_or_folder)
