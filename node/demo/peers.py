"""The node's neighbours, on loopback: scanners that send, and a planning system that stores."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from pydicom import uid
from pynetdicom import evt
from pynetdicom.transport import AssociationServer

from node.network.transport import Entity
from node.receive.refusals import Status
from node.send.store import store_files
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint

LOOPBACK = "127.0.0.1"
SCANNER_TITLE = "SCANNER"
_TPS_TITLE = "TPS"
_TPS_CLASSES = (uid.CTImageStorage, uid.SpatialRegistrationStorage, uid.DeformableSpatialRegistrationStorage)


def send_as_scanner(paths: Sequence[Path], node: DimseEndpoint) -> None:
    for _ in store_files(DicomSettings(ae_title=SCANNER_TITLE), node, paths, threading.Event()):
        pass


@contextmanager
def stand_in_tps(folder: Path) -> Iterator[DimseEndpoint]:
    """Like most planning systems, it takes only classic CT and registrations."""

    def store(event: evt.Event) -> int:
        (folder / f"{uid.generate_uid()}.dcm").write_bytes(event.encoded_dataset())
        return Status.SUCCESS

    folder.mkdir(parents=True)
    entity = Entity(_TPS_TITLE, timeout_s=60)
    for sop_class in _TPS_CLASSES:
        entity.add_supported_context(sop_class, uid.ExplicitVRLittleEndian)
    server = cast(
        AssociationServer,
        entity.start_server((LOOPBACK, 0), block=False, evt_handlers=[(evt.EVT_C_STORE, store)]),
    )
    try:
        yield DimseEndpoint(ae_title=_TPS_TITLE, host=LOOPBACK, port=server.server_address[1])
    finally:
        entity.shutdown()
