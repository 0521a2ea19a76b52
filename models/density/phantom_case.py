"""A phantom's scans and its table, loaded and registered, for training or scoring."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from conversion.calibration.phantom import PhantomScan
from conversion.calibration.tables import find_table, read_inserts
from conversion.dicom.choice import stacks_by_role
from conversion.dicom.folders import find_stacks
from conversion.dicom.patterns import RolePatterns
from conversion.dicom.pixels import load_volume
from conversion.errors import InputError
from conversion.registration.acquisitions import by_role, register_acquisitions
from conversion.registration.transform import Registration
from conversion.terms import Role
from conversion.volume import Volume
from models.density.architectures import CT_ROLES
from models.density.scanner_maps import require_80_kev


@dataclass(frozen=True, eq=False)
class PhantomCase:
    scan: PhantomScan
    volumes: Mapping[Role, Volume]
    mr_from_ct: Mapping[Role, Registration]

    @classmethod
    def load(cls, folder: Path, roles: Collection[Role], patterns: RolePatterns) -> Self:
        """The table is `inserts` or `truth`, as CSV or xlsx."""
        inserts = read_inserts(find_table(folder, ("inserts", "truth")))
        found = find_stacks([folder], patterns)
        scan = PhantomScan.load(folder, found, inserts)
        stacks = stacks_by_role(found, sorted({*CT_ROLES, *roles}))
        require_80_kev(stacks)
        volumes = {Role.CT_LOW: scan.low, Role.CT_HIGH: scan.high}
        volumes |= {role: load_volume(stack) for role, stack in stacks.items() if role not in volumes}
        # A phantom does not bend.
        registrations = register_acquisitions(stacks, volumes, Role.CT_HIGH, deformable=False)
        for registration in registrations.values():
            if registration.failure:
                raise InputError(
                    f"{folder}: the MR could not be registered to the CT: {registration.failure}."
                )
        return cls(scan, volumes, by_role(registrations))
