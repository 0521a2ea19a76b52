"""Whole cases through `rhonode serve`, from queued to the last slice at the TPS, beside the plain chain."""

import shutil
import time
from dataclasses import replace

import numpy as np
import psutil
import SimpleITK as sitk
from pydicom import dcmread, uid

from conversion.terms import Role
from conversion.volume import Volume
from db.states import CaseState
from models.simulation.patient import simulate_patient
from models.simulation.scanner import write_phantom, write_scans
from node.cases.decisions import release_case
from node.cases.views import list_cases
from tests.benchmarks import bench_density, bench_sct
from tests.benchmarks.measure import TENFOLD_WORK, Cost, growth_row, peak_mb_of, rhonode, run, timed
from tests.benchmarks.nodes import SIGNATURE, idle_node
from tests.interop.peers import storescp, storescu
from tests.interop.readers import read_with_simpleitk
from tests.node.clinic import LOOPBACK
from tests.programs import program

DENSITY_MODEL, SCT_MODEL = "tissue-mr-de", "simulated-pelvis-t2"


def rows(data, scratch):
    yield from density_rows(data, scratch / "density")
    yield from sct_rows(scratch / "sct")


def density_rows(data, folder):
    volumes = bench_density.full_size_case()[0]
    scans, home = folder / "full/scans", folder / "full/node/home"
    cost, stages = through_the_node(volumes, folder / "full", "density", DENSITY_MODEL)
    plain_s = plain_density_s(scans, data.parent / "elastix", folder / "plain")
    work = "Whole density case: 2 CT series of 512 x 512 x 470, 3 MR series"
    yield cost.row(work, "the plain chain", plain_s, 30, stages)
    yield rhonode(home, "inspect", scans).row("`rhonode inspect` on that case")
    yield rhonode(home, "density", scans, "--out", folder / "offline").row("`rhonode density` on that case")
    volumes |= {role: volumes[role].slab(slice(0, None, 10)) for role in (Role.CT_LOW, Role.CT_HIGH)}
    few, _ = through_the_node(volumes, folder / "tenth", "density", DENSITY_MODEL)
    yield growth_row(
        "Whole density case of 470 slices", "every tenth CT slice", TENFOLD_WORK, {"the node": (few, cost)}
    )
    shutil.rmtree(folder)


def sct_rows(folder):
    spacing_mm, slices = bench_sct.SPACING_MM, bench_sct.SHAPE[0]
    patient = simulate_patient(0, shape=bench_sct.SHAPE, spacing_mm=spacing_mm, mr_spacing_mm=spacing_mm)
    mr = patient.scan(Role.MR_T2).slab(slice(6, 6 + slices))
    scans = folder / "full/scans"
    cost, stages = through_the_node({Role.MR_T2: mr}, folder / "full", "sct", SCT_MODEL)
    read_s, image = timed(lambda: read_with_simpleitk(scans / Role.MR_T2))
    plain_s = read_s + bench_sct.paper_seconds(mr)[0] + plain_delivery_s(image, scans, folder / "plain")
    work = "Whole sCT case, 500 x 376 x 88, with checks and report"
    yield cost.row(work, "the plain chain", plain_s, 100, stages)
    long_mr = Volume(
        np.tile(mr.voxels, (10, 1, 1)), replace(mr.grid, shape=(10 * slices, *mr.grid.shape[1:]))
    )
    many, _ = through_the_node({Role.MR_T2: long_mr}, folder / "tenfold", "sct", SCT_MODEL)
    yield growth_row("Whole sCT case of 880 slices", "88 slices", TENFOLD_WORK, {"the node": (cost, many)})


def through_the_node(volumes, folder, product, model):
    """The cost, with the peaks of all the node's processes added up, and the seconds of each stage."""
    write_scans(volumes, folder / "scans")
    with storescp(folder / "tps", "+B") as tps, idle_node(folder / "node", quiet_s=5) as (home, node):
        address = ("--ae-title", tps.ae_title, "--host", LOOPBACK, "--port", tps.port)
        for words in (
            ("destination", "add", "tps", *address, "--kind", "tps"),
            ("calibrate", write_phantom(folder / "phantom"), "--name", "twin-beam"),
            ("calibration", "approve", "twin-beam", "--by", "benchmark"),
            ("model", "approve", model, "--by", "benchmark"),
            ("rule", "add", product, "--product", product, "--model", model, "--send-to", "tps"),
        ):
            rhonode(home.folder, *words)
        storescu(node.port, [folder / "scans"])
        began = follow_case(home)
        processes = [node.process, *psutil.Process(node.process.pid).children()]
        peak_mb = sum(peak_mb_of(process.pid) for process in processes)
    names, times = list(began), list(began.values())
    stages = ", ".join(f"{name} {s:.1f}" for name, s in zip(names, np.diff(times), strict=False) if s >= 0.2)
    return Cost(times[-1] - times[0], peak_mb), stages


def follow_case(home):
    """When each stage began, from queued to delivered. A held case is released at once."""
    began, deadline = {}, time.monotonic() + 600
    while CaseState.DELIVERED not in began:
        time.sleep(0.1)
        for case in list_cases(home):
            if case["state"] == CaseState.HELD:
                release_case(home, case["id"], SIGNATURE)
            elif case["state"] != CaseState.WAITING:
                began.setdefault(case["stage"] or case["state"], time.monotonic())
        if time.monotonic() > deadline:
            raise RuntimeError(f"the case was not delivered: {list_cases(home)}")
    return began


def plain_density_s(scans, settings, folder):
    """SimpleITK's reader, elastix, resampling, the paper's ResNet (extrapolated), pydicom and storescu."""
    folder.mkdir()
    read_s, images = timed(lambda: {series.name: read_with_simpleitk(series) for series in scans.iterdir()})
    ct, fixed, moving = images[Role.CT_HIGH], folder / "ct.mha", folder / "mr.mha"
    sitk.WriteImage(ct, fixed)
    sitk.WriteImage(images[Role.MR_DIXON_WATER], moving)
    stages = ["-p", settings / "rigid.txt", "-p", settings / "bspline.txt"]
    command = [program("elastix"), "-f", fixed, "-m", moving, *stages, "-out", folder]
    register_s, _ = timed(lambda: run(*command))
    # Resampling without the deformation, which only favours the peer.
    resample_s = 3 * timed(lambda: sitk.Resample(images[Role.MR_STIR], ct))[0]
    deliver_s = 2 * plain_delivery_s(ct, scans / Role.CT_HIGH, folder / "out")
    return read_s + register_s + resample_s + bench_density.resnet_seconds() + deliver_s


def plain_delivery_s(image, like, folder):
    files = folder / "files"
    files.mkdir(parents=True)
    dataset = dcmread(next(like.rglob("*.dcm")))

    def write():
        for index, plane in enumerate(sitk.GetArrayViewFromImage(image)):
            dataset.SOPInstanceUID, dataset.PixelData = uid.generate_uid(), plane.astype(np.int16).tobytes()
            dataset.save_as(files / f"{index}.dcm", enforce_file_format=True)

    with storescp(folder / "tps", "+B") as tps:
        return timed(write)[0] + timed(lambda: storescu(tps.port, [files], called=tps.ae_title))[0]
