"""The rules."""

from typing import Annotated

from fastapi import APIRouter, Form, Response

from node.commissioning.models import find_model, list_models
from node.console.visit import AdminForm, Looking, Text
from node.site.destinations import list_destinations
from node.site.rules import add_rule, edit_rule, list_rules

router = APIRouter()
_PAGE = "/rules"


@router.get(_PAGE)
def rules(visit: Looking) -> Response:
    home = visit.home
    return visit.page(
        "rules.html", rules=list_rules(home), models=list_models(home), destinations=list_destinations(home)
    )


@router.post("/rules/add")
def new_rule(
    visit: AdminForm,
    name: Text,
    model: Text,
    send_to: Annotated[list[str], Form()],
    with_ct: Annotated[bool, Form()] = False,
) -> Response:
    product = find_model(visit.home, model).card.product
    fields = {
        "name": name.strip(),
        "product": product,
        "model": model,
        "send_to": send_to,
        "with_ct": with_ct,
    }
    add_rule(visit.home, fields, visit.signature())
    return visit.go_to(_PAGE, f"Added the rule {name}.")


@router.post("/rules/switch")
def switch(visit: AdminForm, name: Text, enabled: Annotated[bool, Form()]) -> Response:
    edit_rule(visit.home, name, {"enabled": enabled}, visit.signature())
    return visit.go_to(_PAGE, f"{'Enabled' if enabled else 'Disabled'} the rule {name}.")
