"""The shipped models and the site's own."""

from collections.abc import Collection
from pathlib import Path
from tempfile import mkdtemp

from conversion.errors import InputError
from conversion.terms import Product, Role
from models.bundle import CARD_FILE, WEIGHTS_FILE, Bundle, find_bundle, list_bundles, open_bundle
from node.audit import Signature, audit
from node.commissioning.approvals import approval_record, approve
from node.disk import create_private, make_folder, sync
from node.home import Home
from node.records import Record

DEFAULT_MODELS = {Product.DENSITY: "tissue-mr-de", Product.SCT: "t1-limb"}


def find_model(home: Home, name: str, product: Product | None = None) -> Bundle:
    model = find_bundle(name, home.models_folder)
    if product:
        model.card.require_product(product)
    return model


def default_model(home: Home, product: Product, roles: Collection[Role] = ()) -> Bundle:
    """The product's default model. Given `roles`, it is refused unless they hold all that it takes.

    No other model is ever picked unasked: that would be a silent fallback.
    """
    model = find_model(home, DEFAULT_MODELS[product])
    missing = [role for role in model.card.roles if role not in roles]
    if roles and missing:
        fitting = [
            other.card.name
            for other in list_bundles(home.models_folder)
            if other.card.product is product and set(other.card.roles) <= set(roles)
        ]
        raise InputError(
            f"The default model, {model.card.name}, also needs {', '.join(missing)}; the input has "
            f"{', '.join(sorted(roles))}. Add the missing series, or name another model with --model"
            + (f": {', '.join(fitting)}." if fitting else ".")
        )
    return model


def add_model(home: Home, folder: Path, signature: Signature) -> Bundle:
    """Copy a trained model into the home. A name is never reused, so results keep their meaning."""
    model = open_bundle(folder)
    name = model.card.name
    if any(other.card.name == name for other in list_bundles(home.models_folder)):
        raise InputError(f"There is already a model named {name!r}. Give this one another name in its card.")
    contents = {WEIGHTS_FILE: model.read_weights(), CARD_FILE: (folder / CARD_FILE).read_bytes()}
    # A running node lists the models folder at any moment, so the model appears there whole.
    staging = Path(mkdtemp(dir=home.folder))
    for file_name, content in contents.items():
        with create_private(staging / file_name) as file:
            file.write(content)
    sync([*staging.iterdir(), staging])
    added = staging.rename(make_folder(home.models_folder) / name)
    sync([home.models_folder])
    with home.session() as session:
        audit(session, signature, "add", f"model {name}", hash=model.hash)
    return open_bundle(added)


def approve_model(home: Home, name: str, signature: Signature) -> None:
    model = find_model(home, name)
    model.read_weights()
    approve(home, f"model {name}", model.hash, signature)


def list_models(home: Home) -> list[Record]:
    with home.reading() as session:
        return [
            {
                "name": model.card.name,
                "product": model.card.product,
                "roles": list(model.card.roles),
                "simulated": model.card.simulated,
                **approval_record(session, model.hash),
            }
            for model in list_bundles(home.models_folder)
        ]


def describe_model(home: Home, name: str) -> Record:
    model = find_model(home, name)
    with home.reading() as session:
        approval = approval_record(session, model.hash)
    return {**model.card.model_dump(mode="json"), "hash": model.hash, "folder": str(model.folder), **approval}
