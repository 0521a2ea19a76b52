"""Sends files by C-STORE, in the encoding that the destination takes."""

import threading
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from pydicom import dcmread, uid
from pydicom.filebase import DicomBytesIO
from pydicom.filewriter import write_dataset
from pynetdicom import build_context
from pynetdicom.dsutils import split_dataset
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import STATUS_SUCCESS, STATUS_WARNING, code_to_category

from node.send.errors import PermanentError, TransientError
from node.send.link import connect
from node.settings import DicomSettings
from node.site.destinations import DimseEndpoint

# Every peer must take the second. The first keeps the types of private attributes.
_UNCOMPRESSED = (uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian)
# Many planning systems take images only. They still get those.
_COMPANIONS = (
    uid.SpatialRegistrationStorage,
    uid.DeformableSpatialRegistrationStorage,
    uid.EncapsulatedPDFStorage,
    uid.BasicTextSRStorage,
    uid.EnhancedSRStorage,
    uid.ComprehensiveSRStorage,
    uid.Comprehensive3DSRStorage,
)
_OUT_OF_RESOURCES = range(0xA700, 0xA800)
_PROCESSING_FAILURE, _DUPLICATE_INSTANCE, _RESOURCE_LIMITATION = 0x0110, 0x0111, 0x0213


@dataclass(frozen=True)
class _File:
    path: Path
    sop_class_uid: uid.UID
    instance_uid: str
    syntax: uid.UID
    data_set_offset: int


def store_files(
    settings: DicomSettings, endpoint: DimseEndpoint, paths: Sequence[Path], stopping: threading.Event
) -> Generator[str | None, None, None]:
    """Yields None once connected, and then once for each file that is done with: a remark or empty text."""
    files = [_describe(path) for path in paths]
    offers = dict.fromkeys(
        (file.sop_class_uid, one) for file in files for one in (file.syntax, *_UNCOMPRESSED)
    )
    # A context for each syntax leaves the choice among those accepted to us.
    with connect(settings, endpoint, [build_context(*offer) for offer in offers], stopping) as link:
        accepted = {
            (one.abstract_syntax, one.transfer_syntax[0]): one for one in link.association.accepted_contexts
        }
        contexts = [
            next(
                filter(
                    None, (accepted.get((file.sop_class_uid, one)) for one in (file.syntax, *_UNCOMPRESSED))
                ),
                None,
            )
            for file in files
        ]
        for file, context in zip(files, contexts, strict=True):
            if context is None and file.sop_class_uid not in _COMPANIONS:
                raise PermanentError(f"{endpoint} does not accept {file.sop_class_uid.name}")
        yield None
        for file, context in zip(files, contexts, strict=True):
            if context is None:
                yield f"It does not accept {file.sop_class_uid.name}, which was left out."
                continue
            with _data_set(file, context) as data_set:
                status, comment = link.store(context, file.instance_uid, data_set)
            yield _remark(status, comment)


def _describe(path: Path) -> _File:
    try:
        meta, offset = split_dataset(path)
    except FileNotFoundError as error:
        raise PermanentError(f"{path} has been deleted, so the case must be rerun") from error
    return _File(
        path, meta.MediaStorageSOPClassUID, meta.MediaStorageSOPInstanceUID, meta.TransferSyntaxUID, offset
    )


def _data_set(file: _File, context: PresentationContext) -> BinaryIO:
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


def _remark(status: int, comment: str) -> str:
    answer = f"It answered {status:04X}" + (f" ({comment})" if comment else "")
    category = code_to_category(status)
    if category == STATUS_SUCCESS:
        return ""
    # Our UIDs are new, so a duplicate is a file that arrived just before an attempt broke off.
    if category == STATUS_WARNING or status == _DUPLICATE_INSTANCE:
        return f"It answered {status:04X}, a warning, for at least one file."
    if status in _OUT_OF_RESOURCES or status in (_PROCESSING_FAILURE, _RESOURCE_LIMITATION):
        raise TransientError(answer)
    raise PermanentError(answer)
