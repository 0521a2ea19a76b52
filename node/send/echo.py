"""Asks whether a destination is there, and knows us."""

import threading

from pynetdicom import build_context

from conversion.errors import InputError
from node.home import Home
from node.network.transport import VERIFICATION
from node.send.errors import PermanentError, TransientError
from node.send.link import connect
from node.site.destinations import DimseEndpoint, find_destination


def echo_destination(home: Home, name: str) -> None:
    with home.reading() as session:
        endpoint = DimseEndpoint.model_validate(find_destination(session, name).endpoint)
    try:
        with connect(home.settings.dicom, endpoint, [build_context(VERIFICATION)], threading.Event()) as link:
            if link.association.send_c_echo().get("Status") != 0:
                raise TransientError(f"{endpoint} did not answer the echo with success")
    except (TransientError, PermanentError) as error:
        raise InputError(f"{error}. Check its address, and that it knows this node's AE title.") from error
