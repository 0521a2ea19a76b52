"""A DICOM folder as another program reads it."""

import SimpleITK as sitk


def read_with_simpleitk(folder, pixel_type=sitk.sitkUnknown):
    return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)), pixel_type)
