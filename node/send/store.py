"""Sends files by C-STORE, in the encoding that the destination takes."""

import threading
from collections.abc import Generator, Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import dcmread, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pynetdicom import build_context
from pynetdicom.presentation import PresentationContext

from node.send.errors import PermanentError
from node.send.files import OutgoingFile, describe_file, remark_on
from node.send.link import connect
from node.settings import DicomSettings
from node.site.endpoints import DimseEndpoint

# Every peer must take the second. The first keeps the types of private attributes.
UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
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
    offers = dict.fromkeys(
        (file.sop_class_uid, one) for file in files for one in (file.syntax, *UNCOMPRESSED)
    )
    # A context for each syntax leaves the choice among those accepted to us.
    with connect(settings, endpoint, [build_context(*offer) for offer in offers], stopping) as link:
        accepted = {
            (one.abstract_syntax, one.transfer_syntax[0]): one for one in link.association.accepted_contexts
        }
        contexts = [
            next(
                filter(
                    None, (accepted.get((file.sop_class_uid, one)) for one in (file.syntax, *UNCOMPRESSED))
                ),
                None,
            )
            for file in files
        ]
        for file, context in zip(files, contexts, strict=True):
            if context is None and file.sop_class_uid not in COMPANIONS:
                raise PermanentError(f"{endpoint} does not accept {file.sop_class_uid.name}")
        yield None
        for file, context in zip(files, contexts, strict=True):
            if context is None:
                yield file.left_out_remark
                continue
            with _data_set(file, context) as data_set:
                status, comment = link.store(context, file.instance_uid, data_set)
            yield remark_on(status, comment)


def _data_set(file: OutgoingFile, context: PresentationContext) -> BinaryIO:
    syntax = context.transfer_syntax[0]
    if syntax == file.syntax:
        stream = file.path.open("rb", buffering=0)
        stream.seek(file.data_set_offset)
        return stream
    dataset = dcmread(file.path)
    if file.syntax.is_compressed:
        dataset.decompress(generate_instance_uid=False)
    encoded = DicomBytesIO()
    encoded.is_little_endian, encoded.is_implicit_VR = True, syntax.is_implicit_VR
    write_dataset(encoded, dataset)
    return BytesIO(encoded.getvalue())
