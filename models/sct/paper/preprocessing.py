"""The paper's treatment of MR intensities, with its settings."""

from collections.abc import Sequence

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from conversion.volume import Volume

_N4_SHRINK = 3
# The last of these is where the paper clips.
_MATCHED_PERCENTILES = (2, 10, 20, 30, 40, 50, 60, 70, 80, 90, 98)


def corrected(mr: Volume, body: NDArray[np.bool_]) -> NDArray[np.float32]:
    """N4 bias correction, then curvature anisotropic diffusion."""
    image, mask = mr.to_sitk(), Volume(body.view(np.uint8), mr.grid).to_sitk()
    # N4's spline needs a few samples along every axis.
    factors = [_N4_SHRINK if count >= 4 * _N4_SHRINK else 1 for count in image.GetSize()]
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetConvergenceThreshold(0.004)
    n4.SetNumberOfHistogramBins(200)
    n4.SetWienerFilterNoise(0.01)
    n4.Execute(sitk.Shrink(image, factors), sitk.Shrink(mask, factors))
    image = sitk.CurvatureAnisotropicDiffusion(
        image * sitk.Exp(-n4.GetLogBiasFieldAsImage(image)),
        timeStep=0.03,
        conductanceParameter=1.0,
        conductanceScalingUpdateInterval=1,
        numberOfIterations=10,
    )
    return np.asarray(sitk.GetArrayFromImage(image), dtype=np.float32)


def body_quantiles(channels: NDArray[np.float32], body: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each channel's histogram in the body, (channels, quantiles)."""
    return np.asarray(np.percentile(channels[:, body], _MATCHED_PERCENTILES, axis=1).T, dtype=float)


def matched(
    channels: NDArray[np.float32], body: NDArray[np.bool_], reference: Sequence[Sequence[float]]
) -> NDArray[np.float32]:
    """The linear map that brings each histogram nearest to its reference, clipped and scaled to 0..1."""
    result = np.empty_like(channels)
    for index, (own, wanted) in enumerate(zip(body_quantiles(channels, body), reference, strict=True)):
        slope, intercept = np.polyfit(own, np.divide(wanted, wanted[-1]), 1).tolist()
        result[index] = (channels[index] * slope + intercept).clip(0, 1)
    return result
