"""The kinds of density model, and what each takes. Light enough for the command line to import."""

from enum import StrEnum

from conversion.terms import Role

TISSUE = "tissue-factors"
RESNET = "voxel-resnet"
EMPIRICAL = "empirical"

CT_ROLES = (Role.CT_LOW, Role.CT_HIGH)
SCANNER_MAP_ROLES = (Role.CT_ELECTRON_DENSITY, Role.CT_MONOENERGETIC)
MR_ROLES = (Role.MR_DIXON_WATER, Role.MR_DIXON_FAT, Role.MR_STIR)


class Variant(StrEnum):
    """rhonode's own model, then the five of Chang et al. (2023)."""

    TISSUE_MR_DE = "tissue-mr-de"
    TISSUE_DE = "tissue-de"
    EMPIRICAL = "empirical"
    RN_DE = "rn-de"
    RN_MR_DE = "rn-mr-de"
    PRN_DE = "prn-de"
    PRN_MR_DE = "prn-mr-de"

    @property
    def with_mr(self) -> bool:
        return "-mr-" in self

    @property
    def from_simulation(self) -> bool:
        return self.startswith("tissue-")
