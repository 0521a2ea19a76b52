"""The senders that may connect."""

import socket
from ipaddress import IPv6Address, ip_address

from pydantic import BaseModel
from sqlalchemy import select

from conversion.errors import InputError
from db.schema.site import Source
from node.home import Home
from node.records import Record, Signature, audit
from node.validation import AeTitle, Host, validated


class _Sender(BaseModel):
    ae_title: AeTitle
    host: Host


def add_source(home: Home, ae_title: str, host: str, signature: Signature) -> None:
    """One AE title may be registered for several hosts."""
    sender = validated(_Sender, {"ae_title": ae_title, "host": host}, subject="The source").model_dump()
    with home.session() as session:
        if session.scalar(select(Source).filter_by(**sender)) is None:
            session.add(Source(**sender))
            audit(session, signature, "add", f"source {sender['ae_title']}", host=sender["host"])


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
        return [{"ae_title": source.ae_title, "host": source.host} for source in sources]


def is_registered(home: Home, ae_title: str, address: str) -> bool:
    """Host names are looked up each time, so a sender may change its address."""
    with home.reading() as session:
        hosts = session.scalars(select(Source.host).where(Source.ae_title == ae_title)).all()
    caller = ip_address(address)
    if isinstance(caller, IPv6Address) and caller.ipv4_mapped:
        caller = caller.ipv4_mapped
    return str(caller) in hosts or any(str(caller) in _addresses(host) for host in hosts)


def _addresses(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except socket.gaierror:
        return set()
