"""Checks that the images show the whole body, and show it in the right place."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from conversion.checks.check import Check
from conversion.checks.limits import CheckLimits
from conversion.dicom.stack import Stack
from conversion.grid import Grid
from conversion.registration.transform import Registration
from conversion.volume import Volume

# A scanner's circle may stop this far short of the image's sides.
_RIM_MM = 2.0


def check_registration(registration: Registration, limits: CheckLimits) -> list[Check]:
    quality = registration.quality
    kept = f"; the images cannot fix {', '.join(quality.unconstrained)}" if quality.unconstrained else ""
    agreement = Check.at_least(
        "registration",
        quality.agreement,
        limits.min_registration_agreement,
        unit="",
        finding=f"MR and CT edges agree by {quality.agreement:.2f}{kept}",
        advice="Look at the overlay",
    )
    if registration.failure:
        agreement = agreement.model_copy(
            update={"passed": False, "reason": f"It failed: {registration.failure}."}
        )
    return [
        agreement,
        Check.at_most(
            "deformation",
            quality.largest_deformation_mm,
            limits.max_deformation_mm,
            unit="mm",
            finding=f"The registration moves tissue by up to {quality.largest_deformation_mm:.1f} mm",
            advice="The patient may have lain differently for the two scans",
        ),
        Check.at_least(
            "folding",
            quality.smallest_jacobian,
            limits.min_jacobian,
            unit="",
            finding=f"The deformation compresses tissue to {quality.smallest_jacobian:.2f} of its volume",
            advice="Look at the overlay",
        ),
    ]


def check_coverage(body: NDArray[np.bool_], covered: NDArray[np.bool_], limits: CheckLimits) -> Check:
    percent = 100 * float(covered[body].mean())
    return Check.at_least(
        "MR coverage",
        percent,
        limits.min_mr_coverage_percent,
        unit="%",
        finding=f"The MR covers {percent:.0f}% of the body on the CT",
        advice="Make sure that it covers the target and every beam's path",
    )


def check_truncation(body: Volume, limits: CheckLimits, *, modality: str) -> Check:
    """`body` is a mask on the grid as scanned. A CT's field of view may be round."""
    # The patient goes on beyond the head and foot ends of any scan, whichever way it was sliced.
    along = 2 - body.grid.lengthwise_axis
    mask = np.moveaxis(body.voxels, along, 0)
    row_mm, column_mm = np.delete(body.grid.spacing_mm[::-1], along)
    lengths_mm = mask[:, (0, -1)].sum(axis=(1, 2)) * column_mm + mask[:, :, (0, -1)].sum(axis=(1, 2)) * row_mm
    if modality == "CT" and along == 0 and mask.shape[1] == mask.shape[2]:
        lengths_mm = np.maximum(lengths_mm, _length_on_circle_mm(mask, body.grid))
    length_mm = float(lengths_mm.max())
    return Check.at_most(
        f"{modality} truncation",
        length_mm,
        limits.max_truncation_mm,
        unit="mm",
        finding=f"{length_mm:.0f} mm of the body's outline lies on the edge of the {modality}",
        advice="The body is cut off: no beam may pass there",
    )


def _length_on_circle_mm(mask: NDArray[np.bool_], grid: Grid) -> NDArray[np.float64]:
    _, rows, columns = grid.shape
    row, column = np.ogrid[:rows, :columns]
    pixel_mm = grid.spacing_mm[0]
    depth_mm = pixel_mm * (
        max(rows, columns) / 2 - np.hypot(row - (rows - 1) / 2, column - (columns - 1) / 2)
    )
    if mask[:, depth_mm < -3 * _RIM_MM].any():
        # The body shows beyond the circle, so this field of view is not round.
        return np.zeros(len(mask))
    ring = (depth_mm > _RIM_MM) & (depth_mm <= _RIM_MM + pixel_mm)
    return np.asarray(mask[:, ring].sum(axis=1) * pixel_mm)


def check_distortion_correction(stacks: Iterable[Stack], limits: CheckLimits) -> Check:
    states = {stack.label: stack.info.distortion_corrected for stack in stacks}
    uncorrected = [label for label, corrected in states.items() if corrected is False]
    if uncorrected:
        reason = f"{', '.join(uncorrected)} has no distortion correction. Send the corrected series."
    elif None in states.values():
        reason = "The MR's header does not say whether its distortion is corrected."
    else:
        reason = "The MR is corrected for distortion."
    passed = not (uncorrected and limits.require_distortion_correction)
    return Check(name="distortion correction", passed=passed, reason=reason)
