"""A real CT's slices, repeated to any length."""

from pydicom import dcmread, uid

_DISTINCT_SLICES = 32


def write_series(data, folder, count, *, compressed=False):
    """512 x 512 slices of a new series, uncompressed or in their own JPEG-LS. Returns the paths."""
    folder.mkdir(parents=True)
    sources = [dcmread(path) for path in sorted((data / "pelvis-ct").glob("*.dcm"))[:_DISTINCT_SLICES]]
    for dataset in () if compressed else sources:
        dataset.decompress()
    series_uid, paths = uid.generate_uid(), []
    for index in range(count):
        dataset = sources[index % len(sources)]
        dataset.SeriesInstanceUID, dataset.SOPInstanceUID = series_uid, uid.generate_uid()
        dataset.InstanceNumber = index + 1
        dataset.ImagePositionPatient[2] = dataset.SliceLocation = 3 * index
        # As on a scanner, so that no two headers in a row are alike in it.
        dataset.AcquisitionTime = f"10{index // 600:02d}{index % 600 / 10:04.1f}"
        paths.append(folder / f"{index:04d}.dcm")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths
