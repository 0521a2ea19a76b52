"""What is measured on registered images, and the limits past which the registration has failed."""

from pydantic import BaseModel

LEAST_AGREEMENT = 0.15
LEAST_OVERLAP = 0.3
LEAST_OUTLINE = 0.6
LARGEST_TURN_DEG = 120


class Quality(BaseModel, frozen=True):
    """`agreement` is how well edges line up: 0 by chance, and about 0.5 for a perfect match.

    `overlap` is the share of the smaller body that the other covers, and `outline` how well the bodies
    coincide where both were scanned. The largest deformation is that within the compared tissue.
    `unconstrained` names the motions that the images could not fix, which kept their start value.
    """

    agreement: float = 1.0
    overlap: float = 1.0
    outline: float = 1.0
    turn_deg: float = 0.0
    largest_deformation_mm: float = 0.0
    smallest_jacobian: float = 1.0
    unconstrained: tuple[str, ...] = ()

    @property
    def failure(self) -> str | None:
        if self.agreement < LEAST_AGREEMENT:
            return (
                f"the images' edges agree by {self.agreement:.2f}, and at least {LEAST_AGREEMENT} is needed: "
                "check that both show the same part of the same patient"
            )
        if self.turn_deg > LARGEST_TURN_DEG:
            return (
                f"the images fit best when one is turned by {self.turn_deg:.0f} degrees: check whether "
                "head or feet first, and supine or prone, were entered rightly at both scanners"
            )
        if self.overlap < LEAST_OVERLAP:
            return (
                f"the images share {self.overlap:.0%} of the smaller body, and at least {LEAST_OVERLAP:.0%} "
                "is needed: use scans that cover the same region"
            )
        if self.outline < LEAST_OUTLINE:
            return (
                f"the body outlines match by {self.outline:.0%}, and at least {LEAST_OUTLINE:.0%} is needed: "
                "check that both show the same patient, and that the MR has signal throughout"
            )
        if self.smallest_jacobian <= 0:
            return f"the deformation folds (Jacobian {self.smallest_jacobian:.2f}): compare the two postures"
        return None
