"""Fills the templates. Everything is escaped, so what users and scanners wrote stays text."""

import re
from datetime import datetime

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from conversion.dicom.series import in_first_script
from conversion.terms import Product
from db.schema.base import now

_PRODUCT_TITLES: dict[str, str] = {Product.DENSITY: "Density and SPR", Product.SCT: "Synthetic CT"}


def render(template: str, *, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(template).render(values), status)


def _when(timestamp: str) -> str:
    moment = datetime.fromisoformat(timestamp)
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _age(timestamp: str) -> str:
    minutes = int((now() - datetime.fromisoformat(timestamp)).total_seconds() // 60)
    if minutes < 1:
        return "just now"
    if minutes < 120:
        return f"{minutes} min ago"
    return f"{minutes // 60} h ago" if minutes < 2880 else f"{minutes // 1440} days ago"


def _person(name: str) -> str:
    """DICOM's Family^Given as people write it."""
    family, *others = in_first_script(name).split("^")
    return ", ".join(filter(None, (family, " ".join(others).strip()))) or "No name"


def _prose(message: str) -> Markup:
    """Messages are written for a terminal, with commands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


_templates = Environment(
    loader=PackageLoader("node.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(when=_when, age=_age, person=_person, prose=_prose, product=_PRODUCT_TITLES.get)
