"""Simulated scans as the DICOM that a scanner would send."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from pydicom import Dataset
from pydicom.uid import CTImageStorage, MRImageStorage

from conversion.export.files import UTF_8, item, new_uid
from conversion.export.slices import write_slices
from conversion.terms import Role
from conversion.volume import Volume
from models.simulation.phantom import scan_phantom, write_inserts

MANUFACTURER = "SIMULATED"

_CT_NAMES = {Role.CT: "CT Qr40 120kV", Role.CT_LOW: "DE Qr40 Au120kV", Role.CT_HIGH: "DE Qr40 Sn120kV"}
# Name, image type, scanning sequence, sequence name, repetition time and echo time in ms.
_MR_PROTOCOLS = {
    Role.MR_DIXON_WATER: ("t1_vibe_dixon_tra_W", "WATER", ["GR"], "*fl3d2", 7.76, 2.39),
    Role.MR_DIXON_FAT: ("t1_vibe_dixon_tra_F", "FAT", ["GR"], "*fl3d2", 7.76, 2.39),
    Role.MR_STIR: ("t2_spc_stir_tra", "NONE", ["SE", "IR"], "*spcir_250ns", 3500, 248),
    Role.MR_T1: ("t1_tse_tra", "NONE", ["SE"], "*tse3d1_3", 550, 11),
    Role.MR_T2: ("t2_spc_tra", "NONE", ["SE"], "*spc_100ns", 2000, 110),
}
_STIR_INVERSION_MS = 160


def write_scans(
    scans: Mapping[Role, Volume], folder: Path, *, patient_id: str = "SIMULATED-1"
) -> dict[Role, list[Path]]:
    """One subfolder for each role. The CT scans share a new study and frame, and the MR scans another."""
    studies = {is_mr: _new_study(patient_id) for is_mr in (False, True)}
    paths = {}
    for number, (role, volume) in enumerate(scans.items(), start=1):
        series = _mr_protocol(role) if role.is_mr else _ct_protocol(role)
        series.update(studies[role.is_mr])
        series.SeriesInstanceUID, series.SeriesNumber = new_uid(), number
        paths[role] = write_slices(series, volume, folder / role, stem=role)
    return paths


def write_phantom(folder: Path) -> Path:
    """A folder for `rhonode calibrate`, from the scanner and protocol that `write_scans` names."""
    write_scans(scan_phantom(), folder, patient_id="PHANTOM")
    write_inserts(folder / "inserts.csv")
    return folder


def _new_study(patient_id: str) -> Dataset:
    now = datetime.now()
    return item(
        SpecificCharacterSet=UTF_8,
        PatientName=f"{MANUFACTURER}^{patient_id}",
        PatientID=patient_id,
        PatientBirthDate="",
        PatientSex="M",
        PatientPosition="HFS",
        BodyPartExamined="PELVIS",
        StudyInstanceUID=new_uid(),
        StudyID="1",
        StudyDescription=MANUFACTURER,
        StudyDate=f"{now:%Y%m%d}",
        StudyTime=f"{now:%H%M%S}",
        SeriesDate=f"{now:%Y%m%d}",
        SeriesTime=f"{now:%H%M%S}",
        AccessionNumber="",
        ReferringPhysicianName="",
        FrameOfReferenceUID=new_uid(),
        PositionReferenceIndicator="",
        AcquisitionNumber=1,
        Manufacturer=MANUFACTURER,
        DeviceSerialNumber="1",
        SoftwareVersions="1",
    )


def _ct_protocol(role: Role) -> Dataset:
    return item(
        SOPClassUID=CTImageStorage,
        Modality="CT",
        ManufacturerModelName="Simulated twin-beam CT",
        StationName="SIMULATED-CT",
        SeriesDescription=_CT_NAMES[role],
        ImageType=["ORIGINAL", "PRIMARY", "AXIAL"],
        KVP=120,
        ConvolutionKernel="Qr40",
        RescaleSlope=1,
        RescaleIntercept=0,
        RescaleType="HU",
    )


def _mr_protocol(role: Role) -> Dataset:
    name, image_type, scanning_sequence, sequence_name, repetition_ms, echo_ms = _MR_PROTOCOLS[role]
    dataset = item(
        SOPClassUID=MRImageStorage,
        Modality="MR",
        ManufacturerModelName="Simulated MR",
        StationName="SIMULATED-MR",
        SeriesDescription=name,
        ImageType=["ORIGINAL", "PRIMARY", "M", image_type, "NORM", "DIS3D"],
        ScanningSequence=scanning_sequence,
        SequenceVariant="SP",
        ScanOptions="",
        MRAcquisitionType="3D",
        SequenceName=sequence_name,
        RepetitionTime=repetition_ms,
        EchoTime=echo_ms,
        EchoTrainLength="",
        MagneticFieldStrength=1.5,
    )
    if role is Role.MR_STIR:
        dataset.InversionTime = _STIR_INVERSION_MS
    return dataset
