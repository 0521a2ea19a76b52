"""The senders that may connect."""

import socket
from ipaddress import IPv6Address, ip_address

from pydantic import BaseModel, Field
from sqlalchemy import select

from conversion.errors import InputError
from db.schema.site import Source
from node.audit import Signature, audit
from node.home import Home
from node.records import Record
from node.validation import AeTitle, Host, validated


class _Sender(BaseModel):
    ae_title: AeTitle
    host: Host
    commit_port: int | None = Field(ge=1, le=65535)


def add_source(
    home: Home, ae_title: str, host: str, signature: Signature, *, commit_port: int | None = None
) -> None:
    """One AE title may be registered for several hosts. Adding one again can give it a `commit_port`."""
    fields = {"ae_title": ae_title, "host": host, "commit_port": commit_port}
    sender = validated(_Sender, fields, subject="The source")
    if sender.host in ("0.0.0.0", "::"):
        raise InputError(f"No sender has the address {sender.host}. Give --host the sender's own.")
    subject, details = f"source {sender.ae_title}", sender.model_dump(exclude={"ae_title"}, exclude_none=True)
    with home.session() as session:
        source = session.scalar(select(Source).filter_by(ae_title=sender.ae_title, host=sender.host))
        if source is None:
            session.add(Source(**sender.model_dump()))
            audit(session, signature, "add", subject, **details)
        elif sender.commit_port not in (None, source.commit_port):
            source.commit_port = sender.commit_port
            audit(session, signature, "edit", subject, **details)


def remove_source(home: Home, ae_title: str, signature: Signature, *, host: str | None = None) -> None:
    with home.session() as session:
        with_title = session.scalars(select(Source).where(Source.ae_title == ae_title))
        sources = [source for source in with_title if host is None or source.host == host.lower()]
        if not sources:
            place = f" at {host}" if host else ""
            raise InputError(f"There is no source {ae_title!r}{place}. See `rhonode source list`.")
        for source in sources:
            session.delete(source)
            audit(session, signature, "remove", f"source {ae_title}", host=source.host)


def list_sources(home: Home) -> list[Record]:
    with home.reading() as session:
        sources = session.scalars(select(Source).order_by(Source.ae_title, Source.host))
        return [
            {"ae_title": one.ae_title, "host": one.host, "commit_port": one.commit_port} for one in sources
        ]


def find_source(home: Home, ae_title: str, address: str) -> Source | None:
    """Host names are looked up each time, so a sender may change its address."""
    with home.reading() as session:
        sources = session.scalars(select(Source).where(Source.ae_title == ae_title)).all()
    caller = ip_address(address)
    if isinstance(caller, IPv6Address) and caller.ipv4_mapped:
        caller = caller.ipv4_mapped
    by_address = (one for one in sources if one.host == str(caller))
    by_name = (one for one in sources if str(caller) in _addresses(one.host))
    return next(by_address, None) or next(by_name, None)


def _addresses(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except socket.gaierror:
        return set()
