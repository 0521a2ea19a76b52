"""The systems that results go to."""

from collections.abc import Mapping, Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from conversion.errors import InputError
from conversion.terms import ExportFormat
from db.moves import move_delivery
from db.schema.base import now
from db.schema.cases import Delivery
from db.schema.site import Destination, StoredRule
from db.states import UNDER_WAY, DeliveryState
from node.audit import Signature, audit
from node.home import Home
from node.records import Record
from node.send.outcomes import start_afresh
from node.site.endpoints import DimseEndpoint, parse_endpoint
from node.terms import DestinationKind
from node.validation import valid_name

DEFAULT_FORMATS = {DestinationKind.TPS: ExportFormat.CLASSIC, DestinationKind.PACS: ExportFormat.ENHANCED}
REMOVED = "The destination has been removed. Add it again, then run `rhonode case retry`."


def add_destination(
    home: Home,
    name: str,
    endpoint: Mapping[str, object],
    signature: Signature,
    *,
    kind: DestinationKind,
    format: ExportFormat | None = None,
) -> None:
    valid_name(name, subject="The destination")
    address = parse_endpoint(endpoint).model_dump()
    with home.session() as session:
        destination = session.scalar(select(Destination).where(Destination.name == name))
        if destination is None:
            session.add(destination := Destination(name=name, kind=kind, endpoint=address))
        elif not destination.removed:
            raise InputError(
                f"There is already a destination named {name!r}. Use `rhonode destination edit`."
            )
        elif destination.kind != kind:
            # Its failed deliveries can be retried, and they were cleared for the old kind.
            raise InputError(f"{name!r} was a {destination.kind} before. Give the {kind} another name.")
        else:
            _move(session, destination, address)
        destination.removed = False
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
        changed = parse_endpoint({**destination.endpoint, **endpoint_changes}).model_dump()
        _move(session, destination, changed)
        destination.format = format or destination.format
        for delivery in _deliveries(session, destination, UNDER_WAY):
            delivery.due_at = now()
        audit(session, signature, "edit", f"destination {name}", format=destination.format, **changed)


def remove_destination(home: Home, name: str, signature: Signature) -> None:
    with home.session() as session:
        destination = find_destination(session, name)
        rules = [
            rule.name
            for rule in session.scalars(select(StoredRule))
            if name in (*rule.definition["send_to"], rule.definition["fetch_from"])
        ]
        if rules:
            raise InputError(
                f"These rules send to or fetch from {name!r}: {', '.join(rules)}. Edit or remove them first."
            )
        destination.removed = True
        for delivery in _deliveries(session, destination, UNDER_WAY):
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


def find_archive(session: Session, name: str) -> DimseEndpoint:
    """A destination to fetch from."""
    endpoint = parse_endpoint(find_destination(session, name).endpoint)
    if not isinstance(endpoint, DimseEndpoint):
        raise InputError(f"Fetching uses C-MOVE, and {name!r} is {endpoint}. Name one with an AE title.")
    return endpoint


def list_destinations(home: Home) -> list[Record]:
    depths = select(Delivery.destination_id, func.count()).where(Delivery.state.in_(UNDER_WAY))
    with home.reading() as session:
        queued = dict(session.execute(depths.group_by(Delivery.destination_id)).all())
        return [
            {
                "name": one.name,
                "kind": one.kind,
                "format": one.format,
                "address": str(parse_endpoint(one.endpoint)),
                **one.endpoint,
                "queued": queued.get(one.id, 0),
            }
            for one in session.scalars(
                select(Destination).where(~Destination.removed).order_by(Destination.name)
            )
        ]


def _move(session: Session, destination: Destination, address: dict[str, object]) -> None:
    """Another address may be another system, which lacks what the old one was sent."""
    if address != destination.endpoint:
        destination.endpoint = address
        for delivery in _deliveries(session, destination, (*UNDER_WAY, DeliveryState.FAILED)):
            start_afresh(delivery)


def _deliveries(
    session: Session, destination: Destination, states: Sequence[DeliveryState]
) -> Sequence[Delivery]:
    query = select(Delivery).filter_by(destination_id=destination.id).where(Delivery.state.in_(states))
    return session.scalars(query).all()
