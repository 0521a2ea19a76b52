"""Counts how often real pairs, and pairs of two patients, are judged to have failed.

Run as `python -m tests.benchmarks.registration_failures DATA_FOLDER`.
"""

import sys
from pathlib import Path

from conversion.images import read_image
from conversion.registration.align import register


def main(data):
    patients = sorted(
        path for part in ("train", "validation") for path in (data / "mr-ct-pairs" / part).iterdir()
    )
    for title, partners in (("same patient", patients), ("another patient", patients[7:] + patients[:7])):
        failed = 0
        for patient, partner in zip(patients, partners, strict=True):
            found = register(read_image(patient / "ct"), [read_image(partner / "mr")], same_frame=False)
            failed += found.failure is not None
            print(
                patient.name, partner.name, f"{found.quality.agreement:.3f}", found.failure or "", flush=True
            )
        print(f"{title}: {failed} of {len(patients)} failed")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
