"""Asks whether a destination is there, and knows us."""

import threading

from pynetdicom import build_context

from conversion.errors import InputError
from node.home import Home
from node.network.transport import COMMITMENT, VERIFICATION
from node.send.errors import PermanentError, TransientError
from node.send.folder import echo_folder
from node.send.link import connect
from node.settings import DicomSettings
from node.site.destinations import find_destination
from node.site.endpoints import DimseEndpoint, FolderEndpoint, WebEndpoint, parse_endpoint


def echo_destination(home: Home, name: str) -> None:
    with home.reading() as session:
        endpoint = parse_endpoint(find_destination(session, name).endpoint)
    try:
        match endpoint:
            case DimseEndpoint():
                advice = "Check its address, and that it knows this node's AE title."
                _echo_dimse(home.settings.dicom, endpoint)
            case WebEndpoint():
                from node.send.web import echo_web

                advice = "Check its address, the login, and trusted_file under [dicom]."
                echo_web(home.settings.dicom, endpoint)
            case FolderEndpoint():
                advice = "Make or mount the folder, and let the node's user write to it."
                echo_folder(endpoint)
    except (TransientError, PermanentError) as error:
        raise InputError(f"{error}. {advice}") from error


def _echo_dimse(settings: DicomSettings, endpoint: DimseEndpoint) -> None:
    services = [VERIFICATION, *[COMMITMENT] * endpoint.commit]
    with connect(settings, endpoint, [build_context(one) for one in services], threading.Event()) as link:
        for service in services:
            link.require(service)
        if link.association.send_c_echo().get("Status") != 0:
            raise TransientError(f"{endpoint} did not answer the echo with success")
