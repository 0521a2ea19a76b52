"""Sends files by C-STORE, in the encoding that the destination takes."""

import threading
from collections.abc import Generator, Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import dcmread, uid
from pynetdicom import build_context
from pynetdicom.presentation import PresentationContext

from conversion.export.files import encoded
from node.network.transport import UNCOMPRESSED
from node.send.errors import PermanentError
from node.send.files import OutgoingFile, describe_file, remark_on
from node.send.link import connect
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint

# Many planning systems take images only. They still get those.
COMPANIONS = (
    uid.SpatialRegistrationStorage,
    uid.DeformableSpatialRegistrationStorage,
    uid.EncapsulatedPDFStorage,
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
)


def store_files(
    settings: DicomSettings, endpoint: DimseEndpoint, paths: Sequence[Path], stopping: threading.Event
) -> Generator[str | None, None, None]:
    """Yields None once connected, and then once for each file that is done with: a remark or empty text."""
    files = [describe_file(path) for path in paths]
    classes = dict.fromkeys(file.sop_class_uid for file in files)
    # A context for each syntax leaves the choice among those accepted to us.
    offers = [build_context(class_uid, syntax) for class_uid in classes for syntax in UNCOMPRESSED]
    with connect(settings, endpoint, offers, stopping) as link:
        # They come in the order of our offers, and the first of each class wins.
        contexts = {one.abstract_syntax: one for one in reversed(link.association.accepted_contexts)}
        for class_uid in classes:
            if class_uid not in contexts and class_uid not in COMPANIONS:
                raise PermanentError(f"{endpoint} does not accept {class_uid.name}")
        yield None
        for file in files:
            if (context := contexts.get(file.sop_class_uid)) is None:
                yield file.left_out_remark
                continue
            with _data_set(file, context) as data_set:
                status, comment = link.store(context, file.instance_uid, data_set)
            yield remark_on(status, comment)


def _data_set(file: OutgoingFile, context: PresentationContext) -> BinaryIO:
    if context.transfer_syntax[0].is_implicit_VR:
        return BytesIO(encoded(dcmread(file.path), implicit=True))
    stream = file.path.open("rb", buffering=0)
    stream.seek(file.data_set_offset)
    return stream
