"""Destinations and sources."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from node.console.visit import AdminForm, Looking, PhysicistForm, Text
from node.site.destinations import add_destination, list_destinations, remove_destination
from node.site.sources import add_source, list_sources, remove_source
from node.terms import DestinationKind

router = APIRouter()
_PAGE = "/connections"


@router.get(_PAGE)
def connections(visit: Looking) -> Response:
    return visit.page(
        "connections.html", destinations=list_destinations(visit.home), sources=list_sources(visit.home)
    )


@router.post("/destinations/echo")
def echo(visit: PhysicistForm, name: Text) -> Response:
    from node.send.echo import echo_destination

    echo_destination(visit.home, name)
    return visit.go_to(_PAGE, f"{name} answered the echo.")


@router.post("/destinations/add")
def new_destination(
    visit: AdminForm,
    name: Text,
    kind: Annotated[DestinationKind, Form()],
    ae_title: Text,
    host: Text,
    port: Text,
) -> Response:
    endpoint = {"ae_title": ae_title, "host": host, "port": port}
    add_destination(visit.home, name.strip(), endpoint, visit.signature(), kind=kind)
    return visit.go_to(_PAGE, f"Added the destination {name}.")


@router.post("/destinations/remove")
def drop_destination(visit: AdminForm, name: Text) -> Response:
    remove_destination(visit.home, name, visit.signature())
    return visit.go_to(_PAGE, f"Removed the destination {name}.")


@router.post("/sources/add")
def new_source(visit: AdminForm, ae_title: Text, host: Text) -> Response:
    add_source(visit.home, ae_title, host, visit.signature())
    return visit.go_to(_PAGE, f"Added the source {ae_title}.")


@router.post("/sources/remove")
def drop_source(visit: AdminForm, ae_title: Text, host: Text) -> Response:
    remove_source(visit.home, ae_title, visit.signature(), host=host)
    return visit.go_to(_PAGE, f"Removed the source {ae_title}.")
