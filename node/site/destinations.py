"""The systems that results go to."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.terms import ExportFormat
from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Delivery
from db.schema.site import Destination, StoredRule
from db.states import UNDER_WAY, DeliveryState
from node.home import Home
from node.records import Record, Signature, audit
from node.terms import DestinationKind
from node.validation import AeTitle, Host, Name, validated

DEFAULT_FORMATS = {DestinationKind.TPS: ExportFormat.CLASSIC, DestinationKind.PACS: ExportFormat.ENHANCED}
REMOVED = "The destination has been removed. Add it again, then run `rhonode case retry`."


class DimseEndpoint(BaseModel, frozen=True, extra="forbid"):
    """Where a destination listens. `protocol` tells the stored kinds of endpoint apart."""

    protocol: Literal["dimse"] = "dimse"
    ae_title: AeTitle
    host: Host
    port: int = Field(ge=1, le=65535)

    def __str__(self) -> str:
        return f"{self.ae_title} at {self.host} port {self.port}"


class _Named(BaseModel):
    name: Name


def add_destination(
    home: Home,
    name: str,
    endpoint: Mapping[str, object],
    signature: Signature,
    *,
    kind: DestinationKind,
    format: ExportFormat | None = None,
) -> None:
    validated(_Named, {"name": name}, subject="The destination")
    address = validated(DimseEndpoint, endpoint, subject="The destination").model_dump()
    with home.session() as session:
        destination = session.scalar(select(Destination).where(Destination.name == name))
        if destination is None:
            session.add(destination := Destination(name=name, kind=kind))
        elif not destination.removed:
            raise InputError(
                f"There is already a destination named {name!r}. Use `rhonode destination edit`."
            )
        elif destination.kind != kind:
            # Its failed deliveries can be retried, and they were cleared for the old kind.
            raise InputError(f"{name!r} was a {destination.kind} before. Give the {kind} another name.")
        destination.endpoint, destination.removed = address, False
        destination.format = format or DEFAULT_FORMATS[kind]
        audit(
            session, signature, "add", f"destination {name}", kind=kind, format=destination.format, **address
        )


def edit_destination(
    home: Home,
    name: str,
    endpoint_changes: Mapping[str, object],
    signature: Signature,
    *,
    format: ExportFormat | None = None,
) -> None:
    """Waiting deliveries try the new address at once. A failed one takes the new format when retried."""
    with home.session() as session:
        destination = find_destination(session, name)
        changed = {**destination.endpoint, **endpoint_changes}
        destination.endpoint = validated(DimseEndpoint, changed, subject="The destination").model_dump()
        destination.format = format or destination.format
        for delivery in _under_way(session, destination):
            delivery.due_at = now()
        audit(session, signature, "edit", f"destination {name}", format=destination.format, **changed)


def remove_destination(home: Home, name: str, signature: Signature) -> None:
    with home.session() as session:
        destination = find_destination(session, name)
        rules = [
            rule.name for rule in session.scalars(select(StoredRule)) if name in rule.definition["send_to"]
        ]
        if rules:
            raise InputError(f"These rules send to {name!r}: {', '.join(rules)}. Edit or remove them first.")
        destination.removed = True
        for delivery in _under_way(session, destination):
            move_delivery(delivery, DeliveryState.FAILED, REMOVED)
        audit(session, signature, "remove", f"destination {name}")


def find_destination(session: Session, name: str) -> Destination:
    known = {one.name: one for one in session.scalars(select(Destination).where(~Destination.removed))}
    if name not in known:
        raise InputError(
            f"There is no destination named {name!r}. There are: {', '.join(known) or 'none'}. "
            "Add it with `rhonode destination add`."
        )
    return known[name]


def list_destinations(home: Home) -> list[Record]:
    depths = select(Delivery.destination_id, func.count()).where(Delivery.state.in_(UNDER_WAY))
    with home.reading() as session:
        queued = dict(session.execute(depths.group_by(Delivery.destination_id)).all())
        return [
            {
                "name": one.name,
                "kind": one.kind,
                "format": one.format,
                **one.endpoint,
                "queued": queued.get(one.id, 0),
            }
            for one in session.scalars(
                select(Destination).where(~Destination.removed).order_by(Destination.name)
            )
        ]


def _under_way(session: Session, destination: Destination) -> list[Delivery]:
    query = select(Delivery).where(Delivery.destination_id == destination.id, Delivery.state.in_(UNDER_WAY))
    return list(session.scalars(query))
