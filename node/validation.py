"""Turns what users typed into validated documents, or into a message that names each fault."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from conversion.errors import InputError

ModelT = TypeVar("ModelT", bound=BaseModel)


def _ae_title(text: str) -> str:
    title = text.strip()
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


def _name(text: str) -> str:
    if not (0 < len(text) <= 64 and text.isprintable() and text == text.strip()):
        raise ValueError("a name has 1 to 64 printable characters, with no space at either end")
    return text


def _host(text: str) -> str:
    host = text.strip().lower()
    if ":" in host or host.replace(".", "").isdigit():
        return str(ip_address(host))
    if not all(
        0 < len(label) < 64 and label.replace("-", "").replace("_", "").isalnum() for label in host.split(".")
    ):
        raise ValueError("a host is an IP address or a host name, with no port")
    return host


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Name = Annotated[str, AfterValidator(_name)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=0, le=65535)]


def validated(model: type[ModelT], values: Mapping[str, object], *, subject: str) -> ModelT:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = "; ".join(
            f"{'.'.join(map(str, fault['loc']))} is missing"
            if fault["type"] == "missing"
            else f"{'.'.join(map(str, fault['loc']))} = {fault['input']!r}: "
            + fault["msg"].removeprefix("Value error, ")
            for fault in error.errors()
        )
        raise InputError(f"{subject} is not valid: {faults}. Correct it and try again.") from error


class _Named(BaseModel):
    name: Name


def valid_name(name: str, *, subject: str) -> str:
    return validated(_Named, {"name": name}, subject=subject).name
