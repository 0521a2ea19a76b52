"""A model on disk: a folder with its card and its weights. Reading a card does not import torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from conversion.errors import InputError
from models.card import ModelCard

if TYPE_CHECKING:
    from torch import Tensor, nn

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"
SHIPPED_MODELS = Path(__file__).parent / "shipped"


@dataclass(frozen=True)
class Bundle:
    """`hash` covers the card, which covers the weights: an approval lapses when either changes."""

    folder: Path
    card: ModelCard
    hash: str

    def load_weights(self) -> dict[str, "Tensor"]:
        from safetensors.torch import load

        return load(self.read_weights())

    def load_into(self, network: "nn.Module") -> None:
        try:
            network.load_state_dict(self.load_weights())
        except RuntimeError as error:
            raise InputError(
                f"The weights of {self.card.name} do not fit the network that its card describes. "
                "Copy the model again."
            ) from error

    def read_weights(self) -> bytes:
        """The weights file, once it is shown to be the one that the card names."""
        path = self.folder / WEIGHTS_FILE
        if not path.is_file() or sha256(content := path.read_bytes()).hexdigest() != self.card.weights_sha256:
            raise InputError(
                f"{path} is missing or is not the file that its card names. Copy the model again."
            )
        return content


def open_bundle(folder: Path) -> Bundle:
    path = folder / CARD_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no {CARD_FILE}. Give a folder that `rhonode train` wrote.")
    content = path.read_bytes()
    try:
        return Bundle(folder, ModelCard.model_validate_json(content), sha256(content).hexdigest())
    except ValidationError as error:
        raise InputError(f"{path} is not a valid model card. Mend it or copy it again: {error}") from error


def write_bundle(folder: Path, card: ModelCard, weights: Mapping[str, "Tensor"]) -> Bundle:
    from safetensors.torch import save

    content = save({name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()})
    card = card.model_copy(update={"weights_sha256": sha256(content).hexdigest()})
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS_FILE).write_bytes(content)
    (folder / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return open_bundle(folder)


def list_bundles(site_models: Path) -> list[Bundle]:
    """The shipped models, then the site's own."""
    roots = (SHIPPED_MODELS, site_models)
    return [open_bundle(card.parent) for root in roots for card in sorted(root.glob(f"*/{CARD_FILE}"))]


def find_bundle(name: str, site_models: Path) -> Bundle:
    bundles = {bundle.card.name: bundle for bundle in list_bundles(site_models)}
    if name not in bundles:
        raise InputError(f"There is no model named {name!r}. Choose one of: {', '.join(bundles)}.")
    return bundles[name]
