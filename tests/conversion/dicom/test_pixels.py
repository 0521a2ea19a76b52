import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels.encoders import RLELosslessEncoder

from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from tests.dicom_files import along_z, enhanced, make_series, save, stacks_of

NOISE = np.random.default_rng(0).integers(-2000, 2000, (3, 32, 40)).astype(np.int16)


def run_length_encoded(plane):
    (dataset,) = make_series(voxels=plane[None])
    return RLELosslessEncoder.encode(dataset)


ENCODERS = {
    uid.RLELossless: run_length_encoded,
    uid.JPEGLSLossless: lambda plane: imagecodecs.jpegls_encode(plane.view(np.uint16)),
    uid.JPEG2000Lossless: lambda plane: imagecodecs.jpeg2k_encode(plane, codecformat="j2k", reversible=True),
    uid.HTJ2KLossless: lambda plane: imagecodecs.htj2k_encode(plane, reversible=True),
    uid.JPEGLosslessSV1: lambda plane: imagecodecs.jpeg8_encode(
        plane.view(np.uint16), lossless=True, bitspersample=16
    ),
}


def loaded(datasets, folder):
    (stack,) = stacks_of(datasets, folder)
    return load_volume(stack)


def compressed(syntax, frames):
    dataset = enhanced(make_series(voxels=NOISE))
    dataset.PixelData = encapsulate([bytes(frame) for frame in frames], has_bot=False)
    dataset.file_meta.TransferSyntaxUID = syntax
    return [dataset]


@pytest.mark.parametrize("syntax", ENCODERS)
def test_signed_compressed_frames_are_intact(tmp_path, syntax):
    assert np.array_equal(loaded(compressed(syntax, map(ENCODERS[syntax], NOISE)), tmp_path).voxels, NOISE)


@pytest.mark.parametrize("syntax", ENCODERS)
@pytest.mark.parametrize("fault", ["cut short", "too large", "too small"])
def test_a_damaged_frame_is_refused(tmp_path, syntax, fault):
    frames = [ENCODERS[syntax](plane) for plane in NOISE]
    frames[1] = {
        "cut short": frames[1][:1000],
        "too large": ENCODERS[syntax](np.zeros((64, 64), np.int16)),
        "too small": ENCODERS[syntax](np.zeros((16, 40), np.int16)),
    }[fault]
    with pytest.raises(InputError, match="cannot be read"):
        loaded(compressed(syntax, frames), tmp_path)


@pytest.mark.parametrize(
    ("stored", "attributes", "value", "dtype"),
    [
        (np.uint16(40_000), {"RescaleIntercept": -40_100}, -100, np.int16),
        (np.uint16(40_000), {}, 40_000, np.float32),
        (np.uint8(200), {"RescaleIntercept": -1000}, -800, np.int16),
        (np.int16(-7), {"RescaleSlope": 2}, -14, np.int16),
        (np.int16(-7), {"RescaleSlope": 0.5}, -3.5, np.float32),
        (np.int16(0x0FFF), {"BitsStored": 12, "HighBit": 11}, -1, np.int16),
        (np.uint16(0x8FFF), {"BitsStored": 12, "HighBit": 11}, 4095, np.int16),
    ],
)
def test_stored_values_are_rescaled_exactly(tmp_path, stored, attributes, value, dtype):
    voxels = loaded(make_series(voxels=np.full((2, 4, 4), stored), **attributes), tmp_path).voxels
    assert voxels.dtype == dtype
    assert np.all(voxels == value)


@pytest.mark.parametrize("packed", [False, True])
def test_each_slice_has_its_own_rescale(tmp_path, packed):
    datasets = make_series(voxels=np.full((70, 2, 2), 3, np.int16))
    for index, dataset in enumerate(datasets):
        dataset.RescaleSlope, dataset.RescaleIntercept = (0.5 if index % 9 == 8 else 1), -index
    volume = loaded([enhanced(datasets)] if packed else datasets, tmp_path)
    assert volume.voxels[:, 0, 0].tolist() == [
        3 * each.RescaleSlope + each.RescaleIntercept for each in datasets
    ]


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize(("vr", "stated"), [("SS", -2000), ("US", 63_536)])
def test_padding_becomes_air(tmp_path, syntax, vr, stated):
    datasets = make_series(voxels=np.array([[[-2000, 1024]]] * 2, np.int16), RescaleIntercept=-1024)
    for dataset in datasets:
        dataset.add_new("PixelPaddingValue", vr, stated)
        dataset.file_meta.TransferSyntaxUID = syntax
    assert loaded(datasets, tmp_path).voxels[0].tolist() == [[-1000, 0]]


def test_tissue_that_has_the_padding_value_stays_tissue(tmp_path):
    plane = np.pad(np.pad([[0]], 1, constant_values=-900), 1).astype(np.int16)
    datasets = make_series(voxels=np.array([plane, plane]))
    for dataset in datasets:
        dataset.add_new("PixelPaddingValue", "SS", 0)
    assert loaded(datasets, tmp_path).voxels[0, 2].tolist() == [-1000, -900, 0, -900, -1000]


def test_an_unusable_stack_is_not_loaded(tmp_path):
    with pytest.raises(InputError, match="Slices are missing"):
        loaded(make_series(positions_mm=along_z(0, 2, 6)), tmp_path)


def test_a_file_that_changed_after_its_header_was_read_is_refused(tmp_path):
    datasets = make_series()
    (stack,) = stacks_of(datasets, tmp_path)
    datasets[3].RescaleIntercept = 5
    save(datasets, tmp_path)
    with pytest.raises(InputError, match="not the file that was first read"):
        load_volume(stack)
