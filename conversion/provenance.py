"""What every output says about how it was made."""

from pydantic import BaseModel


class Provenance(BaseModel, frozen=True):
    """`notes` name fallbacks and limits, such as voxels that the MR did not cover."""

    software_version: str
    model_name: str
    model_hash: str
    calibration: str = ""
    imitated_kvp: float | None = None
    notes: tuple[str, ...] = ()
