"""A field of spots on the pelvis CT, beside the time that Monte Carlo would take."""

from conversion.calibration.documents import shipped_curves
from conversion.images import read_image
from conversion.protons.beam import Beam
from conversion.protons.medium import Medium
from conversion.protons.ranges import spot_ranges
from tests.benchmarks.measure import Row, rhonode, timed

MONTE_CARLO_S_PER_SPOT = 7


def rows(data, scratch):
    ct, curve = read_image(data / "pelvis-ct"), shipped_curves()["reference-120kvp"]
    seconds, ranges = timed(lambda: spot_ranges(Medium.from_hu(ct, curve), Beam()), repeats=3)
    yield Row(
        "Range of 121 spots on the pelvis CT",
        seconds,
        "MCsquare",
        MONTE_CARLO_S_PER_SPOT * len(ranges.r80_mm),
        1000,
        f"the peer is not run: {MONTE_CARLO_S_PER_SPOT} s a spot of 1e5 protons, from a separate trial",
    )
    command = ("range", data / "pelvis-ct", "--calibration", "reference-120kvp")
    yield rhonode(scratch / "home", *command, repeats=3).row("`rhonode range` on that CT")
