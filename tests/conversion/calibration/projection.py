"""Scans of disc phantoms by polychromatic projection and filtered back-projection.

Unlike the training simulation, this knows nothing of the calibration's hardening model, so it can test it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from conversion.calibration.documents import Insert
from conversion.calibration.dual_energy import fit_dual_energy
from conversion.calibration.phantom import PhantomScan
from conversion.dicom.series import Scanner, SeriesInfo
from conversion.grid import Grid
from conversion.physics import tissues
from conversion.physics.material import WATER
from conversion.physics.spectra import TWIN_BEAM_HIGH, TWIN_BEAM_LOW, attenuation_per_mm
from conversion.volume import Volume

INFO = SeriesInfo(scanner=Scanner(model="Disc", station="CT1", software="1"), kvp=120, kernel="Qr40")
CALIBRATION_MATERIALS = (
    tissues.ADIPOSE,
    tissues.URINE,
    tissues.MUSCLE,
    tissues.SKIN,
    tissues.SPONGIOSA,
    tissues.BONES[15],
)


@dataclass
class DiscScan:
    low: Volume
    high: Volume
    inserts: list

    def located(self, inserts=None, info=INFO):
        return PhantomScan.locate("the scan", self.low, self.high, info, info, inserts or self.inserts)


def ring(materials, diameter_mm, radius_mm=12):
    """Inserts at two alternating distances from the centre."""
    count = len(materials)
    centres = [(0.33 - 0.04 * (n % 2)) * diameter_mm * np.exp(2j * np.pi * n / count) for n in range(count)]
    return [
        Insert(material=material, x_mm=centre.real, y_mm=centre.imag, radius_mm=radius_mm, spr=material.spr)
        for material, centre in zip(materials, centres, strict=True)
    ]


def scan_discs(
    inserts,
    diameter_mm,
    *,
    beams=(TWIN_BEAM_LOW, TWIN_BEAM_HIGH),
    noise_hu=10,
    slices=5,
    pixel_mm=1.5,
    seed=0,
):
    count = int(diameter_mm / pixel_mm) + 16
    offsets_mm = (np.arange(count) - (count - 1) / 2) * pixel_mm
    angles = np.linspace(0, np.pi, count, endpoint=False)

    def chords_mm(x_mm, y_mm, radius_mm):
        centres_mm = (x_mm * np.cos(angles) + y_mm * np.sin(angles))[:, None, None]
        across_detector = offsets_mm[:, None] + np.linspace(-0.4, 0.4, 5) * pixel_mm
        return 2 * np.sqrt((radius_mm**2 - (across_detector - centres_mm) ** 2).clip(min=0)).mean(axis=2)

    water = attenuation_per_mm(WATER)
    depths = chords_mm(0, 0, diameter_mm / 2)[..., None] * water
    for insert in inserts:
        contrast = attenuation_per_mm(insert.material) - water
        depths += chords_mm(insert.x_mm, insert.y_mm, insert.radius_mm)[..., None] * contrast
    transmitted = np.exp(-depths)

    random = np.random.default_rng(seed)
    grid = Grid((slices, count, count), (pixel_mm, pixel_mm, 3.0), (offsets_mm[0], offsets_mm[0], 0.0))
    volumes = []
    for beam in beams:
        spectrum, thicknesses_mm = beam.spectrum(0), np.arange(1000.0)
        in_water = -np.log(np.exp(-np.outer(thicknesses_mm, water)) @ spectrum)
        water_mm = np.interp(-np.log(transmitted @ spectrum), in_water, thicknesses_mm)
        noise = random.normal(size=(slices, count + 1, count + 1))
        noise = (noise[:, 1:, 1:] + noise[:, :-1, 1:] + noise[:, 1:, :-1] + noise[:, :-1, :-1]) / 2
        hu = 1000 * (_back_project(water_mm, offsets_mm, angles) - 1) + noise_hu * noise
        volumes.append(Volume(hu.clip(min=-1024).round().astype(np.int16), grid))
    return DiscScan(*volumes, inserts)


def _back_project(sinogram, offsets_mm, angles):
    length = 4 * len(offsets_mm)
    taps = np.fft.fftfreq(length, 1 / length).round()
    ramp = np.where(taps % 2 == 1, -1 / (np.pi * np.maximum(abs(taps), 1)) ** 2, 0.25 * (taps == 0))
    response = np.fft.rfft(ramp).real * np.cos(np.pi * np.fft.rfftfreq(length)) ** 2
    filtered = np.fft.irfft(np.fft.rfft(sinogram, length) * response)[:, : len(offsets_mm)]
    image = sum(
        np.interp(offsets_mm * np.cos(angle) + offsets_mm[:, None] * np.sin(angle), offsets_mm, view)
        for angle, view in zip(angles, filtered, strict=True)
    )
    inside = np.hypot(offsets_mm, offsets_mm[:, None]) < offsets_mm[-2]
    return image * inside * np.pi / len(angles) / (offsets_mm[1] - offsets_mm[0])


@cache
def calibration_scan(diameter_mm=200):
    return scan_discs(ring(CALIBRATION_MATERIALS, diameter_mm), diameter_mm, noise_hu=4)


@cache
def disc_calibration():
    return fit_dual_energy([calibration_scan().located()])
