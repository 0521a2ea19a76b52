"""Builds tiny synthetic CT and MR series as a scanner would write them."""

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import load_patterns

AXIAL = (1, 0, 0, 0, 1, 0)
_CT = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage, "KVP": 120, "ConvolutionKernel": "Qr40"}
_CT |= {"RescaleSlope": 1, "RescaleIntercept": 0, "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"]}
_MR = {"Modality": "MR", "SOPClassUID": uid.MRImageStorage, "MagneticFieldStrength": 1.5}
_MR |= {"ImageType": ["ORIGINAL", "PRIMARY", "M", "DIS3D"]}
_DIXON = _MR | {"EchoTime": 2.39, "RepetitionTime": 7.76, "SeriesDescription": "t1_vibe_dixon_tra"}
KINDS = {
    "ct": _CT | {"SeriesDescription": "Pelvis 2.0"},
    "ct_low": _CT | {"SeriesDescription": "DE 2.0 Qr40 Au120kV"},
    "ct_high": _CT | {"SeriesDescription": "DE 2.0 Qr40 Sn120kV"},
    "mr_dixon_water": _DIXON | {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "WATER", "DIS3D"]},
    "mr_dixon_fat": _DIXON | {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "FAT", "DIS3D"]},
    "mr_in_phase": _DIXON | {"ImageType": ["DERIVED", "PRIMARY", "DIXON", "IN_PHASE", "DIS3D"]},
    "mr_stir": _MR | {"SeriesDescription": "t2_spc_stir", "RepetitionTime": 3500, "InversionTime": 160},
    "mr_t1": _MR | {"SeriesDescription": "t1_tse_tra", "EchoTime": 10, "RepetitionTime": 600},
    "mr_t2": _MR | {"SeriesDescription": "t2_tse_tra", "EchoTime": 100, "RepetitionTime": 4000},
}
_FUNCTIONAL_GROUPS = {
    "PlanePositionSequence": ["ImagePositionPatient"],
    "PlaneOrientationSequence": ["ImageOrientationPatient"],
    "PixelMeasuresSequence": ["PixelSpacing", "SliceThickness"],
    "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    "FrameContentSequence": ["StackID"],
    "CTXRayDetailsSequence": ["KVP", "FilterType"],
    "MRTimingAndRelatedParametersSequence": ["RepetitionTime"],
}


def make_series(kind="ct", *, slices=6, voxels=None, positions_mm=None, orientation=AXIAL, **attributes):
    """One dataset for each slice. `kind` is a key of KINDS, and `attributes` are DICOM keywords.

    By default the slices are 8 x 8 and 2 mm apart, and slice k holds the value k. Series of one patient and
    modality share a study and a frame of reference unless given their own. None removes an attribute.
    """
    if voxels is None:
        count = slices if positions_mm is None else len(positions_mm)
        voxels = np.arange(count, dtype=np.int16)[:, None, None] * np.ones((8, 8), np.int16)
    if positions_mm is None:
        positions_mm = np.outer(2.0 * np.arange(len(voxels)), np.cross(orientation[:3], orientation[3:]))
    visit = [attributes.get("PatientID") or "P1", KINDS[kind]["Modality"]]
    shared = {
        "SpecificCharacterSet": "ISO_IR 192",
        "PatientID": "P1",
        "PatientName": "Test^Phantom",
        "PatientBirthDate": "19700101",
        "PatientSex": "O",
        "PatientPosition": "HFS",
        "Manufacturer": "Simulated",
        "ManufacturerModelName": "Tiny",
        "BodyPartExamined": "PELVIS",
        "StudyDate": "20260301",
        "StudyTime": "090000",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=["study", *visit]),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=["frame", *visit]),
        "SeriesInstanceUID": uid.generate_uid(),
        "SeriesNumber": 1 + list(KINDS).index(kind),
        "ImageOrientationPatient": _decimals(orientation),
        "PixelSpacing": [1, 1],
        "SliceThickness": 2,
        "Rows": voxels.shape[1],
        "Columns": voxels.shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 8 * voxels.itemsize,
        "BitsStored": 8 * voxels.itemsize,
        "HighBit": 8 * voxels.itemsize - 1,
        "PixelRepresentation": int(voxels.dtype.kind == "i"),
    } | KINDS[kind]
    datasets = []
    for number, (plane, position_mm) in enumerate(zip(voxels, positions_mm, strict=True), start=1):
        own = {"SOPInstanceUID": uid.generate_uid(), "InstanceNumber": number}
        own |= {"ImagePositionPatient": _decimals(position_mm), "PixelData": plane.tobytes()}
        datasets.append(_with_file_meta(_dataset(shared | own | attributes)))
    return datasets


def along_z(*depths_mm):
    """Positions for `make_series`."""
    return [(0, 0, depth_mm) for depth_mm in depths_mm]


def enhanced(datasets, *, legacy=False):
    """These slices, in this order, as the frames of one Enhanced or Legacy Converted object."""
    first = datasets[0]
    moved = {keyword for keywords in _FUNCTIONAL_GROUPS.values() for keyword in keywords}
    merged = _dataset({each.keyword: each.value for each in first if each.keyword not in moved})
    prefix = "LegacyConvertedEnhanced" if legacy else "Enhanced"
    merged.SOPClassUID = getattr(uid, f"{prefix}{first.Modality}ImageStorage")
    merged.SOPInstanceUID = uid.generate_uid()
    merged.ImageType = ["MIXED", "PRIMARY", "VOLUME", "MIXED"]
    merged.NumberOfFrames = len(datasets)
    merged.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    merged.PerFrameFunctionalGroupsSequence = [_frame_groups(dataset) for dataset in datasets]
    return _with_file_meta(merged)


def save(datasets, folder):
    """Write each dataset to a file in `folder`, and return the paths."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{dataset.SOPInstanceUID}.dcm" for dataset in datasets]
    for dataset, path in zip(datasets, paths, strict=True):
        dataset.save_as(path, enforce_file_format=True)
    return paths


def stacks_of(datasets, folder):
    """The stacks that these datasets form once saved, under the shipped patterns."""
    return find_stacks(save(datasets, folder), load_patterns())


def _frame_groups(dataset):
    groups = {
        name: [_dataset({keyword: dataset.get(keyword) for keyword in keywords})]
        for name, keywords in _FUNCTIONAL_GROUPS.items()
    }
    groups[f"{dataset.Modality}ImageFrameTypeSequence"] = [_dataset({"FrameType": dataset.ImageType})]
    return _dataset(groups)


def _dataset(attributes):
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in attributes.items() if value is not None})
    return dataset


def _with_file_meta(dataset):
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return dataset


def _decimals(values):
    return [f"{value:.7f}" for value in values]
