"""Where a destination is. `protocol` tells the stored kinds apart."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, cast
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field

from conversion.errors import InputError
from node.validation import AeTitle, Host, validated


def _absolute(path: str) -> str:
    """The node may run in another working folder than the command that names the path."""
    try:
        return path and str(Path(path).expanduser().absolute())
    except RuntimeError as error:
        raise ValueError("there is no such user") from error


def _base_url(text: str) -> str:
    parts = urlsplit(text.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("a DICOMweb address is like https://pacs.example.org/dicom-web")
    return parts.geturl().rstrip("/").removesuffix("/studies")


class DimseEndpoint(BaseModel, frozen=True, extra="forbid"):
    protocol: Literal["dimse"] = "dimse"
    ae_title: AeTitle
    host: Host
    port: int = Field(ge=1, le=65535)
    tls: bool = False
    commit: bool = False

    def __str__(self) -> str:
        return f"{self.ae_title} at {self.host} port {self.port}{' over TLS' * self.tls}"


class WebEndpoint(BaseModel, frozen=True, extra="forbid"):
    """The password or token stays in its file, so that neither the database nor a listing holds it."""

    protocol: Literal["dicomweb"] = "dicomweb"
    url: Annotated[str, AfterValidator(_base_url)]
    user: str = Field("", pattern=r"^[^:]*$")
    secret_file: Annotated[str, AfterValidator(_absolute)] = ""

    def __str__(self) -> str:
        return self.url


class FolderEndpoint(BaseModel, frozen=True, extra="forbid"):
    protocol: Literal["folder"] = "folder"
    folder: Annotated[str, Field(min_length=1), AfterValidator(_absolute)]

    def __str__(self) -> str:
        return self.folder


Endpoint = DimseEndpoint | WebEndpoint | FolderEndpoint
_KINDS: dict[str, type[BaseModel]] = {
    "dimse": DimseEndpoint,
    "dicomweb": WebEndpoint,
    "folder": FolderEndpoint,
}


def parse_endpoint(fields: Mapping[str, object]) -> Endpoint:
    """From what is stored, or from what someone typed. No message repeats a credential."""
    if re.search("[@?#]", str(fields.get("url", ""))) or ":" in str(fields.get("user", "")):
        raise InputError(
            "An address takes no login or query, and a user no password. "
            "Put the password or token in a file, and give --user and --secret-file."
        )
    implied = "dicomweb" if "url" in fields else "folder" if "folder" in fields else "dimse"
    kind = _KINDS[protocol := str(fields.get("protocol", implied))]
    if strangers := [f"--{key.replace('_', '-')}" for key in fields if key not in kind.model_fields]:
        raise InputError(
            f"A {protocol} destination takes no {', '.join(strangers)}. "
            "A destination has either --ae-title, --host and --port, or --url, or --folder."
        )
    endpoint = cast(Endpoint, validated(kind, fields, subject="The destination"))
    if isinstance(endpoint, WebEndpoint) and endpoint.user and not endpoint.secret_file:
        raise InputError(f"The user {endpoint.user!r} has no password. Give --secret-file.")
    return endpoint
