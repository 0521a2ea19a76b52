"""Tells a registration that worked from one that did not."""

from dataclasses import replace

import numpy as np

from conversion.registration.transform import Quality, Registration

LEAST_AGREEMENT = 0.15
LEAST_OVERLAP = 0.3
LEAST_OUTLINE = 0.6


def judged(registration: Registration) -> Registration:
    """The registration with the figures of its deformation, and the reason if it failed."""
    quality = registration.quality
    if (displacement := registration.displacement) is not None:
        largest_mm = float(np.linalg.norm(displacement.vectors_mm, axis=-1).max())
        figures = {"largest_deformation_mm": largest_mm, "smallest_jacobian": displacement.smallest_jacobian}
        quality = quality.model_copy(update=figures)
    return replace(registration, quality=quality, failure=_failure(quality))


def _failure(quality: Quality) -> str | None:
    if quality.agreement < LEAST_AGREEMENT:
        return (
            f"the images' edges agree by {quality.agreement:.2f}, and at least {LEAST_AGREEMENT} is needed: "
            "check that both show the same part of the same patient"
        )
    if quality.overlap < LEAST_OVERLAP:
        return (
            f"the images share {quality.overlap:.0%} of the smaller body, and at least {LEAST_OVERLAP:.0%} "
            "is needed: use scans that cover the same region"
        )
    if quality.outline < LEAST_OUTLINE:
        return (
            f"the body outlines match by {quality.outline:.0%}, and at least {LEAST_OUTLINE:.0%} is needed: "
            "check that both show the same patient, and that the MR has signal throughout"
        )
    if quality.smallest_jacobian <= 0:
        return f"the deformation folds (Jacobian {quality.smallest_jacobian:.2f}): compare the two postures"
    return None
